// Which tasks count as told of a loss. One that was told has not done its work, even if it returns.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { LockLostError } from 'tslock';
import { Store } from 'tslock/testing';
import { runModule, sleep } from './support.mjs';

const ignore = () => {};

// Each is what the task does before the loss, and gives what it does after.
const TOLD = {
  'reads aborted': (lock) => () => lock.signal.aborted,
  'reads aborted on a signal that it kept':
    ({ signal }) =>
    () =>
      signal.aborted,
  'reads the reason':
    ({ signal }) =>
    () =>
      signal.reason,
  'catches throwIfAborted':
    ({ signal }) =>
    () =>
      assert.throws(() => signal.throwIfAborted(), LockLostError),
  'reads isHeld': (lock) => () => lock.isHeld,
  'has a listener': ({ signal }) => signal.addEventListener('abort', ignore),
  'has onabort': ({ signal }) => void Object.assign(signal, { onabort: ignore }),
  'is in a call that has the signal': ({ signal }) =>
    void sleep(60_000, 0, { signal }).catch(ignore),
  'combined the signal with another': ({ signal }) => void AbortSignal.any([signal]),
  'passes the signal on afterwards': (lock) => () =>
    sleep(1, 0, { signal: lock.signal }).catch(ignore),
};
const UNTOLD = {
  'never looks': ignore,
  'only takes the signal':
    ({ signal }) =>
    () =>
      signal,
  'looked before the loss': (lock) => assert(!lock.signal.aborted && lock.isHeld),
  'gave the signal to a call that has ended': ({ signal }) => sleep(1, undefined, { signal }),
  'logs its lock': (lock) => () => inspect(lock),
};

for (const [cases, isTold] of [
  [TOLD, true],
  [UNTOLD, false],
]) {
  for (const [what, before] of Object.entries(cases)) {
    test(`a task that ${what} has ${isTold ? 'not done' : 'done'} its work`, async () => {
      const store = new Store();
      const client = store.connect();
      async function task(lock) {
        const after = await before(lock);
        await store.lose('job');
        await after?.();
      }
      const { lockLost, isFailure } = await client.executeWithLock('job', task, { once: 'v1' });
      const { executed } = await client.executeWithLock('job', ignore, { once: 'v1' });
      assert.deepEqual([lockLost, isFailure, executed], [true, isTold, isTold]);
    });
  }
}

test('a loop that never yields sees its signal fire, and locked then rejects', () =>
  runModule(`
    import assert from 'node:assert/strict';
    import { connect, currentLock } from 'tslock';
    function job() {
      const { signal } = currentLock();
      while (!signal.aborted) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
    }
    const locked = connect().locked('job', job, { once: 'v1', lockAtMostFor: '3s' });
    await assert.rejects(locked, { name: 'LockLostError', message: /time limit/ });
  `));

test('onLost can only say what is true', async () => {
  const client = new Store().connect();
  assert((await client.executeWithLock('job', ignore, { onLost: ' Continue' })).executed);
  assert.throws(() => client.locked('job', ignore, { onLost: 'terminate' }), /can't be cancelled/);
});
