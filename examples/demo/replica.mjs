// The demo's Node replica: `replica.mjs SCHEDULE`. See demo.py for what it hears and says.

import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'tslock';

class PlannedError extends Error {}

/**
 * @param {import('tslock').Lock} lock
 * @param {string} plan
 */
async function job(lock, plan) {
  console.log(`started ${lock.attempt}`);
  await sleep(1000);
  if (plan === 'fail' && lock.attempt === 1) throw new PlannedError();
}

const locks = connect(undefined, { holder: 'node' });
const options = { schedule: process.argv[2], attempts: 2, wait: '1m', lease: '2s' };
console.log('ready');
for await (const plan of createInterface({ input: process.stdin })) {
  try {
    const outcome = await locks.executeWithLock('demo', (lock) => job(lock, plan), options);
    console.log(outcome.executed ? 'succeeded' : 'skipped');
  } catch (error) {
    if (!(error instanceof PlannedError)) throw error;
    console.log('failed');
  }
}
