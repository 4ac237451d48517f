import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { connect } from 'tslock';
import { runModule } from './support.mjs';

const client = connect('memory:');
const never = () => assert.fail('the task ran');

test('bad options are refused by name, by every call that takes them', async () => {
  for (const [options, name, message] of [
    [{ lockAtMostfor: '5m' }, 'TypeError', /"lockAtMostfor".*lockAtMostFor/],
    [{ lease: { days: 1 } }, 'TypeError', /^lease must be/],
    [{ wait: true }, 'TypeError', /^wait must be/],
    [{ signal: new AbortController() }, 'TypeError', /^signal must be an AbortSignal/],
    ['5m', 'TypeError', /^options must be/],
    [new Map([['lease', '5m']]), 'TypeError', /^options must be/],
    [{ lockAtMostFor: '30' }, 'RangeError', /^lockAtMostFor: .*no unit/],
    [{ tick: '1M' }, 'RangeError', /^tick: .*minutes or months/],
    [{ lockAtMostFor: 0 }, 'RangeError', /^lockAtMostFor is 0/],
    [{ retryInterval: 0 }, 'RangeError', /^retryInterval is 0/],
    [{ lease: NaN }, 'RangeError', /^lease is NaN/],
    [{ lease: -1 }, 'RangeError', /^lease is -1/],
    [{ wait: Infinity }, 'RangeError', /^wait is Infinity/],
    [{ lockAtLeastFor: 1e300 }, 'RangeError', /^lockAtLeastFor .* 365 days/],
    [{ fence: 'false' }, 'TypeError', /^fence must be true or false/],
    [{ slots: '2' }, 'TypeError', /^slots must be a number/],
    [{ slots: 1.5 }, 'RangeError', /^slots is 1.5/],
    [{ slots: 1001 }, 'RangeError', /^slots is 1001/],
    [{ slots: 2, fence: true }, 'RangeError', /^slots can't be used with fence/],
    [{ lease: 'forever' }, 'RangeError', /^lease: .*"forever"/],
    [{ grace: 'keep_for' }, 'RangeError', /^grace: .*"keep_for"/],
    [{ lockAtMostFor: 1, lockAtLeastFor: 2 }, 'RangeError', /lockAtLeastFor .* than lockAtMostFor/],
  ]) {
    await assert.rejects(client.tryLock('job', options), { name, message });
    await assert.rejects(client.acquire('job', options), { name, message });
    await assert.rejects(client.executeWithLock('job', never, options), { name, message });
    assert.throws(() => client.locked('job', never, options), { name, message });
  }
  assert.equal(await client.status('job'), null);
});

test("a task's options are refused when they are bad, and by the calls that run no task", async () => {
  for (const [options, name, message] of [
    [{ schedule: '61 * * * *' }, 'RangeError', /^schedule/],
    [{ schedule: '@daily', timezone: 'Mars/Olympus' }, 'RangeError', /Mars\/Olympus/],
    [{ schedule: '@daily', once: 'v1' }, 'RangeError', /^schedule can't be used with once/],
    [{ attempts: 3 }, 'RangeError', /^attempts needs/],
    [{ keepFor: 0 }, 'RangeError', /^keepFor is 0/],
    [{ once: '' }, 'RangeError', /^once is empty/],
    [{ once: 42 }, 'TypeError', /^once must be a string/],
    [{ once: '\ud83d' }, 'RangeError', /^once has a lone surrogate/],
  ]) {
    await assert.rejects(client.executeWithLock('job', never, options), { name, message });
    assert.throws(() => client.locked('job', never, options), { name, message });
  }
  for (const call of ['tryLock', 'acquire']) {
    const refusal = { name: 'RangeError', message: /^keepFor .*executeWithLock/ };
    await assert.rejects(client[call]('job', { keepFor: '1h' }), refusal);
  }
  assert.throws(() => client.locked('job', never, { onSkip: 'throw' }), /onSkip must be 'raise'/);
  await assert.rejects(client.executeWithLock('job', never, { onSkip: 'raise' }), /"onSkip"/);
});

test('the other calls refuse bad arguments by name', async () => {
  for (const [call, message] of [
    [() => client.check('job'), /^names must be an array/],
    [() => client.check([7]), /^names\[0\] must be a string/],
    [() => client.check(undefined, { maxage: '1h' }), /"maxage"/],
    [() => client.check(undefined, { lateAfter: '5' }), /^lateAfter: /],
    [() => client.list(7), /^prefix must be a string/],
    [() => client.forget('job', 'v42'), /^options must be/],
    [() => client.forget('job', { once: undefined }), /^once must be a string/],
    [() => client.close('20s'), /drain: '20s'/],
    [() => client.close({ drian: '20s' }), /"drian"/],
  ]) {
    await assert.rejects(call, { message });
  }
  assert.equal(await client.status('job'), null);
});

test('options may come in any order, from a prototype or from getters', async () => {
  class Settings {
    get once() {
      return 'v1';
    }
  }
  const all = [{ once: 'v1', wait: '1s' }, Object.create({ once: 'v1' }), new Settings()];
  for (const [index, options] of all.entries()) {
    const run = client.executeWithLock(`shape-${index}`, (lock) => lock.occurrence, options);
    assert.equal((await run).value, 'v1');
  }
});

test('close works as a listener', async () => {
  for (const argument of ['SIGTERM', 0, new Event('abort')]) {
    const closing = connect('memory:');
    await closing.close(argument);
    await assert.rejects(closing.tryLock('job'), { code: 'ERR_LOCK_CLOSED' });
  }
});

test('a missing URL is refused', async () => {
  const source = "import { connect } from 'tslock'; connect();";
  const env = { TSLOCK_URL: undefined };
  await assert.rejects(runModule(source, { env }), { stderr: /RangeError: .*TSLOCK_URL/ });
  await runModule(source);
});

test('bad names are refused', async () => {
  for (const [bad, name, message] of [
    ['', 'RangeError', /name is empty/],
    ['a\r\nflush_all', 'RangeError', /control character/],
    ['lock_at_most_for\0', 'RangeError', /"lock_at_most_for\\0" has the control character/],
    ['x'.repeat(1025), 'RangeError', /limit of 1024/],
    ['\ud83d', 'RangeError', /lone surrogate/],
    [undefined, 'TypeError', /^name must be a string/],
    [7, 'TypeError', /^name must be a string/],
  ]) {
    for (const call of ['tryLock', 'acquire', 'status', 'forceUnlock', 'history', 'forget']) {
      await assert.rejects(client[call](bad), { name, message });
    }
    assert.throws(() => client.locked(bad, never), { name, message });
    await assert.rejects(client.locked(() => bad, never)(), { name, message });
  }
});

test('a task must be a function that does its work when it is called', async () => {
  for (const task of [undefined, Promise.resolve(), function* () {}, async function* () {}]) {
    await assert.rejects(client.executeWithLock('job', task), TypeError);
    assert.throws(() => client.locked('job', task), TypeError);
  }
});

test('a bad argument leaves a lock as it was', async () => {
  const lock = await client.acquire('held', { lockAtMostFor: '1m' });
  await assert.rejects(lock.extend(), { name: 'TypeError', message: /^duration/ });
  await assert.rejects(lock.renew(0), { name: 'RangeError', message: /^duration/ });
  await assert.rejects(lock.autoRenew('1s', 0), { name: 'RangeError', message: /^maxLifetime/ });
  await assert.rejects(lock.autoRenew('1m', '1h'), { name: 'RangeError', message: /^interval/ });
  assert.equal(await lock.unlock(), true);
});

test('connect refuses bad settings, and never shows a password', () => {
  const url = 'memcached://app:hunter2@127.0.0.1';
  for (const [given, name, message] of [
    [[''], 'RangeError', /URL is empty/],
    [[`${url}?timout=1s`], 'RangeError', /"timout"/],
    [[{ url }], 'TypeError', /^url must be a string/],
    [[undefined, url], 'TypeError', /^options must be/],
    [[url, { onevent() {} }], 'TypeError', /"onevent"/],
    [[url, { onEvent: 'log' }], 'TypeError', /^onEvent must be a function/],
    [[url, { env: 'a b' }], 'RangeError', /^env/],
    [[url, { holder: '' }], 'RangeError', /^holder/],
    [[url, { timeout: 0 }], 'RangeError', /^timeout/],
  ]) {
    assert.throws(() => connect(...given), { name, message });
    assert.throws(
      () => connect(...given),
      (error) => !inspect(error).includes('hunter2'),
    );
  }
  assert.doesNotMatch(inspect(connect(url), { showHidden: true, depth: null }), /hunter2/);
});

test('a URL object works, and an option that is undefined or null is left out', async () => {
  const other = connect(new URL('memory:'), { env: undefined, onEvent: null });
  assert(await other.tryLock('job', { lease: undefined, wait: null, signal: null }));
});

test('with no URL and requireUrl false, locks are local and there is a warning', async (t) => {
  const home = mkdtempSync(join(tmpdir(), 'tslock-test-'));
  t.after(() => rmSync(home, { recursive: true }));
  const env = { TSLOCK_URL: undefined, HOME: home, XDG_STATE_HOME: home, LOCALAPPDATA: home };
  const source =
    "import { connect } from 'tslock'; await connect(undefined, { requireUrl: false }).status('job');";
  const { stderr } = await runModule(source, { env });
  assert.match(stderr, /TslockWarning: no store is set/);
  assert(stderr.includes(home));
});
