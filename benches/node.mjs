// Lock plus unlock from Node, beside its peers. Run it with `make bench-node`.

import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { connect } from 'tslock';
import { startServer } from '../node/test/server.mjs';

const peer = createRequire(new URL('node/package.json', import.meta.url));
const memjs = peer('memjs');
const Redis = peer('ioredis');
const Redlock = peer('redlock');
const { Mutex } = peer('redis-semaphore');

const ROUNDS = 15;
const TURNS = 8;
const TURN_MILLIS = 50;
const LIMIT_MILLIS = 60_000;

/** @typedef {(name: string) => Promise<void>} Pair Takes a lock and gives it back, or throws. */

/**
 * @param {Pair} pair
 * @param {number} inFlight
 * @returns {Promise<number>} Pairs per second.
 */
async function measure(pair, inFlight) {
  let pairs = 0;
  const started = performance.now();
  /** @param {string} name */
  async function repeat(name) {
    for (; performance.now() < started + TURN_MILLIS; pairs++) await pair(name);
  }
  await Promise.all(Array.from({ length: inFlight }, (_, index) => repeat(`bench-${index}`)));
  return (pairs * 1000) / (performance.now() - started);
}

/**
 * @param {string} store
 * @param {number} inFlight
 * @param {Pair} ours
 * @param {Record<string, Pair>} peers
 */
async function compare(store, inFlight, ours, peers) {
  const pairs = [ours, ...Object.values(peers)];
  const rates = pairs.map(() => Array(ROUNDS).fill(0));
  // The turns before 0 connect, and warm up the compiler.
  for (let turn = -TURNS; turn < ROUNDS * TURNS; turn++) {
    for (const [index, pair] of pairs.entries()) {
      const rate = await measure(pair, inFlight);
      if (turn >= 0) rates[index][Math.floor(turn / TURNS)] += rate / TURNS;
    }
  }
  const title = `Node, ${store}, ${inFlight === 1 ? 'one at a time' : `${inFlight} in flight`}`;
  for (const [index, beside] of Object.keys(peers).entries()) {
    console.log(JSON.stringify({ case: title, beside, ours: rates[0], theirs: rates[index + 1] }));
  }
}

/**
 * @param {string} url
 * @returns {Pair}
 */
function tslock(url) {
  const client = connect(url);
  return async (name) => {
    const lock = await client.tryLock(name, { lockAtMostFor: LIMIT_MILLIS });
    assert(await lock?.unlock());
  };
}

async function onMemcached() {
  // With one thread, no contender's connection lands on a better-placed one.
  const server = await startServer('memcached', '-t', '1');
  await besideMemjs('memcached', server.url, [1, 64]);
  await server.ask('relay.delay_replies', 0.001);
  await besideMemjs('memcached, 1 ms away', await server.ask('relay.url'), [1]);
  await server.close();
}

/**
 * @param {string} store
 * @param {string} url
 * @param {number[]} depths How many calls are in flight, in each comparison.
 */
async function besideMemjs(store, url, depths) {
  const client = memjs.Client.create(new URL(url).host, { timeout: 2 });
  /** @type {Pair} */
  async function addAndDelete(name) {
    const key = `shedlock:default:${name}`;
    const value = `ADDED:${new Date().toISOString()}@bench`;
    assert(await client.add(key, value, { expires: LIMIT_MILLIS / 1000 }));
    assert(await client.delete(key));
  }
  for (const inFlight of depths) {
    await compare(store, inFlight, tslock(url), { 'memjs add and delete': addAndDelete });
  }
  client.close();
}

async function onRedis() {
  const server = await startServer('redis');
  const client = new Redis(server.url);
  const redlock = new Redlock([client], { retryCount: 0 });
  const once = { lockTimeout: LIMIT_MILLIS, acquireAttemptsLimit: 1, refreshInterval: 0 };
  await compare('Redis', 64, tslock(server.url), {
    async redlock(name) {
      await (await redlock.lock(name, LIMIT_MILLIS)).unlock();
    },
    // Its release tells nothing, but one that failed would make the next attempt fail.
    async 'redis-semaphore'(name) {
      const mutex = new Mutex(client, name, once);
      assert(await mutex.tryAcquire());
      await mutex.release();
    },
  });
  client.disconnect();
  await server.close();
}

await onMemcached();
await onRedis();
