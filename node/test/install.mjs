// Installs the package as users do, in clean projects outside the checkout.

import assert from 'node:assert/strict';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { examples, exec, root, runModule, serve } from './support.mjs';

process.env.CARGO_TARGET_DIR ??= join(root, 'target');
const folder = mkdtempSync(join(tmpdir(), 'tslock-test-'));
after(() => rmSync(folder, { recursive: true }));

// From another folder, a release build would take minutes. `make test-dist` runs the released addon.
process.env.CARGO = join(folder, 'cargo');
const withoutRelease = 'for it; do shift; [ "$it" = --release ] || set -- "$@" "$it"; done';
writeFileSync(process.env.CARGO, `#!/bin/sh\n${withoutRelease}\nexec cargo "$@"\n`, {
  mode: 0o755,
});

const npm = (cwd, ...args) =>
  exec('npm', [...args, '--no-audit', '--no-fund', '--prefer-offline'], { cwd });

/** A repository of the working tree, so that changes not yet committed are tested too. */
async function snapshot() {
  const cwd = join(folder, 'repository');
  const list = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  for (const file of (await exec('git', list, { cwd: root })).stdout.split('\0')) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(cwd, file));
  }
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@localhost'];
  await exec('git', ['init'], { cwd });
  await exec('git', ['add', '--all'], { cwd });
  await exec('git', [...author, 'commit', '--no-verify', '--no-gpg-sign', '-m', 'Snapshot'], {
    cwd,
  });
  return cwd;
}

/** Installs into a new project, and runs the manual's first example and a TSLock program there. */
async function installAndRun(t, name, ...source) {
  const cwd = join(folder, name);
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'package.json'), '{ "private": true }');
  await npm(cwd, 'install', ...source);
  const installed = readdirSync(join(cwd, 'node_modules')).filter((name) => !name.startsWith('.'));
  assert.deepEqual(installed, ['tslock']);

  const { url, servers } = await serve('memcached', t);
  const env = { TSLOCK_URL: url, MEMCACHE_SERVERS: servers };
  const [first] = examples('docs/node.md', 'js');
  assert.equal((await runModule(first.source, { cwd, env })).stdout, first.output);
  const [program] = examples('docs/from-tslock.md', 'js');
  assert.equal((await runModule(program.source, { cwd, env })).stdout, program.output);
  assert.equal((await runModule(program.source, { cwd, env })).stdout, 'false undefined\n');
  return { cwd, env };
}

const repository = await snapshot();

// This comes first: npm's clone is newer than the snapshot, so Cargo finds the second build done.
test('an install from a git URL runs the examples', async (t) => {
  await installAndRun(t, 'from-git', '--allow-git=root', `git+file://${repository}`);
});

test('an install from the tarball runs the examples, and has strict types', async (t) => {
  await npm(repository, 'pack', '--pack-destination', folder);
  const tarball = readdirSync(folder).find((name) => name.endsWith('.tgz'));
  const { cwd, env } = await installAndRun(
    t,
    'from-tarball',
    '--ignore-scripts',
    join(folder, tarball),
  );

  const [disposal] = examples('docs/node.md', 'ts');
  writeFileSync(join(cwd, 'disposal.mts'), disposal.source);
  writeFileSync(join(cwd, 'common.cts'), "import tslock = require('tslock'); tslock.connect();");
  cpSync(join(root, 'node/test/usage.mts'), join(cwd, 'usage.mts'));
  const flags = ['--strict', '--module', 'nodenext', '--target', 'es2022'];
  const files = ['disposal.mts', 'common.cts', 'usage.mts'];
  await exec(join(root, 'node_modules/.bin/tsc'), [...flags, ...files], { cwd });
  assert.equal((await runModule("import './disposal.mjs'", { cwd, env })).stdout, disposal.output);
  await runModule("import './common.cjs'", { cwd, env });
});
