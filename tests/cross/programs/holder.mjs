// A holder in Node. ../holders.py gives the protocol.

import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { connect, LockUnavailableError, StoreError } from 'tslock';

const [holder, timeout] = process.argv.slice(2);
const client = connect(undefined, { holder, timeout: Number(timeout) });
let lock;

const calls = {
  async take(name, ...millis) {
    const [lease, lockAtMostFor, wait, tick] = millis.map((ms) => Number(ms) || undefined);
    lock = await client.acquire(name, { lease, lockAtMostFor, wait, tick, retryInterval: 25 });
    return 'won';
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
  throw error;
}

console.log('ready');
for await (const line of createInterface({ input: process.stdin })) {
  const [call, ...rest] = line.split(' ');
  console.log(await calls[call](...rest).catch(explain));
}
