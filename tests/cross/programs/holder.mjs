// A holder in Node. ../holders.py gives the protocol.

import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { connect, LockUnavailableError, StoreError } from 'tslock';

const [holder, timeout] = process.argv.slice(2);
const client = connect(undefined, { holder, timeout: Number(timeout) });
let lock;
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const numbers = (...words) => words.map((word) => Number(word) || undefined);

async function task({ occurrence, attempt }) {
  console.log(`started ${occurrence} ${attempt}`);
  if ((await lines.next()).value !== 'succeed') throw new RangeError('told to fail');
}

const calls = {
  async take(name, ...words) {
    const [lease, lockAtMostFor, wait, tick, fence, slots] = numbers(...words);
    const options = { lease, lockAtMostFor, wait, tick, fence: Boolean(fence), slots };
    lock = await client.acquire(name, { ...options, retryInterval: 25 });
    return `won ${lock.fence ?? 0} ${lock.slot}`;
  },

  async run(name, ...words) {
    const [lease, wait, attempts] = numbers(...words);
    const [option, ...text] = words.slice(3);
    const options = { lease, wait, attempts, [option]: text.join(' '), retryInterval: 25 };
    const outcome = await client.executeWithLock(name, task, options);
    return outcome.executed ? 'ended' : `skipped ${outcome.reason}`;
  },

  async check() {
    if (lock.isHeld) return 'held';
    if (!lock.signal.aborted) await once(lock.signal, 'abort');
    return 'lost';
  },

  async unlock() {
    return (await lock.unlock()) ? 'unbroken' : 'lost';
  },
};

function explain(error) {
  if (error instanceof LockUnavailableError) return `refused ${error.holder}`;
  if (error instanceof StoreError) return 'failed';
  if (error.message === 'told to fail') return 'ended';
  throw error;
}

console.log('ready');
for await (const line of lines) {
  const [call, ...rest] = line.split(' ');
  console.log(await calls[call](...rest).catch(explain));
}
