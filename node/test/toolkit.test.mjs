// The parts of `tslock/compat` that programs build their own providers and monitors from.

import assert from 'node:assert/strict';
import { hostname } from 'node:os';
import { afterEach, beforeEach, test } from 'node:test';
import * as compat from 'tslock/compat';
import { recording } from './support.mjs';

const { ClockProvider, createLockConfig, LockException, Utils } = compat;

let now;
beforeEach(() => {
  now = 1000;
  ClockProvider.setClock(() => now);
});
afterEach(ClockProvider.resetClock);

test("a config's times follow the clock that is set", () => {
  now = 1000.7;
  const config = createLockConfig('job', '30s', '5s');
  const { lockAtMostUntil, lockAtLeastUntil, unlockTime } = compat;
  assert.deepEqual(
    [lockAtMostUntil, lockAtLeastUntil, unlockTime].map((at) => at(config)),
    [31_000, 6000, 6000],
  );
  now = 7000;
  assert.equal(unlockTime(config), 7000);
  ClockProvider.resetClock();
  assert(Math.abs(ClockProvider.now() - Date.now()) < 60_000);
});

test('a handle is spent only by a call that succeeds, and takes one call at a time', async () => {
  class Handle extends compat.AbstractSimpleLock {
    failures = 1;
    async doUnlock() {
      if (this.failures-- > 0) throw new Error('down');
    }
  }
  const handle = new Handle(createLockConfig('job', '1m'));
  await assert.rejects(handle.extend(1000, 0), /cannot be extended/);
  await assert.rejects(handle.unlock(), /down/);
  await Promise.all([handle.unlock(), assert.rejects(handle.unlock(), LockException)]);
  await assert.rejects(handle.unlock(), LockException);
});

test('a storage provider inserts once, then updates, and inserts again after a failure', async () => {
  const calls = [];
  let reply = async () => true;
  const record = (_, method) => (config, until) => {
    calls.push([method, config.lockAtMostFor, until].join(' ').trim());
    return reply();
  };
  const provider = new compat.StorageBasedLockProvider(new Proxy({}, { get: record }));
  const config = createLockConfig('job', 500);
  await (await (await provider.lock(config)).extend(900, 0)).unlock();
  assert.deepEqual(calls.splice(0), ['insertRecord 500', 'extend 900 1500', 'unlock 900']);

  reply = () => Promise.reject(new Error('down'));
  await assert.rejects(provider.lock(config), /down/);
  reply = async () => false;
  assert.equal(await provider.lock(config), undefined);
  assert.deepEqual(calls, ['updateRecord 500', 'insertRecord 500', 'updateRecord 500']);
});

test('tracking follows a lock through its extension, and unlocks it once', async () => {
  const provider = recording(['extended', 'lost']);
  const tracking = new compat.TrackingLockProviderWrapper(provider);
  const first = await tracking.lock(createLockConfig('job', '5s', '1s'));
  now = 2500;
  const second = await first.extend(8000, 0);
  assert.equal(await second.extend(9000, 0), undefined);
  assert.deepEqual([...tracking.getActiveLocks()], [second]);
  assert.deepEqual(tracking.getActiveLockRecords(), [
    { name: 'job', lockAtMostFor: 8000, lockAtLeastFor: 0, acquiredAt: 1000, updatedAt: 2500 },
  ]);
  await Promise.all([second.unlock(), second.unlock()]);
  assert.deepEqual(provider.calls.slice(2), ['unlock 1']);
  assert.deepEqual([tracking.getActiveLocks().size, tracking.getActiveLockRecords()], [0, []]);
});

test('the health monitor reports overdue locks, skips and the latest failures', async () => {
  const tracking = new compat.TrackingLockProviderWrapper(recording());
  const monitor = (maxKeepAliveFailures) =>
    compat.createLockHealthMonitor({ tracking, maxKeepAliveFailures });
  assert.throws(() => monitor(0), LockException);
  const health = monitor(2);
  const [short, long] = [createLockConfig('short', 999), createLockConfig('long', 1000)];
  for (const config of [short, long]) await tracking.lock(config);
  health.onLockAcquired(long);
  for (const error of [new TypeError(), new LockException(), 'text'])
    health.onKeepAliveFailure(long, error);
  now = 2000;

  const snapshot = health.snapshot();
  const names = (locks) => locks.map(({ name }) => name);
  assert.deepEqual(
    [names(snapshot.activeLocks), names(snapshot.overdueLocks)],
    [['long', 'short'], ['short']],
  );
  assert.deepEqual(snapshot.lastAcquired, {
    name: 'long',
    at: 1000,
    lockAtMostFor: 1000,
    lockAtLeastFor: 0,
  });
  assert.deepEqual(
    snapshot.recentKeepAliveFailures.map(({ errorType }) => errorType),
    ['LockException', 'Error'],
  );
  assert(Object.isFrozen(snapshot) && Object.isFrozen(snapshot.activeLocks));
  assert.match(
    health.formatSnapshot(),
    /overdueLocks: 1\n {2}- short .*\nlastAcquired: long .*\nlastSkipped: none/,
  );
});

test('the helpers', () => {
  assert.equal(Utils.getHostname(), hostname());
  assert.equal(Utils.toIsoString(1), '1970-01-01T00:00:00.001Z');
  assert.deepEqual([0, 999, 1000].map(Utils.toTtlSeconds), [1, 1, 2]);
  Utils.validateLockName('é'.repeat(512));
  for (const name of ['a\n', 'a\u200e', 'é'.repeat(513)]) {
    assert.throws(() => Utils.validateLockName(name), LockException);
  }
  compat.validateIdentifier('_locks2', 'table');
  for (const name of ['', '2x', 'a;b', 'a\n', undefined]) {
    assert.throws(() => compat.validateIdentifier(name, 'table'), /^LockException: table /);
  }
});
