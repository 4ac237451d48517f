// Each adapter on three replicas, across restarts and changes of the clocks. `make soak` runs it.

import assert from 'node:assert/strict';
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { dueAt, fromNow, label, Replicas } from './replicas.mjs';
import { eventually, exec, serve, sleep } from './support.mjs';

const { url } = await serve('redis');
const faketime = await exec('faketime', ['-m', '-f', '+0', 'printenv', 'LD_PRELOAD']).catch(() =>
  assert.fail('faketime is missing: apt-get install faketime'),
);

/** Boots three replicas just before each time, and stops them after it. Gives them, and `check`'s states. */
async function visit(t, adapter, jobs, times) {
  const folder = mkdtempSync(join(tmpdir(), 'tslock-test-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const [clock, draft] = [join(folder, 'clock'), join(folder, 'draft')];
  writeFileSync(clock, '+0');
  const replicas = new Replicas(t, adapter, url, {
    LD_PRELOAD: faketime.stdout.trim(),
    FAKETIME_TIMESTAMP_FILE: clock,
    FAKETIME_NO_CACHE: '1',
    FAKETIME_DONT_FAKE_MONOTONIC: '1',
    FAKETIME_FORCE_MONOTONIC_FIX: '0',
  });
  const states = new Set();
  for (const time of times) {
    await replicas.load();
    const ahead = Math.round((Date.parse(time) - Date.now()) / 1000) - 8;
    writeFileSync(draft, ahead < 0 ? `${ahead}` : `+${ahead}`);
    renameSync(draft, clock);
    await Promise.all([replicas.start(jobs), sleep(13_000)]);
    for (const state of Object.values(await replicas.states())) states.add(state);
    await replicas.stopAll();
  }
  assert.deepEqual([...states], ['ok']);
  return replicas;
}

const timezone = 'Europe/Paris';
/** Both are 02:00 there. */
const TWICE = ['2027-10-31T00:00:00Z', '2027-10-31T01:00:00Z'];
const LATER = '2027-10-31T01:10:00Z';
const nightly = { name: 'nightly', cron: '0 2 * * *', timezone };
const hourly = { name: 'hourly', cron: '0 * * * *', timezone };

describe('the adapters', { concurrency: 2 }, () => {
  for (const adapter of ['node-cron', 'nest']) {
    test(`${adapter}: a time that comes twice in autumn runs once`, async (t) => {
      const [before, after] = ['2027-10-30T00:00:00Z', '2027-11-01T01:00:00Z'];
      const replicas = await visit(t, adapter, [nightly], [before, ...TWICE, LATER, after]);
      // `cron` takes the first of the two, and node-cron the second.
      const chosen = TWICE[adapter === 'nest' ? 0 : 1];
      assert.deepEqual(replicas.occurrences('nightly'), [before, chosen, after]);
    });

    test(`${adapter}: a time that spring leaves out is not overdue`, async (t) => {
      const due = ['2027-03-27T01:00:00Z', '2027-03-28T01:00:00Z', '2027-03-29T00:00:00Z'];
      const replicas = await visit(t, adapter, [nightly], [...due, '2027-03-28T01:10:00Z'].sort());
      // `cron` fires at the end of the gap, and node-cron not at all.
      assert.deepEqual(
        replicas.occurrences('nightly'),
        adapter === 'nest' ? due : [due[0], due[2]],
      );
    });

    test(`${adapter}: an hourly job repeats nothing in the hour that comes twice`, async (t) => {
      const [before, after] = ['2027-10-30T23:00:00Z', '2027-10-31T02:00:00Z'];
      const replicas = await visit(t, adapter, [hourly], [before, ...TWICE, LATER, after]);
      const chosen = adapter === 'nest' ? TWICE : [TWICE[1]];
      assert.deepEqual(replicas.occurrences('hourly'), [before, ...chosen, after]);
    });

    test(`${adapter}: weekday numbers and both day fields mean what the scheduler says`, async (t) => {
      const job = { name: 'days', cron: '0 9 13 * 5', timezone: 'UTC' };
      const days = ['08-13', '08-20'].map((day) => `2027-${day}T09:00:00Z`);
      const replicas = await visit(t, adapter, [job], [...days, '2027-08-20T09:10:00Z']);
      // Both are Fridays. node-cron needs both fields to match, and `cron` either.
      assert.deepEqual(replicas.occurrences('days'), adapter === 'nest' ? days : [days[0]]);
    });

    test(`${adapter}: a due time for which all replicas were stopped runs once`, async (t) => {
      const times = ['2027-06-01T00:00:00Z', '2027-06-02T00:20:00Z', '2027-06-02T00:30:00Z'];
      const replicas = await visit(t, adapter, [nightly], times);
      assert.deepEqual(replicas.occurrences('nightly'), [times[0], '2027-06-02T00:00:00Z']);
    });

    test(`${adapter}: a run finishes while the replicas are replaced one by one`, async (t) => {
      const replicas = new Replicas(t, adapter, url);
      const old = await replicas.load();
      const due = fromNow(10);
      const jobs = [dueAt('report', due, { lingers: true })];
      await replicas.start(jobs);
      await eventually(() => replicas.runs('report').length);
      const stops = [];
      for (const replica of old) {
        stops.push(replicas.stop(replica));
        await replicas.start(jobs, await replicas.load(1));
      }
      replicas.runs('report')[0].replica.send('finish');
      await Promise.all(stops);
      assert.deepEqual(replicas.occurrences('report'), [label(due)]);
      assert.deepEqual(await replicas.states(), { report: 'ok' });
    });

    test(`${adapter}: with attempts alone, another replica takes over from a killed one`, async (t) => {
      const replicas = new Replicas(t, adapter, url);
      await replicas.load();
      await replicas.start([
        dueAt('report', fromNow(10), { lingers: true, lock: { attempts: 3 } }),
      ]);
      await eventually(() => replicas.runs('report').length);
      await replicas.stop(replicas.runs('report')[0].replica, 'SIGKILL');
      await eventually(async () => (await replicas.states()).report === 'ok', 90_000);
      assert.deepEqual(
        replicas.runs('report').map((run) => run.attempt),
        [1, 2],
      );
    });
  }
});
