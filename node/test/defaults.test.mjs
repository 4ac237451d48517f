// With a name and an occurrence alone, work is neither dropped nor repeated, and `check` is right.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { currentLock, LockUnavailableError } from 'tslock';
import { Store } from 'tslock/testing';
import { eventually, rivals, serve, sleep, warned } from './support.mjs';

const never = () => assert.fail('the task ran');
const fail = () => Promise.reject(new Error('down'));
const attempt = () => currentLock().attempt;
const DAILY = { schedule: '0 9 * * *', timezone: 'UTC' };
const DAY = 24 * 3600_000;

/** Two replicas at 09:00, on a clock that only the test moves. */
function atNine() {
  const store = new Store({ now: new Date('2026-03-03T09:00:00Z'), autoAdvance: false });
  const [a, b] = [store.connect({ holder: 'a' }), store.connect({ holder: 'b' })];
  /** Lets time pass in steps, so that waiting calls get their turns. */
  async function pass(seconds) {
    for (let second = 0; second < seconds; second++) await store.advance('1s');
  }
  return { store, a, b, pass, state: async () => (await a.check(['job']))[0].state };
}

/** Starts a task, and gives a function that ends it. */
function hold(client, options) {
  return new Promise((started, failed) => {
    const task = () => new Promise((end) => started(() => Promise.all([end(), running])));
    const running = client.executeWithLock('job', task, options);
    running.catch(failed);
  });
}

test('a call waits for another key, and for the result of its own', async () => {
  const { a, b, pass } = atNine();
  const end = await hold(a, { once: 'c1' });
  const calls = ['c1', 'c2'].map((once) => b.executeWithLock('job', attempt, { once }));
  await pass(60);
  assert.equal(await Promise.race([...calls, sleep(20, 'waiting')]), 'waiting');
  await end();
  await pass(20);
  const [same, other] = await Promise.all(calls);
  assert.deepEqual([same.reason, same.isFailure, other.value], ['done', false, 1]);
});

test('a skip that leaves the work with nobody is a failure', async () => {
  const { a, b } = atNine();
  const end = await hold(a, { once: 'c1' });
  const options = { once: 'c2', wait: 0 };
  assert.equal((await b.executeWithLock('job', never, options)).isFailure, true);
  await assert.rejects(b.locked('job', never, options), LockUnavailableError);
  await end();
});

for (const [what, options] of [
  ['a key', { once: 'invoice-7' }],
  ['a due time with a limit of hours', { ...DAILY, attempts: 3, lockAtMostFor: '6h' }],
]) {
  test(`${what} is taken over within a minute of a crash`, async () => {
    const { store, a, b, pass } = atNine();
    await hold(a, options);
    await store.crash('job');
    const redelivery = b.locked('job', attempt, options)();
    await pass(60);
    assert.equal(await redelivery, 2);
  });
}

test('a due time outlasts a store that is away, and a lock that is in the way', async () => {
  const { store, a, b, pass } = atNine();
  await store.hold('job');
  let calls;
  await store.outage(async () => {
    calls = [a, b].map((client) => client.locked('job', attempt, DAILY)());
    await pass(3);
  });
  await pass(30);
  await store.release('job');
  await pass(20);
  assert.deepEqual((await Promise.all(calls)).sort(), [1, undefined]);
});

test('a due time that never gets its lock shows as missed', async () => {
  const store = new Store();
  const [client, options] = [store.connect(), { schedule: '* * * * *' }];
  await client.executeWithLock('job', attempt, options);
  await store.advance('1m');
  await store.hold('job');
  assert.equal((await client.executeWithLock('job', never, options)).reason, 'missed');
  await store.advance('1s');
  assert.equal((await client.check())[0].missedTotal, 1);
});

test('a waiting replica takes over a failed run, but not at once', async () => {
  const { store, a, b, pass } = atNine();
  const options = { ...DAILY, attempts: 3 };
  let standby;
  async function failSlowly() {
    standby = b.locked('job', () => store.now, options)();
    await pass(2);
    await fail();
  }
  await assert.rejects(a.executeWithLock('job', failSlowly, options), /down/);
  const failedAt = store.now;
  await pass(30);
  assert((await standby) - failedAt >= 10_000);
});

test('an outage around the end of a run does not repeat it', async (t) => {
  const server = await serve('memcached', t);
  const [a, b] = rivals(server.url, { timeout: '1s' });
  const end = await hold(a, { once: 'v1' });
  const waiter = b.executeWithLock('job', never, { once: 'v1' });
  await server.ask('freeze');
  const ended = end();
  await warned(/recording the result of "job" failed; retrying/);
  await server.ask('thaw');
  await ended;
  assert.equal((await waiter).reason, 'done');
});

test('a changed schedule does not repeat old work, and a late call says why it is skipped', async () => {
  const { store, a } = atNine();
  await a.executeWithLock('job', attempt, DAILY);
  await store.advance('3h');
  await a.locked('job', never, DAILY)();
  await warned(/another time zone or cron dialect/);
  await a.locked('job', never, { ...DAILY, schedule: '0 10 * * *' })();
});

test('a key that failed keeps its job failed, whatever other keys do', async () => {
  const { a, state } = atNine();
  await assert.rejects(a.executeWithLock('job', fail, { once: 'a' }));
  await a.executeWithLock('job', attempt, { once: 'b' });
  assert.equal(await state(), 'failed');
  await a.forget('job', { once: 'a' });
  assert.equal(await state(), 'ok');
});

test('a failed job stays failed while its next run is going', async () => {
  const { store, a, state } = atNine();
  await assert.rejects(a.executeWithLock('job', fail, DAILY));
  await store.advance(DAY);
  const end = await hold(a, DAILY);
  assert.deepEqual([await state(), (await a.check())[0].consecutiveFailures], ['failed', 1]);
  await end();
  assert.equal(await state(), 'ok');
});

test("a run by hand keeps the job's zone, and a move to tick ends its schedule", async () => {
  const { store, a, state } = atNine();
  await a.executeWithLock('job', attempt, DAILY);
  await a.executeWithLock('job', attempt, { ...DAILY, timezone: 'Asia/Tokyo', again: true });
  assert.equal((await a.describe('job')).timezone, 'UTC');
  await store.advance(2 * DAY);
  await a.executeWithLock('job', (lock) => lock.unlock(), { tick: '1h' });
  assert.deepEqual([await state(), (await a.history('job'))[0].result], ['ok', 'succeeded']);
});

test('once may be a function of the arguments, and keys run side by side in slots', async (t) => {
  const [a, b] = rivals((await serve('redis', t)).url);
  const [billed, options] = [[], { once: ({ id }) => `invoice-${id}`, slots: 5 }];
  async function bill({ id }) {
    billed.push(id);
    await eventually(() => billed.length > 1);
  }
  const ids = Array.from({ length: 20 }, (_, id) => id);
  const jobs = [a, b].map((client) => client.locked('bill', bill, options));
  await Promise.all(ids.flatMap((id) => jobs.map((job) => job({ id }))));
  assert.deepEqual(
    billed.sort((x, y) => x - y),
    ids,
  );
  await assert.rejects(a.locked('bill', never, { once: (it) => it.key })({}), /result of once/);
});

test("text with a {field} that names one of the job's parameters is refused", () => {
  const { a } = atNine();
  const { method } = {
    async method(_first = String(1), ...invoice) {
      return invoice;
    },
  };
  // biome-ignore format: an arrow with no parentheses is one of the forms.
  const bare = async invoice => String(invoice);
  for (const job of [(invoice) => invoice, ({ invoice }) => invoice, method, bare]) {
    for (const text of ['{invoice}', 'bill-$' + '{invoice}', '{ invoice.id }']) {
      assert.throws(() => a.locked('bill', job, { once: text }), /^RangeError: once is plain/);
      assert.throws(() => a.locked(text, job), /^RangeError: name is plain/);
    }
  }
  const invoice = 7;
  for (const job of [() => String(invoice), (id = invoice) => id]) a.locked('{invoice}', job);
});

test('forget erases every key only when it is given no key at all', async () => {
  const { a } = atNine();
  await a.executeWithLock('job', attempt, { once: 'v1' });
  for (const key of [undefined, null, '', 0, {}, { once: undefined }, { once: null }]) {
    await assert.rejects(a.forget('job', key), TypeError);
  }
  await assert.rejects(a.forget('job', { once: '' }), RangeError);
  assert.equal((await a.executeWithLock('job', never, { once: 'v1' })).reason, 'done');
});
