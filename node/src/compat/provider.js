// A client in the shape of TSLock's lock provider.

const { connect } = require('../client.js');
const { LockLostError } = require('../errors.js');
const { restart } = require('../lock.js');
const { limits } = require('./config.js');
const { checked, rethrow } = require('./errors.js');
const { DelegatingSimpleLock, extensibleLockProvider } = require('./simple-lock.js');

/** @import { Client, Lock } from 'tslock' */
/** @import * as api from 'tslock/compat' */

/**
 * @param {api.LockConfiguration} config
 * @param {Lock} lock
 * @returns {api.SimpleLock}
 */
function handleFor(config, lock) {
  return new DelegatingSimpleLock(config, {
    isHeld: () => lock.isHeld,
    unlock: () => lock.unlock(),
    async extend(next) {
      const { lockAtMostFor, lockAtLeastFor } = limits(next.lockAtMostFor, next.lockAtLeastFor);
      try {
        await restart(lock, lockAtMostFor, lockAtLeastFor);
        return handleFor(next, lock);
      } catch (error) {
        if (!(error instanceof LockLostError)) throw error;
        // The caller may never unlock now, and the store may keep the lock a little longer.
        await lock[Symbol.asyncDispose]();
        return undefined;
      }
    },
  });
}

/** @implements {api.LockProvider} */
class ClientLockProvider {
  [extensibleLockProvider] = true;
  #client;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
  }

  /** @type {api.LockProvider['lock']} */
  async lock(config) {
    const options = limits(config?.lockAtMostFor, config?.lockAtLeastFor);
    const lock = await this.#client.tryLock(config.name, options).catch(rethrow);
    return lock ? handleFor(config, lock) : undefined;
  }

  /** @param {api.LockProvider} provider */
  static clientOf(provider) {
    return #client in provider ? provider.#client : undefined;
  }
}

/** @type {typeof api.createLockProvider} */
function createLockProvider(url, options) {
  return new ClientLockProvider(checked(() => connect(url, options)));
}

module.exports = { ClientLockProvider, createLockProvider };
