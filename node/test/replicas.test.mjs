// Each adapter on three replicas. replicas.soak.mjs has the cases that take minutes.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { dueAt, fromNow, label, Replicas } from './replicas.mjs';
import { eventually, serve, sleep, unixOnly } from './support.mjs';

const { url } = await serve('redis');

for (const adapter of ['node-cron', 'nest']) {
  describe(adapter, () => {
    test('each due time runs once, one that was missed is made up, and a new job waits', async (t) => {
      const replicas = new Replicas(t, adapter, url);
      await replicas.load();
      const [soon, missed, longAgo] = [fromNow(3), fromNow(-600), fromNow(-7200)];
      await replicas.ranBefore('soon', soon);
      await replicas.ranBefore('missed', missed);
      await replicas.ranBefore('long ago', longAgo);
      await replicas.start([
        { name: 'often', cron: '*/2 * * * * *', jitter: 900 },
        adapter === 'nest'
          ? { name: 'every', every: 1500 }
          : { name: 'every', cron: '* * * * * *' },
        dueAt('soon', soon, { onlyThatDay: true, jitter: 900 }),
        dueAt('missed', missed),
        dueAt('long ago', longAgo),
        dueAt('new', missed),
      ]);
      const least = { often: 3, every: 3, soon: 1, missed: 1 };
      await eventually(() =>
        Object.entries(least).every(([name, n]) => replicas.runs(name).length >= n),
      );
      await replicas.stopAll();

      for (const [name, gap] of [
        ['often', 2000],
        ['every', adapter === 'nest' ? 1500 : 1000],
      ]) {
        const times = replicas.occurrences(name).map(Date.parse);
        assert.deepEqual(times, [...new Set(times)]);
        assert.deepEqual(
          times.filter((time) => time % gap !== 0),
          [],
        );
      }
      assert.deepEqual(replicas.occurrences('soon'), [label(soon)]);
      assert.deepEqual(replicas.occurrences('missed'), [label(missed)]);
      assert.deepEqual([...replicas.runs('new'), ...replicas.runs('long ago')], []);
      const jobs = await replicas.client.check(['long ago', 'missed', 'often', 'soon']);
      const states = Object.fromEntries(jobs.map((job) => [job.name, job.state]));
      assert.deepEqual(states, { 'long ago': 'overdue', missed: 'ok', often: 'ok', soon: 'ok' });
    });

    test(
      'SIGTERM ends a wait and lets a run finish, and a killed run is taken over',
      unixOnly,
      async (t) => {
        const replicas = new Replicas(t, adapter, url);
        await replicas.load();
        const due = fromNow(-60);
        const job = (name, lock) => dueAt(name, due, { lingers: true, lock });
        const jobs = [job('killed', { attempts: 2, lease: '5s' }), job('drained', { attempts: 2 })];
        for (const { name } of jobs) await replicas.ranBefore(name, due);
        const [first, second, third] = replicas.live;
        await replicas.start([jobs[0]], [first]);
        await eventually(() => replicas.runs('killed').length);
        await replicas.start(jobs, [second, third]);
        await eventually(() => replicas.runs('drained').length);

        await replicas.stop(first, 'SIGKILL');
        await eventually(() => replicas.runs('killed').some((run) => run.attempt === 2));

        const [{ replica: holder }] = replicas.runs('drained');
        assert.equal(await replicas.stop(holder === second ? third : second), 'SIGTERM');
        const ended = replicas.stop(holder);
        assert.equal(await Promise.race([ended, sleep(500, 'draining')]), 'draining');
        holder.send('finish');
        assert.equal(await ended, 'SIGTERM');

        const results = async (name) =>
          (await replicas.client.history(name)).map((it) => it.result);
        assert.deepEqual(await results('drained'), ['succeeded', 'succeeded']);
        assert.deepEqual(await results('killed'), ['succeeded', 'crashed', 'succeeded']);
        assert.doesNotMatch(replicas.stderr, /abort|closed/i);
      },
    );
  });
}
