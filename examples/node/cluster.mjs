// Every worker of a cluster schedules the job with node-cron, and one of them runs each tick.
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
  cron.schedule('*/5 * * * * *', async () => {
    const outcome = await locks.executeWithLock('report', () => say('ran the report'), {
      tick: '5s',
    });
    if (!outcome.executed) say(`skipped: ${outcome.holder} has this tick`);
  });
}
