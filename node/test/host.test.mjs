// Manners in the host. Each script has a process of its own, which must exit by itself.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Worker } from 'node:worker_threads';
import { freed, rivals, root, runModule, serve, sleep } from './support.mjs';

const require = createRequire(import.meta.url);
const { url } = await serve('memcached');

/** What every script starts with. `collect` needs --expose-gc. */
const prelude = (env) => `
  const assert = require('node:assert/strict');
  const { setTimeout: sleep } = require('node:timers/promises');
  const { connect } = require(${JSON.stringify(require.resolve('tslock'))});
  const open = (options, url = '${url}') =>
    connect(url, { env: '${env}', timeout: '20s', ...options });
  const block = (millis) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis);
  async function collect() {
    for (let round = 0; round < 5; round++) await sleep(20).then(() => gc());
  }
`;

function runScript(script, env) {
  const start = `import { createRequire } from 'node:module';
    const require = createRequire(import.meta.url);`;
  const source = start + prelude(crypto.randomUUID()) + script;
  return runModule(source, { env, flags: ['--expose-gc'] });
}

const startWorker = (env, script) =>
  new Worker(`${prelude(env)} (async () => { ${script} })();`, { eval: true });

describe('the event loop', { concurrency: true }, () => {
  test('a lease outlives a blocked loop, and a loss shows without its help', () =>
    runScript(`
      const leased = await open().acquire('leased', { lease: '2s' });
      const limited = await open().acquire('limited', { lockAtMostFor: '2s' });
      const { signal } = limited;
      block(6000);
      assert.equal(limited.isHeld, false);
      assert(limited.signal.aborted && signal.aborted);
      assert.equal(await open().tryLock('leased'), null);
      assert.equal(await leased.unlock(), true);
    `));

  test('a grant that a blocked loop gets too late starts no task', () =>
    runScript(`
      const running = open().executeWithLock('job', assert.fail, { lockAtMostFor: '300ms' });
      block(600);
      await assert.rejects(running, { name: 'StoreError' });
    `));

  test('nor does one that ends while its event is being delivered', () =>
    runScript(`
      const client = open({ onEvent: ({ kind }) => kind === 'acquired' && block(600) });
      const running = client.executeWithLock('job', assert.fail, { lockAtMostFor: '500ms' });
      await assert.rejects(running, { name: 'StoreError' });
    `));

  test('a task that hides a generator is refused', () =>
    runScript(`
      const running = open().executeWithLock('job', () => (async function* () {})());
      await assert.rejects(running, { name: 'TypeError', message: /after the unlock/ });
    `));

  test('a job is held through ten leases', () =>
    runScript(`
      const result = await open().executeWithLock('job', () => sleep(15_000), { lease: 1500 });
      assert.equal(result.lockLost, false);
    `));

  test('calls to a frozen server hold up neither the loop nor its pool', async (t) => {
    const frozen = await serve('memcached', t);
    await frozen.ask('freeze');
    const script = `
      const client = open({ timeout: '1h' }, '${frozen.url}');
      const controller = new AbortController();
      const { signal } = controller;
      const calls = ['a', 'b', 'c', 'd'].map((name) => client.tryLock(name, { signal }));
      await sleep(50);
      await require('node:fs/promises').stat('.');
      controller.abort();
      for (const { reason } of await Promise.allSettled(calls)) assert.equal(reason, signal.reason);
    `;
    await runScript(script, { UV_THREADPOOL_SIZE: '1' });
  });

  test('the loop turns between batches of a stream of calls', () =>
    runScript(`
      const client = open({}, 'memory:');
      for (let round = 0; round < 200; round++) {
        let turned = false;
        setImmediate(() => { turned = true; });
        await client.status('job');
        assert(turned);
      }
    `));

  test('fake timers do not stall a call', () =>
    runScript(`
      require('node:test').mock.timers.enable();
      assert(await open().tryLock('job'));
    `));

  test('a wait keeps the process alive; a client, a lease and its signal do not', async () => {
    const { stdout } = await runScript(`
      const client = open({ onEvent() {} });
      await client.acquire('job', { lockAtMostFor: '3s' });
      client.acquire('job', { wait: '30s', lease: '3s' }).then((lock) => {
        globalThis.kept = lock;
        lock.signal.onabort = () => console.log('lost');
        console.log('acquired');
      });
    `);
    assert.equal(stdout, 'acquired\n');
  });

  test('exiting with a lock is silent, and unlocks nothing', async () => {
    const [, b, env] = rivals(url);
    for (const [name, ending] of [
      ['drained', ''],
      ['exited', 'process.exit()'],
    ]) {
      const script = `globalThis.kept = await open({ env: '${env}' }).acquire('${name}'); ${ending}`;
      assert.equal((await runScript(script)).stderr, '');
      assert.equal(await b.tryLock(name), null);
    }
  });

  test("the warning from a script's last call is printed before it exits", async (t) => {
    const server = await serve('memcached', t);
    const { stderr } = await runScript(`
      const client = open({}, '${server.url}');
      await client.executeWithLock('job', () => client.forceUnlock('job'));
      await new Promise(process.nextTick);
      process.exit();
    `);
    assert.match(stderr, /TslockWarning: lock "job" was lost/);
  });

  test('a failure in the background is a warning, not a rejection', async (t) => {
    const server = await serve('memcached', t);
    const { stderr } = await runScript(`
      let isWarned = false;
      process.on('warning', ({ message }) => { isWarned ||= message.includes('was lost'); });
      globalThis.kept = await open({}, '${server.url}').acquire('job', { lease: '2s' });
      await open({}, '${server.url}').forceUnlock('job');
      while (!isWarned) await sleep(20);
    `);
    assert.match(stderr, /TslockWarning: lock "job" was lost/);
  });
});

describe('garbage collection', { concurrency: true }, () => {
  test('collecting neither unlocks nor ends events, and warns of an endless lock', async () => {
    const { stderr } = await runScript(`
      let renewals = 0;
      await (async () => {
        const client = open({ onEvent: ({ kind }) => kind === 'renewed' && renewals++ });
        await client.acquire('limited', { lockAtMostFor: '1m' });
        await client.acquire('endless', { lease: '2s' });
        await new Promise((started) => client.executeWithLock('task', () => new Promise(started)));
      })();
      await collect();
      for (renewals = 0; renewals < 2; ) await sleep(20);
      for (const name of ['limited', 'endless', 'task']) assert(await open().status(name));
    `);
    assert.deepEqual(stderr.match(/"\w+" was dropped/g), ['"endless" was dropped']);
  });

  test('callbacks and signals are let go', () =>
    runScript(`
      const references = await (async () => {
        const ofClosed = () => closed;
        const closed = open({ onEvent: ofClosed });
        const lock = await closed.acquire('job');
        const { signal } = lock;
        await lock.unlock();
        await closed.close();
        return [ofClosed, signal].map((target) => new WeakRef(target));
      })();
      references.push(await (async (onEvent) => {
        await open({ onEvent }).executeWithLock('job', () => {});
        return new WeakRef(onEvent);
      })(() => {}));
      while (references.some((reference) => reference.deref())) await collect();
    `));
});

describe('worker threads', { concurrency: true }, () => {
  test("a terminated worker's leases run out, and other threads' go on", async () => {
    const [a, b, env] = rivals(url);
    const ours = await a.acquire('ours', { lease: '3s' });
    const worker = startWorker(
      env,
      `
      require('node:v8').setFlagsFromString('--expose-gc');
      globalThis.gc = require('node:vm').runInNewContext('gc');
      const options = { lease: '3s', lockAtMostFor: '1h' };
      await open().acquire('collected', options);
      await collect();
      globalThis.kept = await open().acquire('kept', options);
      await open().executeWithLock('task', () => {
        require('node:worker_threads').parentPort.postMessage('ready');
        block(Infinity);
      }, options);
    `,
    );
    await once(worker, 'message');
    await worker.terminate();
    const names = ['collected', 'kept', 'task'];
    for (const name of names) assert(await b.status(name), `${name} was unlocked`);
    for (const name of names) await freed(b, name);
    assert.equal(await ours.unlock(), true);
  });

  test('terminating workers in the middle of their calls harms nothing', async () => {
    const [a, , env] = rivals(url);
    for (let round = 0; round < 8; round++) {
      const worker = startWorker(
        env,
        `
        const client = open({ onEvent() {} });
        for (let index = 0; index < 32; index++) (async () => {
          for (;;) await client.executeWithLock('${round}-' + index, (lock) => lock.signal);
        })();
        require('node:worker_threads').parentPort.postMessage('ready');
      `,
      );
      await once(worker, 'message');
      await sleep(round * 7);
      assert.equal(await worker.terminate(), 1);
    }
    assert(await a.tryLock('job'));
  });
});

describe('every store', { concurrency: true }, () => {
  for (const kind of ['memcached-tls', 'redis', 'postgres', 'couchbase']) {
    test(`${kind} excludes, and lets the process exit in silence`, async (t) => {
      const server = await serve(kind, t);
      const { stderr } = await runScript(`
        const [a, b] = ['a', 'b'].map((holder) => open({ holder }, '${server.url}'));
        const rival = () => b.executeWithLock('job', assert.fail);
        assert.equal((await a.executeWithLock('job', rival)).value.holder, 'a');
        globalThis.kept = await b.acquire('job');
      `);
      assert.equal(stderr, '');
    });
  }
});

describe('loading', () => {
  test('import and require give the same things', async () => {
    for (const name of ['tslock', 'tslock/compat']) {
      const imported = await import(name);
      for (const [key, value] of Object.entries(require(name))) assert.equal(imported[key], value);
    }
  });

  test('a missing or foreign binary gets advice', async (t) => {
    const folder = mkdtempSync(join(tmpdir(), 'tslock-test-'));
    t.after(() => rmSync(folder, { recursive: true }));
    cpSync(join(root, 'node/src'), join(folder, 'src'), { recursive: true });
    const load = () =>
      runModule("import './src/index.js'", { cwd: folder, env: { NODE_PATH: '' } });
    await assert.rejects(load, /is missing.*without --ignore-scripts/);
    writeFileSync(join(folder, 'tslock.node'), Buffer.from('cffaedfe'.padEnd(1024, '0'), 'hex'));
    await assert.rejects(load, /built for another platform.*git URL/);
  });
});
