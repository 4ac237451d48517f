// An application's replica, with default options. ../soak_replicas.py says what it does.

import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, StoreError } from 'tslock';

const [holder, journal, ...keys] = process.argv.slice(2);
const client = connect(undefined, { holder });
const note = (...words) => appendFileSync(journal, `${JSON.stringify([holder, ...words])}\n`);

async function call(job, seconds, options) {
  async function task({ occurrence }) {
    note(job, 'started', occurrence);
    await sleep(seconds * 1000);
    note(job, 'ended', occurrence);
  }
  const outcome = await client.executeWithLock(job, task, options).catch((error) => {
    if (error instanceof StoreError) return { isFailure: true };
    throw error;
  });
  note(job, outcome.isFailure ? 'failed' : 'returned', options.once);
}

async function fire() {
  for (let due = Math.ceil(Date.now() / 10_000) * 10_000; ; due += 10_000) {
    await sleep(Math.max(0, due - Date.now()));
    call('report', 3, { schedule: '*/10 * * * * *' });
  }
}

async function work() {
  while (keys.length > 0) await call('bill', 1, { once: keys.shift(), slots: 20 });
}

await call('migrate', 2, { once: 'v42' });
fire();
await Promise.all(Array.from({ length: 10 }, work));
note('bill', 'drained');
