import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { describe, test } from 'node:test';
import { inspect } from 'node:util';
import { connect, LockError, LockLostError, LockUnavailableError } from 'tslock';
import { aborted, eventually, freed, rivals, serve, sleep, warned } from './support.mjs';

const { url } = await serve('memcached');

describe('locks', { concurrency: true }, () => {
  test('a held lock refuses everyone until it is unlocked', async () => {
    const [a, b] = rivals(url);
    const lock = await a.tryLock('job');
    assert.equal(inspect(lock), "Lock { name: 'job', isHeld: true }");
    assert.equal(await a.tryLock('job'), null);
    const refusal = await b.acquire('job').catch((error) => error);
    assert(refusal instanceof LockUnavailableError && refusal instanceof LockError);
    assert.deepEqual([refusal.code, refusal.holder], ['ERR_LOCK_UNAVAILABLE', 'a']);

    const { signal } = lock;
    assert.deepEqual([await lock.unlock(), await lock.unlock()], [true, true]);
    assert.deepEqual([lock.isHeld, signal.aborted], [false, false]);
    assert(await b.tryLock('job'));
  });

  test("an error's stack names its class and the code that awaited it", async () => {
    const [a] = rivals(url);
    await a.acquire('job');
    async function nightlyJob() {
      await a.acquire('job');
    }
    await assert.rejects(nightlyJob, { stack: /^LockUnavailableError: .*nightlyJob/s });
  });

  test('status shows the holder, and forceUnlock evicts it', async () => {
    const [a, b] = rivals(url);
    assert.equal(await b.status('job'), null);
    const lock = await a.acquire('job');
    const { acquiredAt, ...rest } = await b.status('job');
    assert.deepEqual(rest, { name: 'job', holder: 'a', expiresAt: undefined, slotsHeld: 1 });
    assert(Math.abs(acquiredAt.getTime() - Date.now()) < 60_000);
    assert.deepEqual([await b.forceUnlock('job'), await b.forceUnlock('job')], [true, false]);
    assert.equal(await lock.unlock(), false);
  });

  test('durations are milliseconds or text, and 30 days or more still exclude', async () => {
    const [memory, [a, b]] = [connect('memory:'), rivals(url)];
    for (const lockAtMostFor of [5_400_000, '1h30m', ' 1.5H\n', 'PT90M']) {
      await memory.acquire('job', { lockAtMostFor });
      const { acquiredAt, expiresAt } = await memory.status('job');
      assert(Math.abs(expiresAt - acquiredAt - 5_400_000) < 30_000);
      await memory.forceUnlock('job');
    }
    for (const lockAtMostFor of ['30d', '31d']) {
      await a.acquire(lockAtMostFor, { lockAtMostFor });
      assert.equal(await b.tryLock(lockAtMostFor), null);
    }
  });

  test('awkward names are ordinary, distinct locks', async () => {
    const [a, b] = rivals(url);
    const names = ['nightly report', 'tâche', '🚀', 'x'.repeat(300), 'x'.repeat(1024), '../x'];
    for (const name of [...names, 'a/b', "'; drop table shedlock; --", 'Job', 'job']) {
      assert.equal((await a.acquire(name)).name, name);
      assert.equal(await b.tryLock(name), null);
    }
  });

  test('a holder that overruns is told, and leaves its successor alone', async () => {
    const [a] = rivals(url);
    const late = await a.acquire('overrun', { lockAtMostFor: '1900ms' });
    const { signal } = late;
    const successor = await a.acquire('overrun', { wait: '30s' });
    assert.equal(late.isHeld, false);
    await aborted(signal);
    assert(signal.reason instanceof LockLostError);
    await warned(/"overrun" was lost: it reached its time limit/);
    await assert.rejects(late.extend('1m'), { name: 'LockLostError', code: 'ERR_LOCK_LOST' });
    await assert.rejects(late.renew('1m'), LockUnavailableError);
    assert.equal(await late.unlock(), false);
    assert.equal(await successor.unlock(), true);
  });

  test('renew takes a vanished lock again, and its signal stays aborted', async () => {
    const [a, b] = rivals(url);
    const lock = await a.acquire('job', { lockAtMostFor: '1m' });
    await b.forceUnlock('job');
    await lock.renew('1m');
    assert.deepEqual([lock.isHeld, lock.signal.aborted], [true, true]);
    assert.equal(await b.tryLock('job'), null);
  });

  test('extend and autoRenew outlast the first limit', async () => {
    const [a] = rivals(url);
    const terms = { lockAtMostFor: '3s' };
    const locks = await Promise.all(['x', 'y', 'z'].map((name) => a.acquire(name, terms)));
    await Promise.all([locks[0].extend(60_000), locks[1].autoRenew('200ms', '1m')]);
    await sleep(3500);
    assert.deepEqual(
      locks.map((lock) => lock.isHeld),
      [true, true, false],
    );
  });

  test('the minimum outlasts the unlock each time the options are used', async () => {
    const [a, b] = rivals(url);
    const options = Object.freeze({ lockAtMostFor: '1m', lockAtLeastFor: '3s' });
    for (let use = 0; use < 2; use++) {
      await (await a.acquire('job', options)).unlock();
      assert.equal(await b.tryLock('job'), null);
      await freed(b, 'job');
    }
  });

  test('a signal ends a wait with its reason, and does nothing once the lock is won', async () => {
    const [a, b] = rivals(url);
    const controller = new AbortController();
    const options = { wait: '1h', retryInterval: 20, signal: controller.signal };
    const lock = await a.acquire('job', options);
    assert.deepEqual(getEventListeners(controller.signal, 'abort'), []);
    const waiting = b.acquire('job', options);
    await sleep(50);
    controller.abort('enough');
    await assert.rejects(waiting, (reason) => reason === 'enough');
    await assert.rejects(b.tryLock('free', options), (reason) => reason === 'enough');
    assert.equal(await lock.unlock(), true);
  });

  test('a win that is cancelled before its caller gets it is given back', async () => {
    let controller;
    const [a, b] = rivals(url, {
      onEvent: ({ kind }) => kind === 'acquired' && controller.abort(),
    });
    const attempts = {
      handle: (options) => a.acquire('handle', options),
      task: (options) => a.executeWithLock('task', () => {}, options),
    };
    for (const [name, attempt] of Object.entries(attempts)) {
      // Now and then the call settles together with its event, too soon to be cancelled.
      await eventually(async () => {
        await b.forceUnlock(name);
        controller = new AbortController();
        const options = { lockAtLeastFor: '1h', signal: controller.signal };
        return (await attempt(options).catch((error) => error)).name === 'AbortError';
      });
      await freed(b, name);
    }
  });

  test('disposal unlocks', async () => {
    const [a, b] = rivals(url);
    await (await a.acquire('job'))[Symbol.asyncDispose]();
    assert(await b.tryLock('job'));
  });

  test("close ends waits and gives up locks, but not a running task's", async () => {
    const [a, b] = rivals(url);
    const lock = await a.acquire('handle');
    await b.acquire('taken');
    const closed = { name: 'LockError', code: 'ERR_LOCK_CLOSED' };
    const waiting = assert.rejects(a.acquire('taken', { wait: '1h' }), closed);
    const result = await a.executeWithLock('task', async () => {
      await a[Symbol.asyncDispose]();
      return await b.tryLock('task');
    });
    assert.deepEqual([result.value, result.lockLost], [null, false]);
    await waiting;
    await assert.rejects(a.tryLock('new'), closed);
    assert.deepEqual([lock.signal.aborted, await lock.unlock()], [true, false]);
    assert((await b.tryLock('handle')) && (await b.tryLock('task')));
  });
});
