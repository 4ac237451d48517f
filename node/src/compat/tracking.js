// A provider that remembers which locks its process holds, and a report made from that.

const { ClockProvider } = require('./clock.js');
const { LockException, checkProvider } = require('./errors.js');
const { NO_OP_LISTENER } = require('./executor.js');
const { extensibleLockProvider } = require('./simple-lock.js');

/** @import * as api from 'tslock/compat' */

/** @implements {api.TrackingLockProviderWrapper} */
class TrackingLockProviderWrapper {
  #provider;
  /** @type {Set<api.SimpleLock>} */
  #handles = new Set();
  /** @type {Set<api.ActiveLockRecord>} */
  #records = new Set();

  /** @param {api.LockProvider} provider */
  constructor(provider) {
    checkProvider(provider);
    this.#provider = provider;
  }

  get [extensibleLockProvider]() {
    return Reflect.get(this.#provider, extensibleLockProvider);
  }

  /** @type {api.LockProvider['lock']} */
  async lock(config) {
    const inner = await this.#provider.lock(config);
    const { at, ...terms } = eventFor(config);
    return inner && this.#track(inner, { ...terms, acquiredAt: at, updatedAt: at });
  }

  getActiveLocks() {
    return this.#handles;
  }

  getActiveLockRecords() {
    return [...this.#records];
  }

  /**
   * @param {api.SimpleLock} inner
   * @param {api.ActiveLockRecord} record
   */
  #track(inner, record) {
    let isUnlocked = false;
    const untrack = () => {
      this.#handles.delete(handle);
      this.#records.delete(record);
    };
    /** @type {api.SimpleLock} */
    const handle = {
      async unlock() {
        if (isUnlocked) return;
        isUnlocked = true;
        untrack();
        await inner.unlock();
      },
      extend: async (lockAtMostFor, lockAtLeastFor) => {
        const next = await inner.extend(lockAtMostFor, lockAtLeastFor);
        if (!next) return undefined;
        untrack();
        const updatedAt = ClockProvider.now();
        return this.#track(next, { ...record, lockAtMostFor, lockAtLeastFor, updatedAt });
      },
    };
    this.#handles.add(handle);
    this.#records.add(Object.freeze(record));
    return handle;
  }
}

/**
 * @param {api.LockConfiguration} config
 * @returns {api.LockHealthEvent}
 */
function eventFor({ name, lockAtMostFor, lockAtLeastFor }) {
  return Object.freeze({ name, at: ClockProvider.now(), lockAtMostFor, lockAtLeastFor });
}

/** @type {typeof api.createLockHealthMonitor} */
function createLockHealthMonitor({ tracking, maxKeepAliveFailures = 16 }) {
  if (!(maxKeepAliveFailures >= 1)) {
    throw new LockException(
      `maxKeepAliveFailures is ${maxKeepAliveFailures}, but must be 1 or more`,
    );
  }
  /** @type {api.LockHealthEvent | undefined} */
  let lastAcquired;
  /** @type {api.LockHealthEvent | undefined} */
  let lastSkipped;
  /** @type {api.KeepAliveFailureRecord[]} */
  let failures = [];

  function snapshot() {
    const takenAt = ClockProvider.now();
    const active = tracking
      .getActiveLockRecords()
      .toSorted((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
    const overdue = active.filter((lock) => lock.updatedAt + lock.lockAtMostFor < takenAt);
    return Object.freeze({
      takenAt,
      activeLocks: Object.freeze(active),
      overdueLocks: Object.freeze(overdue),
      lastAcquired,
      lastSkipped,
      recentKeepAliveFailures: Object.freeze(failures),
    });
  }

  return {
    ...NO_OP_LISTENER,
    onLockAcquired(config) {
      lastAcquired = eventFor(config);
    },
    onLockNotAcquired(config) {
      lastSkipped = eventFor(config);
    },
    onKeepAliveFailure(config, error) {
      const errorType = (error instanceof Error && error.name) || 'Error';
      const failure = Object.freeze({ ...eventFor(config), errorType });
      failures = [...failures, failure].slice(-maxKeepAliveFailures);
    },
    snapshot,
    formatSnapshot: (given = snapshot()) =>
      Object.entries(given)
        .map(([key, value]) => `${key}: ${format(value)}`)
        .join('\n'),
  };
}

/**
 * @param {unknown} value A field of a snapshot.
 * @returns {string}
 */
function format(value) {
  if (Array.isArray(value)) return [value.length, ...value.map(format)].join('\n  - ');
  if (typeof value !== 'object') return String(value ?? 'none');
  const { name, ...fields } = /** @type {{ name: string }} */ (value);
  return [name, ...Object.entries(fields).map((field) => field.join('='))].join(' ');
}

module.exports = { TrackingLockProviderWrapper, createLockHealthMonitor };
