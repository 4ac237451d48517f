// Side by side with memjs, which sends what TSLock's provider does.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import memjs from 'memjs';
import { connect, StoreError } from 'tslock';
import {
  createLockConfig,
  createMemcachedLockProvider,
  LockException,
  MemcachedLockProvider,
} from 'tslock/compat';
import { serve } from './support.mjs';

const NAMES = [
  'report',
  'my-task',
  'daily-cleanup',
  'nightly report',
  'tâche',
  '日本語',
  'deploy-🚀',
];
const VALUE = 'ADDED:2024-05-01T03:00:00.000Z@old-host';

describe('memjs', { concurrency: true }, () => {
  for (const kind of ['memcached', 'memcached-three', 'memcached-sasl']) {
    test(`each excludes the other, on ${kind}`, async (t) => {
      const { url, servers } = await serve(kind, t);
      const clientOptions = { timeout: 20, ...loginOf(url) };
      const peer = memjs.Client.create(servers, { ...clientOptions });
      t.after(() => peer.close());
      const provider = createMemcachedLockProvider({ servers, env: 'prod', clientOptions });
      const client = connect(url, { env: 'prod', timeout: '20s' });

      for (const name of NAMES) {
        const [key, config] = [`shedlock:prod:${name}`, createLockConfig(name, '1m')];
        const add = () => peer.add(key, VALUE, { expires: 61 });
        assert.equal(await add(), true);
        assert.equal(await provider.lock(config), undefined);
        // TSLock's unlock, while a minimum remains.
        assert.equal(await peer.replace(key, VALUE, { expires: 31 }), true);
        await assert.rejects(client.acquire(name), { holder: 'old-host' });
        assert.equal(await peer.delete(key), true);

        for (const take of [() => provider.lock(config), () => client.acquire(name)]) {
          const lock = await take();
          assert.equal(await add(), false);
          await lock.unlock();
        }
        assert.equal(await add(), true);
      }
    });
  }

  test("a late unlock leaves TSLock's lock alone", async (t) => {
    const { servers } = await serve('memcached', t);
    const peer = memjs.Client.create(servers, { timeout: 20 });
    t.after(() => peer.close());
    const provider = createMemcachedLockProvider({ servers, clientOptions: { timeout: 20 } });
    const lock = await provider.lock(createLockConfig('job', '1m'));
    await peer.delete('shedlock:default:job');
    await peer.add('shedlock:default:job', VALUE, { expires: 61 });
    await lock.unlock();
    assert.equal(String((await peer.get('shedlock:default:job')).value), VALUE);
  });

  test('a login is found where memjs finds it, and a wrong one is a StoreError', async (t) => {
    const { url, servers } = await serve('memcached-sasl', t);
    const { username, password } = loginOf(url);
    const lock = (name, servers, login) =>
      createMemcachedLockProvider({ servers, clientOptions: { timeout: 20, ...login } }).lock(
        createLockConfig(name, '1m'),
      );
    const wrong = { username, password: 'wrong' };
    await assert.rejects(lock('wrong', servers, wrong), StoreError);
    assert(await lock('inline', ` ${username}:${password}@${servers}\n`, wrong));

    const env = { MEMCACHE_USERNAME: username, MEMCACHE_PASSWORD: password };
    Object.assign(process.env, env);
    const fromEnvironment = lock('environment', servers);
    for (const name in env) delete process.env[name];
    assert(await fromEnvironment);
  });

  test("when a lock's server dies, no other server grants it", async (t) => {
    const [first, second] = [await serve('memcached', t), await serve('memcached', t)];
    const servers = `${first.servers},${second.servers}`;
    const provider = createMemcachedLockProvider({ servers, clientOptions: { timeout: 20 } });
    const config = createLockConfig('report', '1m');
    assert(await provider.lock(config));
    await first.ask('kill');
    await assert.rejects(provider.lock(config), StoreError);
  });
});

describe('MemcachedLockProvider', { concurrency: true }, () => {
  async function setUp(t) {
    const { url, servers } = await serve('memcached', t);
    const peer = memjs.Client.create(servers, { timeout: 20 });
    t.after(() => peer.close());
    const provider = new MemcachedLockProvider(peer, { env: 'prod' });
    return { provider, client: connect(url, { env: 'prod', timeout: '20s', holder: 'ours' }) };
  }

  test("it excludes and is excluded by tslock's locks, and keeps a minimum", async (t) => {
    const { provider, client } = await setUp(t);
    const config = createLockConfig('job', '1m');
    const locks = await Promise.all(Array.from({ length: 50 }, () => provider.lock(config)));
    const [lock, ...others] = locks.filter(Boolean);
    assert.deepEqual([others, await client.tryLock('job')], [[], null]);
    await assert.rejects(lock.extend(1000, 0), LockException);
    await lock.unlock();
    await client.acquire('job');
    assert.equal(await provider.lock(config), undefined);

    const reused = { ...createLockConfig('kept', '1m', '1m'), createdAt: 0 };
    await (await provider.lock(reused)).unlock();
    assert.equal(await client.tryLock('kept'), null);
  });

  test("a late unlock rejects, and leaves the next holder's lock alone", async (t) => {
    const { provider, client } = await setUp(t);
    const lock = await provider.lock(createLockConfig('job', '1s'));
    await client.acquire('job', { wait: '30s' });
    await assert.rejects(lock.unlock(), LockException);
    assert.equal((await client.status('job')).holder, 'ours');
  });

  test("a fake client gets TSLock's commands", async (t) => {
    const [add, replace] = [t.mock.fn(async () => true), t.mock.fn(async () => false)];
    const provider = new MemcachedLockProvider({ add, replace });
    const lock = await provider.lock(createLockConfig('job', '1m', '1m'));
    const [key, value, options] = add.mock.calls[0].arguments;
    assert.deepEqual([key, options], ['shedlock:default:job', { expires: 61 }]);
    assert.match(value, /^ADDED:\d{4}-.*Z@./);
    await assert.rejects(lock.unlock(), LockException);
    assert.deepEqual(replace.mock.calls[0].arguments.slice(0, 2), [key, value]);
  });

  test('what would let in a second holder is refused', async () => {
    const create = (options) => new MemcachedLockProvider({ add: assert.fail, options });
    assert.throws(() => create({ failover: true }), /second holder/);
    assert.throws(() => new MemcachedLockProvider('cache:11211'), /must be a memjs client/);
    await assert.rejects(create().lock(createLockConfig('job', '30d')), /30 days or more/);
  });
});

function loginOf(url) {
  const [, username, password] = url.match(/\/\/(.*):(.*)@/) ?? [];
  return username && { username, password: decodeURIComponent(password) };
}
