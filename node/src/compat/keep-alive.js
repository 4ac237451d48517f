// Keeps a provider's locks until they are unlocked.

const { contain } = require('../warnings.js');
const { DefaultScheduler, startStopwatch } = require('./clock.js');
const { limits, restamped } = require('./config.js');
const { LockException, checkProvider, rethrow } = require('./errors.js');
const { ForeignLease } = require('./foreign-lease.js');
const { ClientLockProvider } = require('./provider.js');
const { DelegatingSimpleLock, extensibleLockProvider } = require('./simple-lock.js');

/** @import * as api from 'tslock/compat' */

/** The shortest lease that TSLock takes. A shorter one works here. */
const MIN_LOCK_AT_MOST_FOR = 30_000;

/** @implements {api.KeepAliveLockProvider} */
class KeepAliveLockProvider {
  static MIN_LOCK_AT_MOST_FOR = MIN_LOCK_AT_MOST_FOR;
  [extensibleLockProvider] = true;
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
    if (Reflect.get(provider, extensibleLockProvider) === false) {
      throw new LockException(
        "this provider's locks cannot be extended, so they cannot be kept alive; " +
          'for memcached, use createMemcachedLockProvider',
      );
    }
    this.#provider = provider;
    this.#scheduler = scheduler ?? new DefaultScheduler();
    this.#onFailure = onFailure;
  }

  /** @type {api.LockProvider['lock']} */
  async lock(config) {
    const checked = { ...config, ...limits(config?.lockAtMostFor, config?.lockAtLeastFor) };
    /** @param {Error} cause */
    const onLoss = (cause) => {
      const error = new LockException(cause.message, { cause });
      contain('onKeepAliveFailure', () => this.#onFailure?.(config, error));
    };
    const client = ClientLockProvider.clientOf(this.#provider);
    const lease = await (client ? ownLease(client, checked, onLoss) : this.#wrap(checked, onLoss));
    return lease && new DelegatingSimpleLock(config, lease);
  }

  /**
   * @param {api.LockConfiguration} config
   * @param {(error: Error) => void} onLoss
   */
  async #wrap(config, onLoss) {
    const now = startStopwatch();
    const handle = await this.#provider.lock(restamped(config));
    return handle && new ForeignLease(handle, config, { now, scheduler: this.#scheduler, onLoss });
  }
}

/**
 * A lease that the core renews on its own threads.
 *
 * @param {import('tslock').Client} client
 * @param {api.LockConfiguration} config
 * @param {(error: Error) => void} onLoss
 */
async function ownLease(client, { name, lockAtMostFor: lease, lockAtLeastFor }, onLoss) {
  const lock = await client.tryLock(name, { lease, lockAtLeastFor }).catch(rethrow);
  if (!lock) return undefined;
  whenAborted(lock.signal, onLoss);
  return { isHeld: () => lock.isHeld, unlock: () => lock.unlock() };
}

/**
 * Apart from its caller, so that the listener keeps no lock from being collected.
 *
 * @param {AbortSignal} signal
 * @param {(reason: Error) => void} callback
 */
function whenAborted(signal, callback) {
  if (signal.aborted) callback(signal.reason);
  else signal.addEventListener('abort', () => callback(signal.reason));
}

module.exports = { KeepAliveLockProvider, MIN_LOCK_AT_MOST_FOR };
