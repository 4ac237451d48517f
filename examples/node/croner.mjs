// Start any number of these, and each report is built by one of them.
//
//   TSLOCK_URL=redis://localhost node croner.mjs

import { Cron } from 'croner';
import { connect, currentLock } from 'tslock';

const client = connect();
const timezone = 'Europe/Paris';
const build = () => console.log(`built ${currentLock()?.due?.toISOString()}`);

/** @param {Cron} job */
function report(job) {
  // croner leaves out the second that it is asked from.
  const [due] = job.previousRuns(1, new Date(Date.now() + 1000));
  return client.locked('report', build, { due, nextDue: job.nextRun(due) ?? undefined, timezone });
}

/** @param {unknown} error */
const onError = (error) => console.error(error);
const job = new Cron('*/5 * * * * *', { timezone, catch: onError }, (self) => report(self)());
report(job).catchUp('1h').catch(onError);

process.once('SIGTERM', () => {
  job.stop();
  client.close({ drain: '20s' });
});
