// What the adapters do within one process: names, errors, start-up and shutdown.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { NestFactory } from '@nestjs/core';
import { Cron, Interval, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { CronTime } from 'cron';
import nodeCron from 'node-cron';
import { currentLock } from 'tslock';
import { Locked, TSLOCK_CLIENT, TslockModule } from 'tslock/nest';
import { guard } from 'tslock/node-cron';
import { latestDue } from '../src/adapters/due-times.js';
import { DAY, dueAt, fromNow, label, ZONE } from './replicas.mjs';
import { eventually, rivals, runModule, serve, sleep, unixOnly } from './support.mjs';

const { url } = await serve('memcached');
const never = () => assert.fail('the job ran');

/** A daily job whose latest due time, a minute ago, is owed. */
async function owing(client, name) {
  const due = fromNow(-60);
  const before = { due: new Date(due - DAY), nextDue: new Date(due), timezone: ZONE };
  await client.executeWithLock(name, () => {}, before);
  return { due, cron: dueAt(name, due).cron };
}

test('the latest due time is found from the next alone', () => {
  const times = [0, 5000, 6000, 7000, 90_000, 9e9, 9e9 + 1000, 2e10, 3e10].map((it) => it + 1e12);
  const next = (after) => times.find((time) => time > after);
  for (const time of times.slice(1, -1)) {
    for (const now of [time, time + 999, next(time) - 1]) assert.equal(latestDue(next, now), time);
  }
});

test('importing tslock imports no scheduler', async () => {
  const source = `
    import { createRequire } from 'node:module';
    import 'tslock';
    const files = Object.keys(createRequire(import.meta.url).cache);
    console.log(files.length > 5, files.filter((file) => /node_modules.(?!tslock-)|adapters/.test(file)));
  `;
  assert.equal((await runModule(source)).stdout, 'true []\n');
});

describe('node-cron', { concurrency: true }, () => {
  const logger = { info() {}, warn() {}, error() {}, debug() {} };
  function guarded(t, options) {
    const [client] = rivals(url);
    const cron = guard(nodeCron, client, options);
    t.after(cron.shutdown);
    return { client, cron };
  }

  test('a job that could not be guarded is refused at once, and is not left scheduled', (t) => {
    const { client, cron } = guarded(t);
    const refused = '1 2 3 4 *';
    cron.schedule('0 3 1 1 *', never);
    for (const [job, options, message] of [
      [() => {}, {}, /needs a name/],
      [never, {}, /two jobs are named "never"/],
      ['./job.js', { name: 'a' }, /background task/],
      [never, { name: 'a', distributed: true }, /distributed/],
      [never, { name: 'a', lock: { attempts: 0 } }, /attempts is 0/],
      [never, { name: 'a', lock: { schedule: '@daily' } }, /unknown key "schedule"/],
      [never, { name: 'a', lock: { catchUp: 'soon' } }, /^catchUp/],
    ]) {
      assert.throws(() => cron.schedule(refused, job, options), { message });
    }
    assert(![...nodeCron.getTasks().values()].some((task) => task.getPattern() === refused));
    assert.throws(() => guard({ schedule() {} }, client), /needs the module of node-cron 4/);
    assert.throws(() => guard(nodeCron, url), /client must be what connect\(\) returns/);
  });

  test('a destroyed job frees its name, and an exempt one takes no lock', async (t) => {
    const { cron } = guarded(t);
    cron.schedule('0 3 1 1 *', never).destroy();
    cron.schedule('0 3 1 1 *', never);
    const exempt = cron.createTask('0 3 1 1 *', () => currentLock() ?? 'free', { lock: false });
    assert.equal(await exempt.execute(), 'free');
  });

  test("a catch-up has its due time, and its failure is node-cron's to report", async (t) => {
    const { client, cron } = guarded(t);
    const { due, cron: pattern } = await owing(client, 'job');
    const job = ({ date }) => Promise.reject(new Error(label(date)));
    const task = cron.schedule(pattern, job, { timezone: ZONE, logger });
    const { execution } = await new Promise((resolve) => task.on('execution:failed', resolve));
    assert.equal(execution.error.message, label(due));
    assert.equal((await client.describe('job')).timezone, ZONE);
  });

  test('with no catch-up nothing runs, and execute() runs the job by hand', async (t) => {
    const { client, cron } = guarded(t, { catchUp: 0, attempts: 3 });
    const { cron: pattern } = await owing(client, 'job');
    let runs = 0;
    const task = cron.schedule(pattern, () => ++runs, { name: 'job', timezone: ZONE });
    await sleep(300);
    assert.deepEqual([runs, await task.execute(), await task.execute()], [0, 1, 2]);
  });

  test('a firing that a blocked event loop delayed runs for its own due time', async () => {
    const { stdout } = await runModule(`
      import nodeCron from 'node-cron';
      import { connect, currentLock } from 'tslock';
      import { guard } from 'tslock/node-cron';
      const cron = guard(nodeCron, connect());
      const task = cron.schedule(new Date(Date.now() + 4000).getSeconds() + ' * * * * *', function job() {
        console.log(currentLock().due - due);
        cron.shutdown();
      }, { missedExecutionTolerance: 0 });
      const due = task.getNextRun();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, due - Date.now() + 1500);
    `);
    assert.equal(stdout, '0\n');
  });

  test('an application that listens for SIGTERM decides when to exit', unixOnly, async () => {
    const { stdout } = await runModule(`
      import { setTimeout as sleep } from 'node:timers/promises';
      import nodeCron from 'node-cron';
      import { connect } from 'tslock';
      import { guard } from 'tslock/node-cron';
      const client = connect();
      const cron = guard(nodeCron, client);
      process.once('SIGTERM', async () => {
        await cron.shutdown();
        await sleep(100);
        console.log((await client.history('job'))[0].result);
      });
      cron.schedule('* * * * * *', async function job() {
        process.kill(process.pid, 'SIGTERM');
        await sleep(200);
      });
    `);
    assert.equal(stdout, 'succeeded\n');
  });
});

describe('nest', () => {
  /** A class with one method, `run`, under these decorators. */
  function provider(decorators, run = never) {
    class Reports {}
    const method = Reflect.decorate(decorators, Reports.prototype, 'run', { value: run });
    Object.defineProperty(Reports.prototype, 'run', method);
    return Reports;
  }

  async function boot(t, providers, { env, imports = [], schedule, errors = [] } = {}) {
    const useFactory = async () => ({ url, env: env ?? rivals(url)[2], timeout: '20s' });
    const own = [ScheduleModule.forRoot(schedule), TslockModule.forRootAsync({ useFactory })];
    const logger = { log() {}, warn() {}, error: (error) => errors.push(error) };
    const app = await NestFactory.createApplicationContext(
      { module: class App {}, imports: [...own, ...imports], providers },
      { logger, abortOnError: false },
    );
    t.after(() => app.close());
    return app;
  }

  for (const order of ['first', 'last']) {
    test(`@Locked may come ${order}, and a job is named after its class and method`, async (t) => {
      const seen = [];
      const decorators = [Locked(), Cron('* * * * * *')];
      const Reports = provider(order === 'first' ? decorators : decorators.reverse(), function () {
        seen.push([this instanceof Reports, currentLock().name]);
      });
      const app = await boot(t, [Reports]);
      await eventually(() => seen.length);
      assert.deepEqual(seen[0], [true, 'Reports.run']);
      assert.notDeepEqual(await app.get(TSLOCK_CLIENT).history('Reports.run'), []);
    });
  }

  test('what could not be guarded stops the application from starting', async (t) => {
    const yearly = (options) => provider([Cron('0 3 1 1 *'), Locked(options)]);
    for (const [providers, message] of [
      [[yearly(), yearly()], /two jobs are named "Reports.run"/],
      [[provider([Locked()])], /Reports.run is @Locked, but has no @Cron/],
      [[yearly({ atempts: 3 })], /unknown key "atempts"/],
    ]) {
      await assert.rejects(boot(t, providers), message);
    }
    await assert.rejects(new (yearly())().run(), /needs TslockModule.forRoot/);
  });

  test('a catch-up goes through other decorators, and Nest logs its failure', async (t) => {
    const [[client, , env], errors] = [rivals(url), []];
    const { due, cron } = await owing(client, 'report');
    const outer = (_, __, method) => {
      const inner = method.value;
      method.value = function () {
        return inner.call(this, 'wrapped');
      };
    };
    const decorators = [Cron(cron, { name: 'report', utcOffset: 345 }), outer, Locked()];
    const run = (word) => Promise.reject(new Error(`${word} ${currentLock().occurrence}`));
    await boot(t, [provider(decorators, run)], { env, errors });
    await eventually(() => errors.length);
    assert.equal(errors[0].message, `wrapped ${label(due)}`);
  });

  test('a job that is turned off does not catch up', async (t) => {
    for (const [options, schedule] of [[{ disabled: true }], [{}, { cronJobs: false }]]) {
      const [client, , env] = rivals(url);
      const { cron } = await owing(client, 'Reports.run');
      const Reports = provider([Cron(cron, { timeZone: ZONE, ...options }), Locked()]);
      await boot(t, [Reports], { env, schedule });
      await sleep(300);
      assert.equal((await client.history('Reports.run')).length, 1);
    }
  });

  test('a job that is given another time while it runs follows it', async (t) => {
    const seen = new Set();
    const run = () => seen.add(currentLock().occurrence);
    const app = await boot(t, [provider([Cron('0 3 1 1 *', { name: 'job' }), Locked()], run)]);
    app.get(SchedulerRegistry).getCronJob('job').setTime(new CronTime('* * * * * *'));
    await eventually(() => seen.size >= 2);
  });

  test('a job for one date runs once, however often it is called', async (t) => {
    let runs = 0;
    const Reports = provider([Cron(new Date(Date.now() + DAY)), Locked()], () => ++runs);
    const reports = (await boot(t, [Reports])).get(Reports);
    assert.deepEqual([await reports.run(), await reports.run()], [1, undefined]);
  });

  test("a running job finishes before any of the application's modules is destroyed", async (t) => {
    const steps = [];
    const Reports = provider([Interval(100), Locked()], async () => {
      steps.push('started');
      await sleep(500);
      steps.push('finished');
    });
    const database = { provide: 'db', useValue: { onModuleDestroy: () => steps.push('closed') } };
    const app = await boot(t, [Reports, database]);
    await eventually(() => steps.at(-1) === 'started');
    await app.close();
    assert.deepEqual(steps.slice(-2), ['finished', 'closed']);
  });
});
