// What `@Cron` or `@Interval` says about a method, and which occurrence a firing is for.

const { createRequire } = require('node:module');
const { setTimeout: sleep } = require('node:timers/promises');
const { SchedulerRegistry } = require('@nestjs/schedule');
const { latestDue } = require('./due-times.js');

/** @import { ModuleRef } from '@nestjs/core' */

/**
 * @typedef {object} Trigger
 * @property {string | undefined} name The one that the user gave.
 * @property {() => import('tslock').TaskOptions} occurrence That of a firing at this moment.
 * @property {() => Promise<boolean>} willFire False if it is turned off, or fires only once.
 */

/** A timer may end this much before the wall clock has reached its time. */
const EARLINESS = 100;

/** @type {typeof import('cron')} The copy that Nest itself runs on. */
const { CronTime } = createRequire(require.resolve('@nestjs/schedule'))('cron');
if (typeof CronTime.validateCronExpression !== 'function') {
  throw new Error('tslock/nest needs @nestjs/schedule 6 or later');
}

/**
 * @param {Function} method
 * @param {ModuleRef} moduleRef
 * @returns {Trigger | undefined}
 */
function findTrigger(method, moduleRef) {
  const name = Reflect.getMetadata('SCHEDULER_NAME', method) || undefined;
  const cron = Reflect.getMetadata('SCHEDULE_CRON_OPTIONS', method);
  const interval = Reflect.getMetadata('SCHEDULE_INTERVAL_OPTIONS', method);
  if (!cron && !interval) return undefined;
  const enabled = moduleRef.get('SCHEDULE_MODULE_OPTIONS', { strict: false });
  const registry = moduleRef.get(SchedulerRegistry, { strict: false });
  if (!cron) {
    return {
      name,
      occurrence: () => ({ schedule: `@every ${Math.round(interval.timeout)}ms`, timezone: 'UTC' }),
      willFire: async () => enabled.intervals && (!name || registry.doesExist('interval', name)),
    };
  }
  const declared = new CronTime(cron.cronTime, cron.timeZone, cron.utcOffset);
  // The application can stop a job that has a name, or give it another time.
  const live = () => (registry.doesExist('cron', name) ? registry.getCronJob(name) : undefined);
  return {
    name,
    occurrence: () => occurrenceOf(live()?.cronTime ?? declared),
    async willFire() {
      if (cron.initialDelay) await sleep(cron.initialDelay, undefined, { ref: false });
      return !declared.realDate && enabled.cronJobs && (name ? live()?.isActive : !cron.disabled);
    },
  };
}

/**
 * `cron` doesn't tell a job what it fired for, so this asks it for the latest due time.
 *
 * @param {import('cron').CronTime} time
 */
function occurrenceOf(time) {
  if (typeof time.source !== 'string') return { once: time.source.toJSDate().toISOString() };
  const zone = time.timeZone ?? time.sendAt().zoneName ?? undefined;
  /** @param {number} after */
  const next = (after) => time.getNextDateFrom(new Date(after), zone).toMillis();
  const due = latestDue(next, Date.now() + EARLINESS);
  return { due: new Date(due), nextDue: new Date(next(due)), timezone: time.timeZone };
}

module.exports = { findTrigger };
