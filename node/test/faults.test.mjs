import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { LockError, StoreError } from 'tslock';
import { aborted, eventually, freed, rivals, serve, sleep, warned } from './support.mjs';

/** `a` goes through the faulty relay, already connected, and `b` goes straight to the server. */
async function relayed(t, options) {
  const server = await serve('memcached', t);
  const [a, , env] = rivals(await server.ask('relay.url'), options);
  const [b] = rivals(server.url, { env, holder: 'b' });
  await a.status('job');
  return { server, a, b };
}

describe('faults', { concurrency: true }, () => {
  for (const fault of ['kill', 'freeze']) {
    test(`after a ${fault} of the server, calls reject and the task does not run`, async (t) => {
      const server = await serve('memcached', t);
      const errors = [];
      const onEvent = ({ kind, error }) => kind === 'error' && errors.push(error);
      const [a] = rivals(server.url, { timeout: '1s', onEvent });
      await server.ask(fault);
      const task = () => assert.fail('the task ran');
      const calls = [a.tryLock('job'), a.acquire('job', { wait: '1h' }), a.status('job')];
      calls.push(a.forceUnlock('job'), a.executeWithLock('job', task), a.locked('job', task)());
      for (const { reason } of await Promise.allSettled(calls)) {
        assert(reason instanceof StoreError && reason instanceof LockError);
        assert.equal(reason.code, 'ERR_LOCK_STORE');
        assert(reason.message.includes(server.servers));
      }
      assert(errors[0] instanceof StoreError);
    });
  }

  test('a restart goes unnoticed, and a holder from before it harms nobody', async (t) => {
    const server = await serve('memcached', t);
    const [a, b] = rivals(server.url);
    const before = await a.acquire('job', { lockAtMostFor: '1h' });
    await server.ask('restart');
    await b.acquire('job');
    assert.equal(await before.unlock(), false);
    assert.equal((await a.status('job')).holder, 'b');
  });

  test('a lost reply never reads as held', async (t) => {
    const { server, a } = await relayed(t);
    await server.ask('relay.lose_next_reply');
    assert.equal((await a.tryLock('job')).isHeld, true);
  });

  test('a cancelled attempt that landed leaves no orphan', async (t) => {
    const { server, a, b } = await relayed(t, { timeout: '3s' });
    const controller = new AbortController();
    await server.ask('relay.delay_replies', 2);
    const attempt = a.acquire('job', { lockAtMostFor: '1h', signal: controller.signal });
    controller.signal.addEventListener('abort', () => server.ask('relay.heal'));
    await eventually(() => b.status('job'));
    controller.abort();
    await assert.rejects(attempt, { name: 'AbortError' });
    await freed(b, 'job');
  });

  test('a dropped renewal is retried', async (t) => {
    let renewals = 0;
    const onEvent = ({ kind }) => kind === 'renewed' && renewals++;
    const { server, a } = await relayed(t, { onEvent });
    const lock = await a.acquire('job', { lease: '3s' });
    await server.ask('relay.lose_next_request');
    await eventually(() => renewals >= 3);
    assert.equal(await lock.unlock(), true);
  });

  test('a holder cut off past its lease is told, though its rival has come and gone', async (t) => {
    const { server, a, b } = await relayed(t);
    const lock = await a.acquire('cut off', { lease: '2s' });
    const { signal } = lock;
    await server.ask('relay.hold_requests');
    await (await b.acquire('cut off', { wait: '30s' })).unlock();
    await server.ask('relay.heal');
    await aborted(signal);
    await warned(/"cut off" was lost/);
    assert.equal(await lock.unlock(), false);
  });

  test('a failed release rejects from unlock, only warns elsewhere, and is retried', async (t) => {
    const { server, a, b } = await relayed(t, { timeout: '2s' });
    const terms = { lockAtMostFor: '1h' };
    const [byHand, disposed] = [await a.acquire('hand', terms), await a.acquire('scope', terms)];
    const task = () => server.ask('relay.hold_requests').then(() => 42);
    assert.equal((await a.executeWithLock('task', task, terms)).value, 42);
    await Promise.all([
      assert.rejects(byHand.unlock(), StoreError),
      disposed[Symbol.asyncDispose](),
    ]);
    await warned(/releasing lock "task" failed/);
    await warned(/releasing lock "scope" failed/);
    await server.ask('relay.heal');
    for (const name of ['hand', 'scope', 'task']) await freed(b, name);
  });

  test('calls in flight together travel together', async (t) => {
    const { server, a } = await relayed(t);
    await server.ask('relay.hold_requests');
    const locks = Array.from({ length: 64 }, (_, index) => a.acquire(`job-${index}`));
    await sleep(10);
    await server.ask('relay.heal');
    await Promise.all(locks);
    assert((await server.ask('relay.round_trips')) <= 4);
  });
});
