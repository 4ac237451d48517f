// Runs tasks under any provider's locks, and lets a task ask about its own.
//
// It follows nesting itself, since a user's provider has no lock in the core.

const { StoreError } = require('../errors.js');
const input = require('../input.js');
const { Tasks, currentLock } = require('../tasks.js');
const { contain, warn } = require('../warnings.js');
const { limits, renewed } = require('./config.js');
const errors = require('./errors.js');
const { OneUseLock, checkProvider } = require('./provider.js');

/** @import * as api from 'tslock/compat' */

/** A lock that a task shares with those nested in it. Each extension replaces its handle. */
class ActiveLock {
  /** @type {api.SimpleLock | undefined} */
  #handle;
  /** @type {Promise<unknown>} */
  #lastExtension = Promise.resolve();
  shares = 0;

  /**
   * @param {string} name
   * @param {api.SimpleLock} handle
   */
  constructor(name, handle) {
    this.name = name;
    this.#handle = handle;
  }

  get isHeld() {
    return this.#handle !== undefined && !OneUseLock.isKnownLost(this.#handle);
  }

  /**
   * Calls take turns, since each needs the handle that the one before it gets.
   *
   * @param {number} most
   * @param {number} least
   */
  extend(most, least) {
    const extension = this.#lastExtension.then(async () => {
      this.#handle = await this.#handle?.extend(most, least);
      if (!this.#handle) throw new errors.LockCanNotBeExtendedException();
    });
    this.#lastExtension = extension.catch(() => {});
    return extension;
  }

  async unlock() {
    await this.#lastExtension;
    await this.#handle?.unlock();
  }
}

/** @type {InstanceType<typeof Tasks<{ lock: ActiveLock }>>} */
const tasks = new Tasks();

/** @implements {api.DefaultLockingTaskExecutor} */
class DefaultLockingTaskExecutor {
  #provider;
  #listener;

  /**
   * @param {api.LockProvider} provider
   * @param {api.LockingTaskExecutorListener} [listener]
   */
  constructor(provider, listener) {
    checkProvider(provider);
    this.#provider = provider;
    this.#listener = listener ?? {};
  }

  /**
   * @template T
   * @param {() => T} task
   * @param {api.LockConfiguration} config
   * @returns {Promise<api.TaskResult<Awaited<T>>>}
   */
  async executeWithLock(task, config) {
    errors.checked(() => {
      input.checkTask(task);
      input.text('config.name', config?.name);
    });
    const outer = tasks.running().find(({ lock }) => lock.name === config.name && lock.isHeld);
    const lock = outer?.lock ?? (await this.#take(config));
    if (!lock) return { wasExecuted: false, getResult: () => undefined };

    lock.shares += 1;
    contain('onTaskStarted', () => this.#listener.onTaskStarted?.(config));
    const started = performance.now();
    try {
      if (!lock.isHeld) {
        throw new StoreError(`lock ${JSON.stringify(lock.name)} ended before its task could start`);
      }
      const value = await tasks.run({ lock }, task);
      return { wasExecuted: true, getResult: () => value };
    } finally {
      const elapsed = performance.now() - started;
      contain('onTaskFinished', () => this.#listener.onTaskFinished?.(config, elapsed));
      lock.shares -= 1;
      if (lock.shares === 0) await this.#release(lock, config);
    }
  }

  /** @param {api.LockConfiguration} config */
  async #take(config) {
    contain('onLockAttempt', () => this.#listener.onLockAttempt?.(config));
    const handle = await this.#provider.lock(renewed(config));
    const news = handle ? 'onLockAcquired' : 'onLockNotAcquired';
    contain(news, () => this.#listener[news]?.(config));
    return handle && new ActiveLock(config.name, handle);
  }

  /**
   * @param {ActiveLock} lock
   * @param {api.LockConfiguration} config
   */
  async #release(lock, config) {
    try {
      await lock.unlock();
    } catch (error) {
      warn(`releasing lock ${JSON.stringify(config.name)} failed`, error);
      contain('onUnlockError', () => this.#listener.onUnlockError?.(config, error));
    }
  }
}

let assertsPass = false;

/** @type {typeof api.LockAssert} */
const LockAssert = {
  assertLocked() {
    if (!assertsPass && tasks.running().length === 0 && !currentLock()) {
      throw new errors.LockException('this code must run under a lock, but does not');
    }
  },
  TestHelper: {
    makeAllAssertsPass(pass) {
      assertsPass = pass;
    },
  },
};

/** @type {typeof api.LockExtender} */
const LockExtender = {
  async extendActiveLock(most, least) {
    const [task] = tasks.running();
    if (!task) throw new errors.NoActiveLockException();
    const { lockAtMostFor, lockAtLeastFor } = limits(most, least);
    await task.lock.extend(lockAtMostFor, lockAtLeastFor);
  },
};

module.exports = { DefaultLockingTaskExecutor, LockAssert, LockExtender };
