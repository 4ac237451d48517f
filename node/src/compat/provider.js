// A client in the shape of TSLock's lock provider.

const { connect } = require('../client.js');
const { LockLostError } = require('../errors.js');
const { restart } = require('../lock.js');
const { limits } = require('./config.js');
const { LockException, checked, rethrow } = require('./errors.js');

/** @import { Client, Lock } from 'tslock' */
/** @import * as api from 'tslock/compat' */

/**
 * A handle that serves for one `unlock` or `extend`. One that fails does not count.
 *
 * @implements {api.SimpleLock}
 */
class OneUseLock {
  #actions;
  #used = false;

  /** @param {api.SimpleLock & { isHeld?(): boolean }} actions */
  constructor(actions) {
    this.#actions = actions;
  }

  unlock() {
    return this.#use(() => this.#actions.unlock());
  }

  /** @type {api.SimpleLock['extend']} */
  extend(most, least) {
    return this.#use(() => this.#actions.extend(most, least));
  }

  /**
   * Another provider's lock can't tell.
   *
   * @param {api.SimpleLock} lock
   */
  static isKnownLost(lock) {
    return #actions in lock && lock.#actions.isHeld?.() === false;
  }

  /**
   * @template T
   * @param {() => Promise<T>} action
   */
  async #use(action) {
    if (this.#used) throw new LockException('this handle was already unlocked or extended');
    this.#used = true;
    try {
      return await action();
    } catch (error) {
      this.#used = false;
      throw error;
    }
  }
}

/**
 * @param {Lock} lock
 * @returns {api.SimpleLock}
 */
function handleFor(lock) {
  return new OneUseLock({
    isHeld: () => lock.isHeld,
    async unlock() {
      await lock.unlock();
    },
    async extend(most, least) {
      const { lockAtMostFor, lockAtLeastFor } = limits(most, least);
      try {
        await restart(lock, lockAtMostFor, lockAtLeastFor);
        return handleFor(lock);
      } catch (error) {
        if (!(error instanceof LockLostError)) throw error;
        // The caller is left with no handle, and the store may keep the lock a little longer.
        await lock[Symbol.asyncDispose]();
        return undefined;
      }
    },
  });
}

/** @implements {api.LockProvider} */
class Provider {
  #client;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
  }

  /** @type {api.LockProvider['lock']} */
  async lock(config) {
    const options = limits(config?.lockAtMostFor, config?.lockAtLeastFor);
    const lock = await this.#client.tryLock(config.name, options).catch(rethrow);
    return lock ? handleFor(lock) : undefined;
  }

  /** @param {api.LockProvider} provider */
  static clientOf(provider) {
    return #client in provider ? provider.#client : undefined;
  }
}

/** @type {typeof api.createLockProvider} */
function createLockProvider(url, options) {
  return new Provider(checked(() => connect(url, options)));
}

/** @param {api.LockProvider} provider */
function checkProvider(provider) {
  if (typeof provider?.lock !== 'function') {
    throw new LockException('provider must be an object with a lock(config) method');
  }
}

module.exports = { OneUseLock, Provider, checkProvider, createLockProvider };
