// Occurrences, their history, and the other kinds of lock. The rules are tested in the core; these
// tests show that each option, result and view crosses into JavaScript whole.

import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { currentLock, LockUnavailableError, StoreError } from 'tslock';
import { eventually, rivals, runModule, serve, sleep } from './support.mjs';

const { url } = await serve('redis');
const never = () => assert.fail('the task ran');
const fail = () => Promise.reject(new SyntaxError('hunter2'));
const YEARLY = { schedule: '0 0 1 1 *', timezone: 'UTC' };

/** Starts a task, and gives a function that ends it. */
function startTask(client, name, options) {
  return new Promise((started, failed) => {
    const task = () => new Promise((end) => started(() => Promise.all([end(), running])));
    const running = client.executeWithLock(name, task, options);
    running.catch(failed);
  });
}

describe('occurrences', { concurrency: true }, () => {
  test('a failed run is taken over, and a success is not repeated unless asked', async () => {
    const [a, b] = rivals(url);
    const options = { ...YEARLY, attempts: 2 };
    const see = ({ occurrence, attempt }) => [occurrence, attempt];
    await assert.rejects(a.executeWithLock('job', fail, options), SyntaxError);
    const [occurrence, attempt] = (await b.executeWithLock('job', see, options)).value;
    assert.match(occurrence, /^\d{4}-01-01T00:00:00Z$/);
    assert.equal(attempt, 2);
    const { reason, holder } = await a.executeWithLock('job', never, options);
    assert.deepEqual([reason, holder], ['done', 'b']);
    assert((await a.executeWithLock('job', see, { ...options, again: true })).executed);
  });

  test('a waiting replica takes over from a process that is killed', async () => {
    const [a, , env] = rivals(url);
    const options = { once: 'v1', lease: '2s', wait: '1m' };
    const dying = runModule(`
      import { connect } from 'tslock';
      const die = () => process.kill(process.pid, 'SIGKILL');
      await connect('${url}?timeout=20s&env=${env}').executeWithLock('job', die, ${JSON.stringify(options)});
    `);
    await assert.rejects(dying, process.platform === 'win32' ? { code: 1 } : { signal: 'SIGKILL' });
    assert.equal((await a.executeWithLock('job', (lock) => lock.attempt, options)).value, 2);
    assert.deepEqual(
      (await a.history('job')).map(({ result }) => result),
      ['succeeded', 'crashed'],
    );
  });

  test('locked rejects when the work is left undone, and on any skip if asked', async () => {
    const events = [];
    const [a, b] = rivals(url, { onEvent: ({ reason }) => reason && events.push(reason) });
    const call = (options) => a.locked('job', never, options)();
    const skip = (reason) => ({ constructor: LockUnavailableError, reason, holder: 'b' });

    const end = await startTask(b, 'job', { once: 'v1' });
    await assert.rejects(call({ once: 'v1', wait: 0 }), skip('running'));
    await assert.rejects(call({ once: 'v1', wait: 50 }), skip('running'));
    await assert.rejects(call({ onSkip: 'raise' }), skip('held'));
    await end();
    assert.equal(await call({ once: 'v1', wait: 50 }), undefined);
    await assert.rejects(call({ once: 'v1', onSkip: 'raise' }), skip('done'));

    const spent = { once: 'v2', attempts: 1 };
    await assert.rejects(b.locked('job', fail, spent)(), SyntaxError);
    await assert.rejects(call(spent), skip('exhausted'));
    assert.equal((await a.executeWithLock('job', never, spent)).reason, 'exhausted');
    assert.equal(events.join(' '), 'running running held done done exhausted exhausted');
  });

  test('a task that could not start uses up no attempt', async () => {
    const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
    const source = `
      import assert from 'node:assert/strict';
      import { connect } from 'tslock';
      let blocks = 1;
      const onEvent = ({ kind }) => kind === 'acquired' && blocks-- > 0 && (${block})();
      const client = connect('memory:', { onEvent });
      const run = (lockAtMostFor) =>
        client.executeWithLock('job', () => {}, { once: 'v1', attempts: 1, lockAtMostFor });
      await assert.rejects(run('1s'), { name: 'StoreError' });
      assert.equal((await run('1m')).executed, true);
    `;
    await runModule(source);
  });

  test('a skip is logged only under NODE_DEBUG', async () => {
    const source = `
      import { connect } from 'tslock';
      const job = connect().locked('100%d', () => {}, { once: 'v1' });
      await job();
      await job();
    `;
    assert.equal((await runModule(source)).stderr, '');
    const { stderr } = await runModule(source, { env: { NODE_DEBUG: 'tslock' } });
    assert.match(stderr, /^TSLOCK \d+: .*"100%d".*done/);
  });

  test('a wait outlasts an outage only with retryErrors', async (t) => {
    const server = await serve('memcached', t);
    const [a] = rivals(server.url, { timeout: '2s' });
    await server.ask('kill');
    await assert.rejects(a.acquire('job', { wait: 'forever', retryErrors: false }), StoreError);
    const waiting = a.acquire('job', { wait: 'forever' });
    await sleep(200);
    await server.ask('restart');
    assert.equal((await waiting).isHeld, true);
  });
});

describe('views', { concurrency: true }, () => {
  test("history has an error's type, whatever was thrown, and never its message", async () => {
    const [a] = rivals(url);
    class QuotaError extends Error {}
    const aborted = AbortSignal.abort().reason;
    for (const thrown of [
      new QuotaError('hunter2'),
      aborted,
      { name: 'hunter2' },
      'hunter2',
      undefined,
    ]) {
      const running = a.executeWithLock('job', () => Promise.reject(thrown), { once: 'v1' });
      await assert.rejects(running, (error) => error === thrown);
    }
    const runs = await a.history('job');
    assert.deepEqual(
      runs.map(({ detail }) => detail),
      ['undefined', 'String', 'Object', 'AbortError', 'QuotaError'],
    );
    const { startedAt, finishedAt, ...rest } = runs[4];
    assert.deepEqual(rest, {
      occurrence: 'v1',
      attempt: 1,
      holder: 'a',
      result: 'failed',
      detail: 'QuotaError',
    });
    assert(startedAt instanceof Date && startedAt <= finishedAt);
    assert(Math.abs(startedAt - Date.now()) < 120_000);
  });

  test('list and check tell jobs apart', async () => {
    const [a, b] = rivals(url);
    await a.executeWithLock('job_ok', () => {}, YEARLY);
    await assert.rejects(a.executeWithLock('job_failed', fail, { keepFor: '1h' }));
    const end = await startTask(b, 'job_running', { once: 'v1' });
    await b.acquire('plain');

    const listed = await a.list();
    const rows = listed.map((it) => [it.name, it.held, it.holder, it.lastRun?.result, it.recent]);
    assert.deepEqual(rows, [
      ['job_failed', false, undefined, 'failed', ['failed']],
      ['job_ok', false, undefined, 'succeeded', ['succeeded']],
      ['job_running', true, 'b', 'running', ['running']],
      ['plain', true, 'b', undefined, []],
    ]);
    assert(
      listed[3].expiresAt > listed[3].acquiredAt && listed[1].lastRun.startedAt instanceof Date,
    );
    assert.deepEqual(await a.list('pl').then((all) => all.map(({ name }) => name)), ['plain']);

    const states = async (...given) => (await a.check(...given)).map(({ state }) => state);
    assert.deepEqual(await states(), ['failed', 'ok', 'running']);
    assert.deepEqual(
      (await a.check()).map(({ isHealthy }) => isHealthy),
      [false, true, true],
    );
    assert.deepEqual(await states(['plain']), ['unknown']);
    await sleep(5);
    assert.deepEqual(await states(['job_ok'], { maxAge: 1 }), ['overdue']);
    const [{ lastSuccessAt, nextDueAt }] = await a.check(['job_ok'], { lateAfter: '1h' });
    assert(lastSuccessAt < nextDueAt && nextDueAt.toISOString().endsWith('-01-01T00:00:00.000Z'));
    await end();
  });

  test('forget erases one key, or the whole job', async () => {
    const [a] = rivals(url);
    const runs = async (once) => (await a.executeWithLock('job', () => {}, { once })).executed;
    assert.deepEqual([await runs('v1'), await runs('v2')], [true, true]);
    assert.equal(await a.forget('job', { once: 'v1' }), true);
    assert.deepEqual([await runs('v1'), await runs('v2')], [true, false]);
    assert.deepEqual([await a.forget('job'), await a.forget('job')], [true, false]);
    assert.deepEqual(await a.history('job'), []);
  });

  test('prune counts what it deletes', async (t) => {
    const folder = mkdtempSync(join(tmpdir(), 'tslock-test-'));
    t.after(() => rmSync(folder, { recursive: true }));
    const [a] = rivals(pathToFileURL(folder));
    await a.acquire('job', { lockAtMostFor: '1s' });
    await eventually(async () => (await a.prune()) > 0);
    assert.equal(await a.prune(), 0);
  });
});

describe('kinds of lock', { concurrency: true }, () => {
  test('a plain lock has no occurrence, attempt or fence, and fences rise', async () => {
    const [a] = rivals(url);
    const { occurrence, attempt, fence, slot } = await a.acquire('plain');
    assert.deepEqual([occurrence, attempt, fence, slot], [undefined, undefined, undefined, 0]);
    const next = a.locked('job', () => currentLock().fence, { fence: true });
    const [first, second] = [await next(), await next()];
    assert(Number.isSafeInteger(second) && second > first);
  });

  test('each holder has its own slot', async () => {
    const [a, b] = rivals(url);
    const slots = [];
    for (const client of [a, b, a, b])
      slots.push((await client.tryLock('job', { slots: 3 }))?.slot);
    assert.deepEqual(slots.sort(), [0, 1, 2, undefined]);
    assert.equal((await a.status('job')).slotsHeld, 3);
  });

  test('an endless fair wait can be cancelled, and the next waiter is served', async () => {
    const [a, b] = rivals(url);
    const leader = await a.acquire('job', { grace: '1h' });
    assert((await a.status('job')).expiresAt - Date.now() > 3_000_000);
    const options = { wait: 'forever', fair: true };
    const cancelled = b.acquire('job', { ...options, signal: AbortSignal.timeout(300) });
    const standby = b.acquire('job', options);
    await assert.rejects(cancelled, { name: 'TimeoutError' });
    await leader.unlock();
    assert.equal((await standby).isHeld, true);
  });

  test('a drain refuses new locks, and waits for a holder', async () => {
    const [a] = rivals(url);
    const lock = await a.acquire('job');
    const closing = a.close({ drain: '1m' });
    await assert.rejects(a.tryLock('other'), { code: 'ERR_LOCK_CLOSED' });
    assert.equal(await Promise.race([closing, sleep(300, 'draining')]), 'draining');
    assert.equal(await lock.unlock(), true);
    await closing;
  });
});
