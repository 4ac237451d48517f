// The programs in examples/node, each on two replicas.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Queue } from 'bullmq';
import { transformSync } from 'esbuild';
import { connect } from 'tslock';
import { eventually, examples, root, serve, unixOnly } from './support.mjs';

const { url } = await serve('redis');
const port = Number(new URL(url).port);
const folder = join(root, 'examples/node');
const read = (file) => readFileSync(join(folder, file), 'utf8');

function start(t, file, env) {
  const tsconfigRaw = { compilerOptions: { experimentalDecorators: true } };
  const { code } = transformSync(read(file), { loader: 'ts', tsconfigRaw });
  const replica = spawn(process.execPath, ['--input-type=module', '--eval', code], {
    cwd: root,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  t.after(() => replica.kill('SIGKILL'));
  return replica;
}

/** A redelivery, as after a stall: the same job, once more. */
async function deliverAgain() {
  const queue = new Queue('reports', { connection: { host: '127.0.0.1', port } });
  try {
    await eventually(async () => (await queue.getCompletedCount()) > 0);
    const [job] = await queue.getCompleted();
    await job.retry('completed');
    await eventually(() => job.isCompleted());
  } finally {
    await queue.close();
  }
}

describe('the examples', { concurrency: true }, () => {
  for (const file of readdirSync(folder)) {
    test(`${file} builds each report once, and ends on SIGTERM`, unixOnly, async (t) => {
      const env = { TSLOCK_URL: `${url}?timeout=20s&env=${randomUUID()}`, REDIS_PORT: port };
      const replicas = [start(t, file, env), start(t, file, env)];
      const ended = replicas.map((replica) => once(replica, 'close'));
      let output = '';
      for (const { stdout } of replicas) {
        stdout.on('data', (text) => {
          output += text;
        });
      }
      const built = () => [...output.matchAll(/built (\S+)\n/g)].map(([, due]) => Date.parse(due));
      await eventually(() => built().length >= 2, 120_000);
      if (file === 'bullmq.mjs') await deliverAgain();
      for (const replica of replicas) replica.kill();
      await Promise.all(ended);

      assert.deepEqual(built(), [...new Set(built())]);
      assert.deepEqual(
        built().filter((due) => due % 5000 !== 0),
        [],
      );
      const [{ state, nextDueAt }] = await connect(env.TSLOCK_URL).check();
      assert.deepEqual([state, nextDueAt > Math.max(...built())], ['ok', true]);
    });
  }
});

test("the schedulers' page shows these programs", () => {
  const programs = readdirSync(folder).map(read);
  const blocks = ['js', 'ts'].flatMap((language) => examples('docs/schedulers.md', language));
  for (const { source } of blocks) {
    assert(
      programs.some((program) => program.includes(source)),
      source,
    );
  }
});
