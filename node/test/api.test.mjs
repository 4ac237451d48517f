// The public API as it is at run time, against api.txt. After a change that is meant, run this with
// UPDATE_SNAPSHOT=1, and the difference shows in review.

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import nodeCron from 'node-cron';
import { guard } from 'tslock/node-cron';
import { Store } from 'tslock/testing';
import { CALL_KEYS } from '../src/options.js';

const require = createRequire(import.meta.url);
const SNAPSHOT = new URL('api.txt', import.meta.url);
const BUILT_IN = [
  null,
  Object.prototype,
  Function.prototype,
  Error,
  Error.prototype,
  Date.prototype,
];
const isAsyncFunctions = (it) => it === Object.getPrototypeOf(async () => {});

/** Its own and its inherited members. A method ends in `()`. */
function members(object) {
  if (BUILT_IN.includes(object) || isAsyncFunctions(object)) return [];
  const usual =
    typeof object === 'function'
      ? ['length', 'name', 'prototype', 'arguments', 'caller']
      : ['constructor'];
  const own = Reflect.ownKeys(object).filter((key) => !usual.includes(key));
  const shown = own.map((key) => {
    const { value } = Object.getOwnPropertyDescriptor(object, key);
    const name =
      typeof key === 'symbol' ? `[${key.description.replace('nodejs.', 'Symbol.')}]` : key;
    return typeof value === 'function' ? `${name}()` : name;
  });
  return [...shown, ...members(Object.getPrototypeOf(object))];
}

function* exported() {
  for (const [path, target] of Object.entries(require('tslock/package.json').exports)) {
    if (!target.types) continue;
    const entry = `tslock${path.slice(1)}`;
    yield [entry, require(entry)];
    for (const [name, value] of Object.entries(require(entry))) {
      if (value instanceof Object) yield [`${entry}.${name}`, value];
      if (value.prototype) yield [`${entry}.${name}.prototype`, value.prototype];
    }
  }
}

/** One of each thing that the calls give. */
async function given() {
  const events = [];
  const client = new Store().connect({ onEvent: (event) => events.push(event) });
  const daily = { schedule: '@daily', timezone: 'UTC' };
  const ran = await client.executeWithLock('job', (lock) => lock, daily);
  const skipped = await client.executeWithLock('job', () => {}, daily);
  await client.acquire('job');
  const things = {
    client,
    lock: ran.value,
    'lock.due': ran.value.due,
    'locked function': client.locked('job', () => {}),
    outcome: { ...ran, ...skipped },
    status: await client.status('job'),
    run: (await client.history('job'))[0],
    listing: (await client.list())[0],
    health: (await client.check())[0],
    pause: await client.pause('job'),
    description: await client.describe('job'),
    'description.due': (await client.describe('job')).due[0],
    options: Object.fromEntries(CALL_KEYS.map((key) => [key])),
    'guarded cron': guard(nodeCron, client),
  };
  await client.close();
  return { ...things, event: Object.assign({}, ...events) };
}

test('the public API is that of its snapshot', async () => {
  const all = [...exported(), ...Object.entries(await given())];
  const lines = all.flatMap(([name, it]) => members(it).map((member) => `${name}: ${member}\n`));
  const text = [...new Set(lines)].sort().join('');
  if (process.env.UPDATE_SNAPSHOT) writeFileSync(SNAPSHOT, text);
  assert.equal(text, readFileSync(SNAPSHOT, 'utf8'));
});

test('the types declare every field and method that the calls give', async () => {
  const types = ['index', 'calls', 'records', 'node-cron'].map(
    (name) => new URL(`../types/${name}.d.ts`, import.meta.url),
  );
  const declared = types.map((file) => readFileSync(file, 'utf8')).join('');
  for (const [name, thing] of Object.entries(await given())) {
    for (const member of members(thing).filter((it) => !it.startsWith('['))) {
      assert.match(
        declared,
        new RegExp(` ${member.replace('()', '')}\\??[:(<]`),
        `${name}.${member}`,
      );
    }
  }
});
