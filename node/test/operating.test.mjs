// `due`, `catchUp`, `pause`, `stop` and `describe`, on the testing kit.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { currentLock, LockLostError } from 'tslock';
import { Store } from 'tslock/testing';

const never = () => assert.fail('the task ran');
const date = () => currentLock().due.date;
const NIGHTLY = { schedule: '30 0 * * *', timezone: 'Asia/Tokyo' };

/** A job that ran on 3 March in Tokyo, which was still 2 March in UTC. */
async function started(options) {
  const store = new Store({ now: new Date('2026-03-02T15:30:00Z') });
  const client = store.connect({ holder: 'a', ...options });
  const { value: due } = await client.executeWithLock('job', (lock) => lock.due, NIGHTLY);
  return { store, client, due };
}

test("a task knows its due time in the schedule's zone, and so do its events", async () => {
  const events = [];
  const { client, due } = await started({ onEvent: (event) => events.push(event) });
  assert.deepEqual(
    [due.toISOString(), due.date, due.timezone],
    ['2026-03-02T15:30:00.000Z', '2026-03-03', 'Asia/Tokyo'],
  );
  const ofTask = events.filter(({ kind }) => kind.startsWith('task_'));
  assert.deepEqual(
    ofTask.map(({ occurrence, attempt, result }) => [occurrence, attempt, result]),
    [
      ['2026-03-02T15:30:00Z', 1, undefined],
      ['2026-03-02T15:30:00Z', 1, 'succeeded'],
    ],
  );
  assert.equal((await client.acquire('plain')).due, undefined);
});

test('due is a Date or text, and a bad one changes nothing', async () => {
  const { store, client, due } = await started();
  await store.advance('2d');
  const run = (options) => client.executeWithLock('job', date, options);
  assert.equal((await run({ due })).reason, 'done');
  assert.equal((await run({ due: ' 2026-03-04\n' })).value, '2026-03-04');
  assert.equal((await run({ due, again: true })).value, '2026-03-03');
  for (const [bad, name, message] of [
    [1772465400000, 'TypeError', /^due must be a Date or a string/],
    [new Date('soon'), 'RangeError', /^due is an invalid date/],
    ['yesterday', 'RangeError', /not a date or a time/],
    ['2027-01-01', 'RangeError', /in the future/],
    [new Date('2026-03-03T00:00:00Z'), 'RangeError', /not one of the job's due times/],
  ]) {
    await assert.rejects(run({ due: bad }), { name, message });
  }
  await assert.rejects(run({ due, nextDue: due }), /nextDue .* is not after due/);
  assert.equal((await client.history('job')).length, 3);
});

test('catchUp runs the latest due time, or each, and nothing for a new job', async () => {
  const { store, client } = await started();
  await store.advance('3d1h');
  const values = async (outcomes) => (await outcomes).map(({ value }) => value);
  assert.deepEqual(await client.catchUp('new', never, '7d', NIGHTLY), []);
  assert.deepEqual(await client.catchUp('job', never, '30m'), []);
  assert.deepEqual(await values(client.catchUp('job', date, '7d')), ['2026-03-06']);
  const job = client.locked(
    (name) => name,
    (_, word) => `${word} ${date()}`,
    NIGHTLY,
  );
  assert.deepEqual(await values(job.catchUp('7d', { each: true }, 'job', 'built')), [
    'built 2026-03-04',
    'built 2026-03-05',
  ]);
  await assert.rejects(client.catchUp('job', never), /^TypeError: within must be/);
  await assert.rejects(job.catchUp('7d', { eahc: true }, 'job'), /"eahc"/);
  const often = { schedule: '* * * * * *', each: true };
  await assert.rejects(client.catchUp('job', never, '30d', often), /within covers more than/);
});

test('catchUp stops at the first failure', async () => {
  const { store, client } = await started();
  await store.advance('3d');
  const dates = [];
  const fail = () => Promise.reject(new Error(`failed ${dates.push(date())}`));
  await assert.rejects(client.catchUp('job', fail, '7d', { each: true }), /failed 1/);
  const stopShort = (lock) => store.lose('job').then(() => lock.isHeld || dates.push(date()));
  const outcomes = await client.catchUp('job', stopShort, '7d', { each: true });
  assert.deepEqual(
    outcomes.map(({ isFailure }) => isFailure),
    [true],
  );
  assert.deepEqual(dates, ['2026-03-04', '2026-03-05']);
});

test('when a replica dies half way through a catch-up, another goes on in order', async () => {
  const { store, client } = await started();
  await store.advance('3d');
  const [done, options] = [[], { ...NIGHTLY, attempts: 2, each: true }];
  await new Promise((hung) => {
    const work = () => (done.length ? new Promise(hung) : done.push(date()));
    client.catchUp('job', work, '7d', options);
  });
  await store.crash('job');
  const boot = () => store.connect().catchUp('job', () => done.push(date()), '7d', options);
  await Promise.all([boot(), boot()]);
  assert.deepEqual(done, ['2026-03-04', '2026-03-05', '2026-03-06']);
});

test('a paused job is skipped and healthy, and describe shows why', async () => {
  const { store, client } = await started();
  await store.advance('1h');
  const pause = await client.pause('job', { duration: '2d', reason: 'audit' });
  assert.deepEqual(pause, {
    until: new Date('2026-03-04T16:30:00Z'),
    reason: 'audit',
    holder: 'a',
  });
  await store.advance('23h');
  const { reason, isFailure } = await client.executeWithLock('job', never, NIGHTLY);
  assert.deepEqual([reason, isFailure], ['paused', false]);
  const { lastRun, ...description } = await client.describe('job');
  assert.equal(lastRun.result, 'succeeded');
  assert.deepEqual(description, {
    name: 'job',
    state: 'paused',
    ...NIGHTLY,
    nextDueAt: new Date('2026-03-05T15:30:00Z'),
    pause,
    holder: undefined,
    due: [
      { at: new Date('2026-03-03T15:30:00Z'), state: 'paused' },
      { at: new Date('2026-03-02T15:30:00Z'), state: 'succeeded' },
    ],
    unfinishedKeys: [],
    key: undefined,
    keyState: undefined,
  });
  assert.deepEqual([await client.resume('job'), await client.resume('job')], [true, false]);
  assert.equal((await client.pause('job')).until - store.now, 24 * 3600_000);
  await assert.rejects(client.pause('typo'), /^RangeError: job "typo" has no history/);
  await assert.rejects(client.pause('job', '2h'), /^TypeError: options must be/);
});

test('stop fires the signal, keeps the lock, and leaves the key unfinished', async () => {
  const store = new Store();
  const client = store.connect();
  async function work() {
    assert.equal(await store.connect().stop('job'), true);
    await store.advance('11s');
    assert(currentLock().signal.aborted && currentLock().isHeld);
  }
  const stopped = { constructor: LockLostError, message: /asked its run to stop/ };
  await assert.rejects(client.locked('job', work, { once: 'v1' }), stopped);
  const { lastRun, keyState, unfinishedKeys } = await client.describe('job', { once: 'v1' });
  assert.deepEqual([lastRun.detail, keyState, unfinishedKeys], ['stopped', 'failed', ['v1']]);
  assert.equal(await client.stop('job'), false);
});
