// One replica of an application under an adapter. `replicas.mjs` starts it and sends it its jobs.

import { once } from 'node:events';
import { connect, currentLock } from 'tslock';

const report = (kind, more) => new Promise((sent) => process.send({ kind, ...more }, sent));
const told = (word) =>
  new Promise((resolve) => process.on('message', (said) => said === word && resolve()));

/** A job that `lingers` runs until the test says so. */
async function work({ lingers }) {
  const { name, occurrence, attempt } = currentLock();
  const mayEnd = lingers && attempt === 1 && told('finish');
  await report('start', { name, occurrence, attempt });
  await mayEnd;
}

const ADAPTERS = {
  async 'node-cron'() {
    const [nodeCron, { guard }] = [await import('node-cron'), await import('tslock/node-cron')];
    return (jobs) => {
      const cron = guard(nodeCron, connect());
      for (const job of jobs) {
        const { name, timezone, lock, jitter: maxRandomDelay } = job;
        const options = { name, timezone, lock, maxRandomDelay };
        cron.schedule(job.cron, () => work(job), options);
      }
    };
  },
  async nest() {
    const { NestFactory } = await import('@nestjs/core');
    const { Cron, Interval, ScheduleModule } = await import('@nestjs/schedule');
    const { Locked, TslockModule } = await import('tslock/nest');
    return async (jobs) => {
      class Jobs {}
      for (const job of jobs) {
        const { name, cron, every, timezone: timeZone, lock } = job;
        const trigger = every ? Interval(every) : Cron(cron, { timeZone });
        const method = { value: () => work(job) };
        Reflect.decorate([trigger, Locked({ name, ...lock })], Jobs.prototype, name, method);
        Object.defineProperty(Jobs.prototype, name, method);
      }
      const imports = [ScheduleModule.forRoot(), TslockModule.forRoot()];
      const app = { module: class App {}, imports, providers: [Jobs] };
      await NestFactory.createApplicationContext(app, { logger: ['error'] });
    };
  },
};

const start = await ADAPTERS[process.argv[2]]();
process.on('disconnect', () => process.exit(1));
process.on('message', async (said) => {
  if (said === 'check') await report('health', { jobs: await connect().check() });
});
const given = once(process, 'message');
await report('loaded');
await start((await given)[0]);
await report('ready');
