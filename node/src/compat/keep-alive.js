// Keeps a provider's locks until they are unlocked.

const { LockLostError } = require('../errors.js');
const { contain, warn } = require('../warnings.js');
const { limits, renewed } = require('./config.js');
const { LockException, rethrow } = require('./errors.js');
const { OneUseLock, Provider, checkProvider } = require('./provider.js');

/** @import * as api from 'tslock/compat' */
/** @typedef {{ unlock(): Promise<void>, isHeld(): boolean }} Kept */

/** Node runs a longer interval every millisecond. */
const LONGEST_INTERVAL = 2 ** 31 - 1;

/** @type {api.Scheduler} */
const TIMERS = {
  setInterval(callback, millis) {
    const timer = setInterval(callback, Math.min(millis, LONGEST_INTERVAL)).unref();
    return { clear: () => clearInterval(timer) };
  },
};

/** @implements {api.KeepAliveLockProvider} */
class KeepAliveLockProvider {
  #provider;
  #scheduler;
  #onFailure;

  /**
   * @param {api.LockProvider} provider
   * @param {api.Scheduler} [scheduler]
   * @param {api.OnKeepAliveFailure} [onFailure]
   */
  constructor(provider, scheduler, onFailure) {
    checkProvider(provider);
    this.#provider = provider;
    this.#scheduler = scheduler ?? TIMERS;
    this.#onFailure = onFailure;
  }

  /** @type {api.LockProvider['lock']} */
  async lock(config) {
    const terms = limits(config?.lockAtMostFor, config?.lockAtLeastFor);
    /** @param {unknown} error */
    const onLoss = (error) => contain('onKeepAliveFailure', () => this.#onFailure?.(config, error));
    const client = Provider.clientOf(this.#provider);
    const kept = client
      ? await keepByLease(client, config.name, terms, onLoss)
      : await keepByTimer(this.#provider, { ...config, ...terms }, this.#scheduler, onLoss);
    return kept && new OneUseLock({ ...kept, extend: refuseToExtend });
  }
}

/** @returns {Promise<never>} */
async function refuseToExtend() {
  throw new LockException('a lock that is kept alive cannot be extended by hand');
}

/**
 * @param {import('tslock').Client} client
 * @param {string} name
 * @param {{ lockAtMostFor: number, lockAtLeastFor: number }} terms
 * @param {(error: unknown) => void} onLoss
 * @returns {Promise<Kept | undefined>}
 */
async function keepByLease(client, name, { lockAtMostFor: lease, lockAtLeastFor }, onLoss) {
  const lock = await client.tryLock(name, { lease, lockAtLeastFor }).catch(rethrow);
  if (!lock) return undefined;
  whenAborted(lock.signal, onLoss);
  return {
    isHeld: () => lock.isHeld,
    async unlock() {
      await lock.unlock();
    },
  };
}

/**
 * Apart from its caller, so that the listener keeps no lock from being collected.
 *
 * @param {AbortSignal} signal
 * @param {(reason: unknown) => void} callback
 */
function whenAborted(signal, callback) {
  if (signal.aborted) callback(signal.reason);
  else signal.addEventListener('abort', () => callback(signal.reason));
}

/**
 * For a provider that the core knows nothing of.
 *
 * @param {api.LockProvider} provider
 * @param {api.LockConfiguration} config
 * @param {api.Scheduler} scheduler
 * @param {(error: unknown) => void} onLoss
 * @returns {Promise<Kept | undefined>}
 */
async function keepByTimer(provider, config, scheduler, onLoss) {
  const { name, lockAtMostFor, lockAtLeastFor } = config;
  const started = performance.now();
  let lock = await provider.lock(renewed(config));
  if (!lock) return undefined;
  let deadline = started + lockAtMostFor;
  /** @type {Promise<void> | undefined} */
  let renewal;

  async function renew() {
    const sent = performance.now();
    const restOfMinimum = Math.max(0, Math.ceil(started + lockAtLeastFor - sent));
    let cause;
    try {
      lock = await lock?.extend(lockAtMostFor, restOfMinimum);
      deadline = sent + lockAtMostFor;
      if (lock) return;
    } catch (error) {
      if (performance.now() < deadline) {
        return warn(`renewing lock ${JSON.stringify(name)} failed; retrying`, error);
      }
      cause = error;
    }
    timer.clear();
    const loss = new LockLostError(`lock ${JSON.stringify(name)} was lost`, { cause });
    warn(loss.message, cause);
    onLoss(loss);
  }

  // A third, so that a renewal that fails has a second chance.
  const timer = scheduler.setInterval(() => {
    renewal ??= renew().finally(() => {
      renewal = undefined;
    });
    return renewal;
  }, lockAtMostFor / 3);

  return {
    isHeld: () => lock !== undefined && performance.now() < deadline,
    async unlock() {
      timer.clear();
      await renewal;
      await lock?.unlock();
    },
  };
}

module.exports = { KeepAliveLockProvider };
