import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { currentLock, LockLostError } from 'tslock';
import { eventually, rivals, serve, sleep, warned } from './support.mjs';

const { url } = await serve('memcached');
const never = () => assert.fail('the task ran');

describe('tasks', { concurrency: true }, () => {
  test('a task runs under the lock while a rival skips', async () => {
    const [a, b] = rivals(url);
    assert.deepEqual(await a.executeWithLock('job', () => b.executeWithLock('job', never)), {
      executed: true,
      value: {
        executed: false,
        value: undefined,
        holder: 'a',
        reason: 'held',
        lockLost: false,
        isFailure: false,
      },
      holder: undefined,
      lockLost: false,
      isFailure: false,
    });
    assert.equal(await b.status('job'), null);
  });

  test("a task's error passes through, and the lock is released", async () => {
    const [a] = rivals(url);
    const error = new Error('no report');
    for (const task of [() => assert.fail(error), () => Promise.reject(error)]) {
      await assert.rejects(a.executeWithLock('job', task), (thrown) => thrown === error);
      assert.equal(await a.status('job'), null);
    }
  });

  test('currentLock is the lock of the innermost task that is still running', async () => {
    const [a] = rivals(url);
    await a.executeWithLock('outer', async (outer) => {
      let ended;
      let afterwards;
      await a.executeWithLock('inner', async (inner) => {
        await sleep(1);
        assert.equal(currentLock(), inner);
        afterwards = eventually(() => ended).then(currentLock);
      });
      ended = true;
      assert.equal(await afterwards, outer);
    });
    assert.equal(currentLock(), undefined);
  });

  test('nested tasks share the lock until the last of them ends', async () => {
    const [a, b] = rivals(url);
    let inner;
    let mayEnd;
    await a.executeWithLock('job', () => {
      inner = a.executeWithLock('job', () => eventually(() => mayEnd));
    });
    assert.equal(await b.tryLock('job'), null);
    mayEnd = true;
    assert.equal((await inner).executed, true);
    assert(await b.tryLock('job'));
  });

  test('a callback that outlives its task makes an ordinary attempt', async () => {
    const [a, b] = rivals(url);
    let rival;
    let late;
    await a.executeWithLock('job', () => {
      late = eventually(() => rival).then(() => a.executeWithLock('job', never));
    });
    rival = await b.acquire('job');
    assert.equal((await late).holder, 'b');
  });

  test('a task whose lock was lost says so, and shares it no more', async () => {
    const [a, b] = rivals(url);
    const result = await a.executeWithLock('job', async (lock) => {
      await b.forceUnlock('job');
      await b.acquire('job');
      await assert.rejects(lock.extend('1m'), LockLostError);
      return (await a.executeWithLock('job', never)).holder;
    });
    assert.deepEqual([result.value, result.lockLost], ['b', true]);
  });

  test('locked passes on this and its arguments, and gives undefined when skipped', async () => {
    const [a, b] = rivals(url);
    const billing = { rate: 2 };
    billing.run = a.locked(
      (region) => `bill-${region}`,
      function bill(_region, count) {
        return [currentLock().name, count * this.rate];
      },
    );
    await b.acquire('bill-us');
    assert.deepEqual(await billing.run('eu', 21), ['bill-eu', 42]);
    assert.equal(await billing.run('us', 21), undefined);
    assert.equal(billing.run.name, 'bill');
  });

  test('each tick runs once, however late a replica is', async () => {
    const [a, b] = rivals(url);
    const run = (client) => client.executeWithLock('job', () => {}, { tick: '1h', wait: '20s' });
    for (let tick = 0; tick < 20; tick++) {
      const results = [...(await Promise.all([a, b, b].map(run))), await run(a)];
      assert.equal(results.filter(({ executed }) => executed).length, 1);
      await a.forceUnlock('job');
    }
  });

  test('200 contenders never overlap', async () => {
    const clients = rivals(url);
    let count = 0;
    async function increment() {
      const before = count;
      await sleep(1);
      count = before + 1;
    }
    const options = { wait: '2m', retryInterval: '200ms' };
    const contend = (_, index) => clients[index % 2].executeWithLock('job', increment, options);
    await Promise.all(Array.from({ length: 200 }, contend));
    assert.equal(count, 200);
  });
});

describe('events', { concurrency: true }, () => {
  test("a call's events arrive in order before it settles", async () => {
    const events = [];
    const [a, b] = rivals(url, { onEvent: (event) => events.push(event) });
    const kinds = () => events.splice(0).map(({ kind }) => kind);
    for (let run = 0; run < 50; run++) {
      await a.executeWithLock('job', (lock) => lock.extend('1m'));
      assert.equal(
        kinds().join(' '),
        'attempt acquired task_started renewed task_finished released',
      );
    }

    await b.acquire('job');
    await a.tryLock('job');
    const { elapsed, ...skipped } = events.pop();
    assert.deepEqual(skipped, { kind: 'skipped', name: 'job', holder: 'b', reason: 'held' });
    assert(elapsed > 0 && elapsed < 20_000);

    await a.acquire('kept');
    await a.close();
    assert(events.find(({ kind }) => kind === 'lost').error instanceof LockLostError);
  });

  test('a callback may call the client', async () => {
    let status;
    const [a] = rivals(url, {
      onEvent({ kind, name }) {
        if (kind === 'acquired') status = a.status(name);
      },
    });
    await a.acquire('job');
    assert.equal((await status).holder, 'a');
  });

  test('a callback that throws or rejects is only a warning', async () => {
    for (const onEvent of [never, async () => never()]) {
      const [a] = rivals(url, { onEvent });
      assert.equal((await a.executeWithLock('job', () => 42)).value, 42);
    }
    await warned(/onEvent failed/);
  });
});
