import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { connect } from 'tslock';
import { startServer } from './server.mjs';

export { sleep };
export const root = fileURLToPath(new URL('../..', import.meta.url));
export const exec = promisify(execFile);
export const unixOnly = {
  skip: process.platform === 'win32' && 'it needs Unix signals',
};

/** A server for the test `t`, or with no `t` for the whole file. */
export async function serve(kind, t) {
  const server = await startServer(kind);
  if (t) t.after(server.close);
  else after(server.close);
  return server;
}

/** Two clients in an env of their own, with time to spare for a busy machine. */
export function rivals(url, options) {
  const shared = { env: randomUUID(), timeout: '20s' };
  const b = connect(url, { ...shared, holder: 'b' });
  return [connect(url, { ...shared, holder: 'a', ...options }), b, shared.env];
}

export async function eventually(check, patience = 30_000) {
  const giveUp = performance.now() + patience;
  while (!(await check())) {
    assert(performance.now() < giveUp, `never true: ${check}`);
    await sleep(25);
  }
}

export const freed = (client, name) => eventually(async () => !(await client.status(name)));

export const aborted = (signal) => eventually(() => signal.aborted);

/** Warnings are part of what is tested, so they are kept instead of printed. */
const warnings = [];
process.removeAllListeners('warning').on('warning', (warning) => warnings.push(warning));

export const warned = (pattern) =>
  eventually(() => warnings.some((w) => w.name === 'TslockWarning' && pattern.test(w.message)));

/** Runs an ES module in a process of its own, and rejects unless that exits by itself, with 0. */
export function runModule(source, { env, cwd = root, flags = [] } = {}) {
  return exec(process.execPath, [...flags, '--input-type=module', '--eval', source], {
    cwd,
    env: { ...process.env, TSLOCK_URL: 'memory:', ...env },
    timeout: 60_000,
  });
}

/** A page's examples. What each should print is in the comments after its `console.log`s. */
export function examples(page, language) {
  const fence = new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms');
  const blocks = [...readFileSync(join(root, page), 'utf8').matchAll(fence)];
  assert(blocks.length > 0, `${page} has no ${language} example`);
  return blocks.map(([, source]) => {
    const lines = [...source.matchAll(/console\.log\(.*\); \/\/ (.*\n)/g)];
    return { source, output: lines.map(([, line]) => line).join('') };
  });
}

/** A TSLock program's own provider, which records its calls. Each extension takes the next of `replies`. */
export function recording(replies = []) {
  const calls = [];
  const handle = (number) => ({
    unlock: async () => void calls.push(`unlock ${number}`),
    async extend(most, least) {
      calls.push(`extend ${number} ${most} ${least > 0 ? 'minimum' : 'none'}`);
      const reply = replies.shift();
      if (reply instanceof Error) throw reply;
      return reply === 'lost' ? undefined : handle(number + 1);
    },
  });
  return { calls, lock: async () => handle(0) };
}
