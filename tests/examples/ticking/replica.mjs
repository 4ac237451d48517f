// A replica in Node: `replica.mjs TICK WORK`, in seconds. See ../test_skewed_clocks.py.

import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'tslock';

const [tick, work] = process.argv.slice(2).map((seconds) => Number(seconds) * 1000);

/** @param {string} due */
async function job(due) {
  console.log(due, 'started');
  await sleep(work);
}

const locks = connect(undefined, { holder: 'node' });
console.log('ready');
for await (const due of createInterface({ input: process.stdin })) {
  while (Date.now() < Number(due) * 1000) await sleep(20);
  const outcome = await locks.executeWithLock('demo', () => job(due), { tick, lease: '2s' });
  console.log(due, outcome.executed ? 'finished' : 'skipped');
}
