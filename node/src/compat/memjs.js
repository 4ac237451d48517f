// TSLock's provider over a memjs client that the program made. Programs spy on that client, or pass
// a fake one, so the commands go through it and the core takes no part.

const { ClockProvider } = require('./clock.js');
const { createLockConfig, lockAtLeastUntil } = require('./config.js');
const { LockException } = require('./errors.js');
const { DelegatingSimpleLock, extensibleLockProvider } = require('./simple-lock.js');
const { Utils } = require('./utils.js');

/** @import * as api from 'tslock/compat' */

/** memcached reads a larger expiry as a date in 1970, and drops the item at once. */
const LONGEST_TTL_SECONDS = 30 * 24 * 60 * 60;
/** memcached's clock ticks in whole seconds and sometimes skips one. */
const CLOCK_SLACK_SECONDS = 2;
const NO_FAILOVER =
  'failover is refused: the next server knows nothing of a lock that is held on the failed one, ' +
  'so it would let in a second holder';

/** @implements {api.MemcachedLockProvider} */
class MemcachedLockProvider {
  [extensibleLockProvider] = false;
  #client;
  #env;

  /**
   * @param {api.MemjsClient} client
   * @param {Partial<api.MemcachedLockProviderOptions>} [options]
   */
  constructor(client, options) {
    if (typeof client?.add !== 'function') {
      throw new LockException(
        "client must be a memjs client, as from Client.create('cache:11211')",
      );
    }
    if (Reflect.get(client, 'options')?.failover) {
      throw new LockException(`the client's ${NO_FAILOVER}`);
    }
    this.#client = client;
    this.#env = options?.env ?? 'default';
  }

  /** @type {api.LockProvider['lock']} */
  async lock(given) {
    const config = createLockConfig(given?.name, given?.lockAtMostFor, given?.lockAtLeastFor);
    const expires = Utils.toTtlSeconds(config.lockAtMostFor);
    if (expires > LONGEST_TTL_SECONDS) {
      throw new LockException(
        'a lockAtMostFor of 30 days or more needs createMemcachedLockProvider',
      );
    }
    const key = `shedlock:${this.#env}:${config.name}`;
    const value = `ADDED:${Utils.toIsoString(config.createdAt)}@${Utils.getHostname()}`;
    const certainUntil = performance.now() + (expires - CLOCK_SLACK_SECONDS) * 1000;
    if (!(await this.#client.add(key, value, { expires }))) return undefined;

    return new DelegatingSimpleLock(config, {
      unlock: async () => {
        const isOurs = performance.now() < certainUntil || (await this.#has(key, value));
        if (!isOurs || !(await this.#release(key, value, config))) {
          const name = JSON.stringify(config.name);
          throw new LockException(`Can not unlock ${name}: it ran out or changed hands`);
        }
      },
    });
  }

  /**
   * @param {string} key
   * @param {string} value
   */
  async #has(key, value) {
    // A fake written for TSLock has no `get`.
    return !this.#client.get || String((await this.#client.get(key)).value) === value;
  }

  /**
   * @param {string} key
   * @param {string} value
   * @param {api.LockConfiguration} config
   */
  #release(key, value, config) {
    const restOfMinimum = lockAtLeastUntil(config) - ClockProvider.now();
    return restOfMinimum > 0
      ? this.#client.replace(key, value, { expires: Utils.toTtlSeconds(restOfMinimum) })
      : this.#client.delete(key);
  }
}

module.exports = { MemcachedLockProvider, NO_FAILOVER };
