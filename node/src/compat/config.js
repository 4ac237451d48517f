// TSLock's durations and lock configurations.

const input = require('../input.js');
const { checkOptions, readOptions } = require('../options.js');
const { ClockProvider } = require('./clock.js');
const { checked } = require('./errors.js');

/** @import * as api from 'tslock/compat' */

const MILLIS_IN = { hours: 3_600_000, minutes: 60_000, seconds: 1000, millis: 1 };

/**
 * @param {string} what
 * @param {any} value
 * @returns {number}
 */
function duration(what, value) {
  if (typeof value !== 'object') {
    const isBare = typeof value === 'string' && /^\s*\d+\s*$/.test(value);
    return input.duration(what, isBare ? Number(value) : value);
  }
  input.checkKeys(what, value, Object.keys(MILLIS_IN));
  // A Date, or another library's duration, would lose the units that are not ours.
  if (Object.keys(value).length === 0 && value.constructor?.name !== 'Object') {
    throw input.wrongType(what, 'like { minutes: 5 }', value);
  }
  let total = 0;
  for (const [unit, millis] of Object.entries(MILLIS_IN)) {
    const count = value[unit] ?? 0;
    if (typeof count !== 'number') throw input.wrongType(`${what}.${unit}`, 'a number', count);
    total += count * millis;
  }
  return input.duration(what, total);
}

/**
 * Both durations in milliseconds, once the core has accepted them.
 *
 * @param {unknown} most
 * @param {unknown} least
 */
function limits(most, least) {
  return checked(() => {
    const options = {
      lockAtMostFor: duration('lockAtMostFor', most),
      lockAtLeastFor: duration('lockAtLeastFor', least ?? 0),
    };
    checkOptions(readOptions(options));
    return options;
  });
}

/** @type {typeof api.parseDuration} */
function parseDuration(value) {
  return checked(() => duration('duration', value));
}

/**
 * @param {string | api.LockConfigurationInput} name
 * @param {api.DurationInput} [lockAtMostFor]
 * @param {api.DurationInput} [lockAtLeastFor]
 * @returns {api.LockConfiguration}
 */
function createLockConfig(name, lockAtMostFor, lockAtLeastFor) {
  return checked(() => {
    const given = name && typeof name === 'object' ? name : { name, lockAtMostFor, lockAtLeastFor };
    input.checkKeys('config', given, ['name', 'lockAtMostFor', 'lockAtLeastFor', 'createdAt']);
    input.checkName(given.name);
    const durations = limits(given.lockAtMostFor, given.lockAtLeastFor);
    return { name: given.name, ...durations, createdAt: ClockProvider.now() };
  });
}

/**
 * TSLock's own providers count a lock's time from `createdAt`, so with a config that is reused they
 * would write a lock that has already ended.
 *
 * @param {api.LockConfiguration} config
 */
function restamped(config) {
  return { ...config, createdAt: ClockProvider.now() };
}

/** @type {typeof api.lockAtMostUntil} */
function lockAtMostUntil({ createdAt, lockAtMostFor }) {
  return createdAt + lockAtMostFor;
}

/** @type {typeof api.lockAtLeastUntil} */
function lockAtLeastUntil({ createdAt, lockAtLeastFor }) {
  return createdAt + lockAtLeastFor;
}

/** @type {typeof api.unlockTime} */
function unlockTime(config) {
  return Math.max(lockAtLeastUntil(config), ClockProvider.now());
}

module.exports = {
  createLockConfig,
  limits,
  lockAtLeastUntil,
  lockAtMostUntil,
  parseDuration,
  restamped,
  unlockTime,
};
