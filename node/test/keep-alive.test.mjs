import assert from 'node:assert/strict';
import { afterEach, describe, test } from 'node:test';
import { LockLostError } from 'tslock';
import {
  ClockProvider,
  createLockConfig,
  createLockProvider,
  KeepAliveLockProvider,
  LockException,
  MemcachedLockProvider,
  TrackingLockProviderWrapper,
} from 'tslock/compat';
import { eventually, recording, rivals, runModule, serve, sleep } from './support.mjs';

const { url } = await serve('memcached');

describe('on our provider', { concurrency: true }, () => {
  test('it outlasts a blocked loop and ends at the unlock', () =>
    runModule(`
      import assert from 'node:assert/strict';
      import { createLockConfig, createLockProvider, KeepAliveLockProvider } from 'tslock/compat';
      const provider = createLockProvider('${url}?timeout=20s');
      const config = createLockConfig('kept', '2s');
      const lock = await new KeepAliveLockProvider(provider).lock(config);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 6000);
      assert.equal(await provider.lock(config), undefined);
      await assert.rejects(lock.extend(1000, 0), { name: 'LockException' });
      await lock.unlock();
      assert(await provider.lock(config));
    `));

  test('a loss is reported', async () => {
    const [, rival, env] = rivals(url);
    const provider = createLockProvider(url, { env, timeout: '20s' });
    let loss;
    const kept = new KeepAliveLockProvider(provider, undefined, (_, error) => {
      loss = error;
    });
    await kept.lock(createLockConfig('job', '2s'));
    await rival.forceUnlock('job');
    await eventually(() => loss instanceof LockException);
    assert(loss.cause instanceof LockLostError);
  });
});

describe('on another provider', () => {
  afterEach(ClockProvider.resetClock);

  /** A lease of a minute, whose timer fires only when the test says what the time is. */
  async function keep(provider, minimum) {
    let now = 0;
    ClockProvider.setClock(() => now);
    const timers = new Set();
    const scheduler = {
      setInterval(callback, millis) {
        assert(millis > 15_000 && millis <= 20_000);
        timers.add(callback);
        return { clear: () => timers.delete(callback) };
      },
    };
    const losses = [];
    const kept = new KeepAliveLockProvider(provider, scheduler, (_, error) => losses.push(error));
    const lock = await kept.lock(createLockConfig('job', '1m', minimum));
    function tickAt(seconds) {
      now = seconds * 1000;
      return Promise.all([...timers].map((callback) => callback()));
    }
    return { lock, losses, timers, tickAt };
  }

  test('one that is known not to extend is refused at once, even when it is tracked', () => {
    const memjs = new MemcachedLockProvider({ add: async () => true });
    for (const provider of [memjs, new TrackingLockProviderWrapper(memjs)]) {
      assert.throws(() => new KeepAliveLockProvider(provider), {
        name: 'LockException',
        message: /use createMemcachedLockProvider/,
      });
    }
    assert.doesNotThrow(
      () => new KeepAliveLockProvider(new TrackingLockProviderWrapper(recording())),
    );
  });

  test('real timers renew past the first limit, until the unlock', async () => {
    const provider = recording();
    const lock = await new KeepAliveLockProvider(provider).lock(createLockConfig('job', '3s'));
    await eventually(() => provider.calls.length >= 4);
    await lock.unlock();
    await sleep(1200);
    assert.equal(provider.calls.at(-1), `unlock ${provider.calls.length - 1}`);
  });

  test('each renewal passes on what is left of the minimum', async () => {
    const provider = recording();
    const { tickAt } = await keep(provider, '30s');
    for (const seconds of [20, 40]) await tickAt(seconds);
    assert.deepEqual(provider.calls, ['extend 0 60000 minimum', 'extend 1 60000 none']);
  });

  test('a failure is retried without waiting for the next tick', async () => {
    const provider = recording([new Error('dropped'), new Error('dropped')]);
    const { lock, losses, tickAt } = await keep(provider);
    await tickAt(49);
    await lock.unlock();
    assert.deepEqual(provider.calls, [...Array(3).fill('extend 0 60000 none'), 'unlock 1']);
    assert.deepEqual(losses, []);
  });

  test('an unlock does not wait out the retries', async () => {
    const provider = recording(Array(1000).fill(new Error('down')));
    const { lock, tickAt } = await keep(provider);
    await Promise.all([tickAt(20), lock.unlock()]);
    assert.deepEqual(provider.calls, ['extend 0 60000 none', 'unlock 0']);
  });

  const down = new Error('down');
  for (const [how, reply, message, cause] of [
    ['is refused', 'lost', /no longer has it/],
    ['fails until the deadline', down, /ran out/, down],
  ]) {
    test(`a lock whose renewal ${how} is reported once, and not unlocked`, async () => {
      const provider = recording([reply]);
      const { lock, losses, timers, tickAt } = await keep(provider);
      tickAt(20);
      await sleep(0);
      await tickAt(50);
      await lock.unlock();
      assert.deepEqual(provider.calls, ['extend 0 60000 none']);
      assert.deepEqual([losses.length, timers.size], [1, 0]);
      assert(losses[0] instanceof LockException);
      assert(losses[0].cause instanceof LockLostError);
      assert.match(losses[0].message, message);
      assert.equal(losses[0].cause.cause, cause);
    });
  }

  for (const minimum of [0, '1m']) {
    test(`a provider that hangs is given up 10 s early, with a minimum of ${minimum}`, async () => {
      const hanging = { lock: () => ({ extend: () => new Promise(() => {}) }) };
      const { losses, tickAt } = await keep(hanging, minimum);
      tickAt(49);
      assert.equal(losses.length, 0);
      await tickAt(50);
      assert.equal(losses.length, 1);
    });
  }
});
