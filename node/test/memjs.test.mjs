// Side by side with memjs, which sends what TSLock's provider does.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import memjs from 'memjs';
import { connect, StoreError } from 'tslock';
import { createLockConfig, createMemcachedLockProvider } from 'tslock/compat';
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

function loginOf(url) {
  const [, username, password] = url.match(/\/\/(.*):(.*)@/) ?? [];
  return username && { username, password: decodeURIComponent(password) };
}
