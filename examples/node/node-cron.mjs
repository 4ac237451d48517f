// Start any number of these, and each report is built by one of them.
//
//   TSLOCK_URL=redis://localhost node node-cron.mjs

import nodeCron from 'node-cron';
import { connect } from 'tslock';
import { guard } from 'tslock/node-cron';

const cron = guard(nodeCron, connect());

cron.schedule('*/5 * * * * *', ({ date }) => console.log(`built ${date.toISOString()}`), {
  name: 'report',
});
