// TSLock's lock handles, each of which serves for one `unlock` or `extend`.

const { ClockProvider } = require('./clock.js');
const { LockException } = require('./errors.js');

/** @import * as api from 'tslock/compat' */

/** Whether a provider's locks can be extended. Those written for an older TSLock don't say. */
const extensibleLockProvider = Symbol('extensibleLockProvider');

/** A call that fails, or an `extend` that gives no new handle, leaves the handle usable. */
class AbstractSimpleLock {
  valid = true;
  #isBusy = false;

  /** @param {api.LockConfiguration} config */
  constructor(config) {
    this.config = config;
  }

  unlock() {
    return this.#alone(async () => {
      await this.doUnlock();
      this.valid = false;
    });
  }

  /** @type {api.SimpleLock['extend']} */
  extend(lockAtMostFor, lockAtLeastFor) {
    return this.#alone(async () => {
      const [{ name }, createdAt] = [this.config, ClockProvider.now()];
      const next = await this.doExtend({ name, lockAtMostFor, lockAtLeastFor, createdAt });
      if (next) this.valid = false;
      return next;
    });
  }

  /** @returns {Promise<void>} */
  async doUnlock() {
    throw new LockException(`${this.constructor.name} must define doUnlock()`);
  }

  /**
   * @param {api.LockConfiguration} _config
   * @returns {Promise<api.SimpleLock | undefined>}
   */
  async doExtend(_config) {
    throw new LockException("this provider's locks cannot be extended");
  }

  checkValidity() {
    if (!this.valid) throw new LockException('this handle was already unlocked or extended');
  }

  /**
   * @template T
   * @param {() => Promise<T>} action
   */
  async #alone(action) {
    this.checkValidity();
    if (this.#isBusy) throw new LockException('this handle is being unlocked or extended');
    this.#isBusy = true;
    try {
      return await action();
    } finally {
      this.#isBusy = false;
    }
  }
}

class DelegatingSimpleLock extends AbstractSimpleLock {
  #delegate;

  /**
   * @param {api.LockConfiguration} config
   * @param {api.SimpleLockDelegate & { isHeld?(): boolean }} delegate
   */
  constructor(config, delegate) {
    super(config);
    this.#delegate = delegate;
  }

  /** @override */
  async doUnlock() {
    await this.#delegate.unlock(this.config);
  }

  /**
   * @override
   * @param {api.LockConfiguration} config
   */
  doExtend(config) {
    return this.#delegate.extend ? this.#delegate.extend(config) : super.doExtend(config);
  }

  /**
   * Only this package's handles can tell.
   *
   * @param {api.SimpleLock} lock
   */
  static isKnownLost(lock) {
    return #delegate in lock && lock.#delegate.isHeld?.() === false;
  }
}

const { isKnownLost } = DelegatingSimpleLock;

module.exports = { AbstractSimpleLock, DelegatingSimpleLock, extensibleLockProvider, isKnownLost };
