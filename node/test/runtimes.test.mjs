// The package in a bundle, and under Bun.

import assert from 'node:assert/strict';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { build } from 'esbuild';
import { exec, root, serve } from './support.mjs';

const { url } = await serve('memcached');
const PROGRAM = `
  const { connect } = require('tslock');
  require('tslock/compat');
  const [a, b] = [connect(), connect()];
  async function stopShort(lock) {
    const signal = AbortSignal.any([lock.signal]);
    await b.forceUnlock('job');
    while (!signal.aborted) await new Promise((resolve) => setTimeout(resolve, 20));
  }
  (async () => {
    const first = await a.executeWithLock('job', stopShort, { once: 'v1', lease: '6s' });
    const job = b.locked('job', () => 'ran', { once: 'v1' });
    console.log([first.isFailure, await job(), await job()].join());
  })();
`;

const isWindows = process.platform === 'win32';
const addon = isWindows
  ? createRequire(import.meta.url).resolve('tslock-win32-x64')
  : join(root, 'node/tslock.node');
// Wine has no symbolic links.
const link = isWindows ? cpSync : symlinkSync;

function install(cwd) {
  const folder = join(cwd, 'node_modules/tslock');
  if (!isWindows) return symlinkSync(root, folder);
  for (const part of ['package.json', 'node/src']) {
    cpSync(join(root, part), join(folder, part), { recursive: true });
  }
  cpSync(addon, join(folder, 'node/tslock.node'));
}

/** A project that has tslock and `PROGRAM`. */
function project(t) {
  const cwd = mkdtempSync(join(tmpdir(), 'tslock-test-'));
  t.after(() => rmSync(cwd, { recursive: true }));
  mkdirSync(join(cwd, 'node_modules'));
  install(cwd);
  writeFileSync(join(cwd, 'job.js'), PROGRAM);
  async function run(runtime, file) {
    const env = {
      ...process.env,
      TSLOCK_URL: `${url}?timeout=20s&env=${crypto.randomUUID()}`,
      NODE_PATH: '',
      DO_NOT_TRACK: '1',
    };
    assert.equal(
      (await exec(runtime, [file], { cwd, env, timeout: 60_000 })).stdout,
      'true,ran,\n',
    );
  }
  return { cwd, run };
}

test("a bundle finds the module, in tslock or in the platform's package alone", async (t) => {
  const { cwd, run } = project(t);
  const options = { entryPoints: ['job.js'], bundle: true, platform: 'node', logLevel: 'silent' };
  await build({ ...options, absWorkingDir: cwd, outfile: 'bundle.js' });
  await run(process.execPath, 'bundle.js');

  rmSync(join(cwd, 'node_modules/tslock'), { recursive: true });
  const libc = process.platform === 'linux' ? '-gnu' : '';
  const prebuilt = join(cwd, `node_modules/tslock-${process.platform}-${process.arch}${libc}`);
  mkdirSync(prebuilt);
  writeFileSync(join(prebuilt, 'package.json'), '{ "main": "tslock.node" }');
  link(addon, join(prebuilt, 'tslock.node'));
  await run(process.execPath, 'bundle.js');

  install(cwd);
  await build({ ...options, absWorkingDir: cwd, outfile: 'bundle.js', preserveSymlinks: true });
  await run(process.execPath, 'bundle.js');
});

test('Bun runs a job', { skip: isWindows && "Wine 8 can't run Bun" }, async (t) => {
  const builds = join(
    process.env.CARGO_TARGET_DIR ?? join(root, 'target'),
    'bun/node_modules/@oven',
  );
  assert(existsSync(builds), 'Bun is missing: make bun');
  await project(t).run(join(builds, readdirSync(builds).sort()[0], 'bin/bun'), 'job.js');
});
