// Every worker of a cluster schedules the job with node-cron, and one of them runs it each time.
//
//   TSLOCK_URL=memcached://localhost:11211 node cluster.mjs

import cluster from 'node:cluster';
import cron from 'node-cron';
import { connect } from 'tslock';

/** @param {string} text */
function say(text) {
  console.log(new Date().toLocaleTimeString('en-GB'), text);
}

if (cluster.isPrimary) {
  cluster.fork();
  cluster.fork();
} else {
  const locks = connect();
  const schedule = '*/5 * * * * *';
  cron.schedule(schedule, async () => {
    const outcome = await locks.executeWithLock('report', () => say('ran the report'), {
      schedule,
      // If the run fails or its worker dies, a worker that is waiting tries again.
      attempts: 2,
      wait: '4s',
      lease: '2s',
    });
    if (!outcome.executed) say(`skipped: ${outcome.reason} on ${outcome.holder}`);
  });
}
