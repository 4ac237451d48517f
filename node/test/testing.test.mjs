// The testing kit, as Node adds to it. Its rules are tested in tests/testing.rs.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { connect, StoreError } from 'tslock';
import { Store } from 'tslock/testing';
import { examples, runModule } from './support.mjs';

test("the manual's example passes", async () => {
  const [{ source }] = examples('docs/testing.md', 'js');
  const options = { flags: ['--test-reporter=tap'], env: { NODE_TEST_CONTEXT: undefined } };
  assert.match((await runModule(source, options)).stdout, /^# pass 1$/m);
});

for (const isFaked of [false, true]) {
  describe(isFaked ? 'with fake timers' : 'with real timers', () => {
    const storeFor = (t, options) => {
      if (isFaked) t.mock.timers.enable();
      return new Store(options);
    };

    test('events and signals have fired when advance or lose resolves', async (t) => {
      const [store, heard] = [storeFor(t), []];
      const client = store.connect({ onEvent: (event) => heard.push(event.kind) });
      const limited = await client.acquire('limited', { lockAtMostFor: '15s' });
      const leased = await client.acquire('leased');
      for (const lock of [limited, leased]) lock.signal.onabort = () => heard.push(lock.name);
      heard.length = 0;
      await store.advance('15s');
      assert.deepEqual(heard.splice(0).sort(), ['limited', 'lost', 'renewed']);
      await store.lose('leased');
      assert.deepEqual(heard.sort(), ['leased', 'lost']);
    });

    test('a wait runs out by itself, or ends when the test frees the lock', async (t) => {
      const store = storeFor(t, { now: new Date('2026-03-03T09:00:00Z') });
      const client = connect(store.url);
      await store.hold('job');
      await assert.rejects(client.acquire('job', { wait: '1m' }), { holder: 'rival' });
      assert.equal(store.now.toISOString(), '2026-03-03T09:01:00.000Z');
      const waiting = client.acquire('job', { wait: '1m' });
      await store.release('job');
      assert.equal((await waiting).isHeld, true);
      await store.advanceTo(store.now);
    });

    test('a task whose machine dies is taken over', async (t) => {
      const store = storeFor(t);
      const [a, b] = [store.connect({ holder: 'a' }), store.connect({ holder: 'b' })];
      const options = { once: 'v42', wait: '10m' };
      const started = new Promise((resolve) => {
        a.executeWithLock('migrate', () => new Promise(resolve), options);
      });
      await started;
      await store.crash('migrate');
      assert.equal((await b.executeWithLock('migrate', (it) => it.attempt, options)).value, 2);
      const results = (await b.history('migrate')).map((run) => run.result);
      assert.deepEqual(results, ['succeeded', 'crashed']);
    });

    test('an outage ends with its function, even one that throws', async (t) => {
      const store = storeFor(t);
      const client = store.connect();
      await assert.rejects(
        store.outage(() => client.tryLock('job')),
        StoreError,
      );
      assert(await client.tryLock('job'));
    });
  });
}

test('bad input is named', async () => {
  assert.throws(() => new Store({ now: '2026' }), /now must be a Date/);
  assert.throws(() => new Store({ now: new Date('soon') }), /now is an invalid date/);
  assert.throws(() => new Store({ now: new Date(-1) }), /now must be from 1970/);
  assert.throws(() => new Store({ clock: 1 }), /unknown key "clock"/);
  await assert.rejects(new Store().advance(1e300), /duration/);
  await assert.rejects(new Store().advanceTo(new Date(8e15)), /time must be from 1970/);
  await assert.rejects(new Store().crash('typo'), /no client holds "typo"/);
  await assert.rejects(new Store().outage(), /must be a function/);
});
