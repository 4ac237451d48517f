// BullMQ delivers a job again if its worker stalls. With tslock, a second delivery neither overlaps
// the first nor repeats a report that is done.
//
//   TSLOCK_URL=redis://localhost REDIS_PORT=6379 node bullmq.mjs

import { defaultRepeatStrategy, Queue, Worker } from 'bullmq';
import { connect, currentLock } from 'tslock';

const client = connect();
const connection = { host: '127.0.0.1', port: Number(process.env.REDIS_PORT ?? 6379) };
const build = () => console.log(`built ${currentLock()?.due?.toISOString()}`);

/** @param {import('bullmq').Job} job */
async function report({ repeatJobKey = '', opts: { prevMillis = 0 } }) {
  const { pattern, tz } = (await queue.getJobScheduler(repeatJobKey)) ?? {};
  await client.locked('report', build, {
    due: new Date(prevMillis),
    nextDue: new Date(defaultRepeatStrategy(prevMillis, { pattern, tz }) ?? Number.NaN),
    timezone: tz,
    attempts: 1000, // BullMQ decides how often to retry.
  })();
}

const queue = new Queue('reports', { connection });
await queue.upsertJobScheduler('report', { pattern: '*/5 * * * * *', tz: 'Europe/Paris' });
const worker = new Worker('reports', report, { connection });

worker.on('failed', (_, error) => console.error(error));
process.once('SIGTERM', () => worker.close().then(() => queue.close()));
