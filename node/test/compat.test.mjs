import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { StoreError } from 'tslock';
import {
  createLockConfig,
  createLockProvider,
  createMemcachedLockProvider,
  DefaultLockingTaskExecutor,
  KeepAliveLockProvider,
  LockAssert,
  LockCanNotBeExtendedException,
  LockException,
  LockExtender,
  NoActiveLockException,
  parseDuration,
} from 'tslock/compat';
import { eventually, freed, recording, rivals, serve, warned } from './support.mjs';

const { url, servers } = await serve('memcached');
const config = createLockConfig('job', '1m');
const never = () => assert.fail('the task ran');
const refusal = (message) => ({ name: 'LockException', message });

/** A provider and its executor, and a rival's client. */
function setUp(listener) {
  const [, rival, env] = rivals(url);
  const provider = createLockProvider(url, { env, timeout: '20s' });
  return { provider, rival, executor: new DefaultLockingTaskExecutor(provider, listener) };
}

describe('input', () => {
  test('durations are read as TSLock reads them', () => {
    for (const given of [
      90_000,
      '90000',
      ' 90000\n',
      '90s',
      '1m30s',
      { minutes: 1, seconds: 30 },
    ]) {
      assert.equal(parseDuration(given), 90_000);
    }
    assert.equal(parseDuration({ hours: 1, millis: 1 }), 3_600_001);
    assert.equal(parseDuration({}), 0);
    assert.throws(() => parseDuration({ days: 1 }), refusal(/"days"/));
    assert.throws(() => parseDuration(new Date()), LockException);
    for (const given of ['', 'soon', -1, NaN, null, undefined, { hours: '1' }, { seconds: -1 }]) {
      assert.throws(() => parseDuration(given), LockException);
    }
  });

  test("another provider gets a reused config with today's createdAt", async () => {
    const ages = [];
    const provider = { lock: async ({ createdAt }) => void ages.push(Date.now() - createdAt) };
    const old = { ...config, createdAt: 0 };
    await new DefaultLockingTaskExecutor(provider).executeWithLock(never, old);
    await new KeepAliveLockProvider(provider).lock(old);
    assert.deepEqual(
      ages.map((age) => age < 60_000),
      [true, true],
    );
  });

  test('a lock that ends before its task can start is an error', async () => {
    const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
    const { executor } = setUp({ onLockAcquired: block });
    await assert.rejects(executor.executeWithLock(never, createLockConfig('job', 500)), StoreError);
  });

  test('a config is made from arguments or from one object', () => {
    const terms = { name: 'job', lockAtMostFor: 300_000, lockAtLeastFor: 1000 };
    for (const given of [['job', '5m', { seconds: 1 }], [terms]]) {
      const { createdAt, ...rest } = createLockConfig(...given);
      assert.deepEqual(rest, terms);
      assert(Math.abs(createdAt - Date.now()) < 60_000);
    }
    assert.equal(config.lockAtLeastFor, 0);
    assert.throws(() => createLockConfig('', '1m'), refusal(/name is empty/));
    assert.throws(() => createLockConfig('job'), refusal(/lockAtMostFor must be/));
    assert.throws(() => createLockConfig('job', '1s', '2s'), refusal(/lockAtLeastFor .* longer/));
    assert.throws(() => createLockConfig({ ...terms, atLeast: 1 }), refusal(/"atLeast"/));
  });

  test("bad settings are refused with the reason, and memjs's tuning is accepted", async () => {
    for (const [options, message] of [
      [undefined, /servers is required/],
      [{ servers, evn: 'prod' }, /"evn"/],
      [{ servers: url }, /createLockProvider/],
      [{ servers: `${servers},` }, /entry 2 of servers/],
      [{ servers: `${servers}?env=other` }, /entry 1 of servers/],
      [{ servers: `a:1@${servers},b:2@${servers}` }, /same login/],
      [{ servers, clientOptions: { failover: true } }, /second holder/],
      [{ servers, clientOptions: { timeOut: 1 } }, /"timeOut"/],
      [{ servers, clientOptions: { timeout: '1s' } }, /timeout must be a number of seconds/],
    ]) {
      assert.throws(() => createMemcachedLockProvider(options), refusal(message));
    }
    assert.throws(() => new DefaultLockingTaskExecutor(), refusal(/provider/));
    await assert.rejects(setUp().provider.lock({ ...config, name: 'a\n' }), refusal(/control/));

    const clientOptions = { retries: 3, keepAlive: true, failover: false, timeout: 20 };
    assert(await createMemcachedLockProvider({ servers, clientOptions }).lock(config));
  });
});

describe('providers', { concurrency: true }, () => {
  test('a handle serves once, and extend gives the next', async () => {
    const { provider, rival } = setUp();
    const first = await provider.lock(config);
    assert.equal(await provider.lock(config), undefined);
    await assert.rejects(first.extend(0, 0), refusal(/lockAtMostFor is 0/));
    const second = await first.extend(60_000, 0);
    await assert.rejects(first.unlock(), LockException);
    assert.equal(await second.unlock(), undefined);
    await assert.rejects(second.extend(60_000, 0), LockException);
    assert(await rival.tryLock('job'));
  });

  test('extend sets the minimum anew', async () => {
    const { provider, rival } = setUp();
    await (await (await provider.lock(config)).extend(60_000, 30_000)).unlock();
    assert.equal(await rival.tryLock('job'), null);
    const long = await provider.lock(createLockConfig('long', '1h', '1h'));
    await (await long.extend(60_000, 0)).unlock();
    assert(await rival.tryLock('long'));
  });

  test('extend gives undefined once the lock has run out', async () => {
    const { provider, rival } = setUp();
    const lock = await provider.lock(createLockConfig('job', '2s'));
    await freed(rival, 'job');
    assert.equal(await lock.extend(60_000, 0), undefined);
  });

  test('an old config keeps its minimum', async () => {
    const { executor, rival } = setUp();
    await executor.executeWithLock(() => {}, {
      ...createLockConfig('job', '1m', '1m'),
      createdAt: 0,
    });
    assert.equal(await rival.tryLock('job'), null);
  });

  test('a silent server is a StoreError after timeout plus conntimeout', async (t) => {
    const frozen = await serve('memcached', t);
    await frozen.ask('freeze');
    const clientOptions = { timeout: 0.1, conntimeout: 0.2 };
    const provider = createMemcachedLockProvider({ servers: frozen.servers, clientOptions });
    await assert.rejects(
      new DefaultLockingTaskExecutor(provider).executeWithLock(never, config),
      (error) => error instanceof StoreError && /within 300ms/.test(error.message),
    );
  });
});

describe('the executor', { concurrency: true }, () => {
  test('runs or skips, and tells its listener', async () => {
    const heard = [];
    const hear = (_, name) => (given, millis) => heard.push([name, given, typeof millis]);
    const { executor, rival } = setUp(new Proxy({}, { get: hear }));
    const ran = await executor.executeWithLock(() => rival.tryLock('job'), config);
    assert.deepEqual([ran.wasExecuted, ran.getResult()], [true, null]);
    await rival.acquire('job');
    const skipped = await executor.executeWithLock(never, config);
    assert.deepEqual([skipped.wasExecuted, skipped.getResult()], [false, undefined]);
    const names = 'LockAttempt LockAcquired TaskStarted TaskFinished LockAttempt LockNotAcquired';
    const second = (name) => (name === 'TaskFinished' ? 'number' : 'undefined');
    assert.deepEqual(
      heard,
      names.split(' ').map((name) => [`on${name}`, config, second(name)]),
    );
  });

  test("neither a listener's failure nor a failed unlock hides the task's error", async () => {
    const [ofTask, ofUnlock] = [new Error('task'), new Error('unlock')];
    const heard = [];
    const provider = { lock: async () => ({ unlock: () => Promise.reject(ofUnlock) }) };
    const listener = { onTaskStarted: never, onUnlockError: (_, error) => heard.push(error) };
    const executor = new DefaultLockingTaskExecutor(provider, listener);
    await assert.rejects(
      executor.executeWithLock(() => Promise.reject(ofTask), config),
      ofTask,
    );
    assert.deepEqual(heard, [ofUnlock]);
    await warned(/onTaskStarted failed/);
  });

  test('nested tasks share the lock until the last of them ends', async () => {
    const { executor, rival } = setUp();
    let inner;
    let mayEnd;
    await executor.executeWithLock(() => {
      inner = executor.executeWithLock(() => eventually(() => mayEnd), config);
    }, config);
    assert.equal(await rival.tryLock('job'), null);
    mayEnd = true;
    assert.equal((await inner).wasExecuted, true);
    assert(await rival.tryLock('job'));
  });

  test('a callback that outlives its task has no lock', async () => {
    const { executor, rival } = setUp();
    let taken;
    let late;
    await executor.executeWithLock(() => {
      LockAssert.assertLocked();
      late = eventually(() => taken).then(async () => {
        assert.throws(LockAssert.assertLocked, LockException);
        await assert.rejects(LockExtender.extendActiveLock('1m', 0), NoActiveLockException);
        return executor.executeWithLock(never, config);
      });
    }, config);
    taken = await rival.acquire('job');
    assert.equal((await late).wasExecuted, false);
  });

  test('a lock that ran out is neither shared nor extended', async () => {
    const { executor, rival } = setUp();
    async function overrun() {
      await rival.acquire('job', { wait: '30s' });
      assert.equal((await executor.executeWithLock(never, config)).wasExecuted, false);
      await LockExtender.extendActiveLock('1m', 0);
    }
    const running = executor.executeWithLock(overrun, createLockConfig('job', '2s'));
    await assert.rejects(running, LockCanNotBeExtendedException);
    assert.equal((await rival.status('job')).holder, 'b');
  });

  test('extensions take turns, and the last handle is the one unlocked', async () => {
    const provider = recording();
    await new DefaultLockingTaskExecutor(provider).executeWithLock(() => {
      LockExtender.extendActiveLock('1s', '1s');
      LockExtender.extendActiveLock('2s');
    }, config);
    assert.deepEqual(provider.calls, ['extend 0 1000 minimum', 'extend 1 2000 none', 'unlock 2']);
  });

  test('a handle that could not be extended is still unlocked', async () => {
    const provider = recording(['lost']);
    const executor = new DefaultLockingTaskExecutor(provider);
    const running = executor.executeWithLock(() => LockExtender.extendActiveLock('1s'), config);
    await assert.rejects(running, LockCanNotBeExtendedException);
    assert.deepEqual(provider.calls, ['extend 0 1000 none', 'unlock 0']);
  });

  test('alreadyLockedBy knows every enclosing task, and no task that has ended', async () => {
    const executor = new DefaultLockingTaskExecutor(recording());
    const ask = () => ['job', 'inner', 'other'].map(LockAssert.alreadyLockedBy);
    let ended;
    let late;
    await executor.executeWithLock(async () => {
      const inner = await executor.executeWithLock(ask, createLockConfig('inner', '1m'));
      assert.deepEqual(inner.getResult(), [true, true, false]);
      late = eventually(() => ended).then(ask);
    }, config);
    ended = true;
    assert.deepEqual(await late, [false, false, false]);
  });

  test('LockAssert.runWithLock stands in for a lock', async () => {
    const executor = new DefaultLockingTaskExecutor({ lock: never });
    assert.equal(
      LockAssert.runWithLock('job', () => LockAssert.alreadyLockedBy('job')),
      true,
    );
    const run = () => executor.executeWithLock(LockAssert.assertLocked, config);
    assert.equal((await LockAssert.runWithLock('job', run)).wasExecuted, true);
    assert.throws(LockAssert.assertLocked, LockException);
  });

  test('LockExtender.runWithLock extends a handle, and leaves the unlock to its caller', async () => {
    const provider = recording();
    const latest = await LockExtender.runWithLock(await provider.lock(), async () => {
      assert.throws(LockAssert.assertLocked, LockException);
      await LockExtender.extendActiveLock('2m', '30s');
      return LockExtender.activeLock();
    });
    assert.equal(LockExtender.activeLock(), undefined);
    await latest.unlock();
    assert.deepEqual(provider.calls, ['extend 0 120000 minimum', 'unlock 1']);
  });

  test("assertLocked passes in the main API's tasks, and when a test asks", async () => {
    await setUp().rival.executeWithLock('job', LockAssert.assertLocked);
    LockAssert.TestHelper.makeAllAssertsPass(true);
    LockAssert.assertLocked();
    LockAssert.TestHelper.makeAllAssertsPass(false);
    assert.throws(LockAssert.assertLocked, LockException);
  });
});
