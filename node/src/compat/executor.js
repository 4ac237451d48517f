// Runs tasks under any provider's locks.
//
// The core's task life cycle needs a lock in the core, and a provider gives only a handle. So this
// takes and releases the handle itself, and leaves the running of the task to `Tasks`.

const { StoreError } = require('../errors.js');
const input = require('../input.js');
const { contain, warn } = require('../warnings.js');
const { restamped } = require('./config.js');
const { ActiveLock, declaredNames, heldLock, tasks } = require('./context.js');
const { checked, checkProvider } = require('./errors.js');

/** @import * as api from 'tslock/compat' */

/** @type {typeof api.TaskResult} */
const TaskResult = {
  result: (value) => ({ wasExecuted: true, getResult: () => value }),
  notExecuted: () => ({ wasExecuted: false, getResult: () => undefined }),
};

/** @type {typeof api.NO_OP_LISTENER} */
const NO_OP_LISTENER = {
  onLockAttempt() {},
  onLockAcquired() {},
  onLockNotAcquired() {},
  onTaskStarted() {},
  onTaskFinished() {},
  onUnlockError() {},
};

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
    this.#listener = listener ?? NO_OP_LISTENER;
  }

  /**
   * @template T
   * @param {() => T} task
   * @param {api.LockConfiguration} config
   * @returns {Promise<api.TaskResult<Awaited<T>>>}
   */
  async executeWithLock(task, config) {
    const name = checked(() => {
      input.checkTask(task);
      return input.text('config.name', config?.name);
    });
    if (declaredNames().includes(name)) return await this.#run(task, config);
    const lock = heldLock(name) ?? (await this.#take(config));
    if (!lock) return TaskResult.notExecuted();

    lock.shares += 1;
    try {
      return await this.#run(() => {
        if (lock.isHeld) return tasks.run({ name, lock }, task);
        throw new StoreError(`lock ${JSON.stringify(name)} ended before its task could start`);
      }, config);
    } finally {
      lock.shares -= 1;
      if (lock.shares === 0) await this.#release(lock, config);
    }
  }

  /** @param {api.LockConfiguration} config */
  async #take(config) {
    contain('onLockAttempt', () => this.#listener.onLockAttempt?.(config));
    const handle = await this.#provider.lock(restamped(config));
    const hook = handle ? 'onLockAcquired' : 'onLockNotAcquired';
    contain(hook, () => this.#listener[hook]?.(config));
    return handle && new ActiveLock(handle);
  }

  /**
   * @template T
   * @param {() => T} task
   * @param {api.LockConfiguration} config
   */
  async #run(task, config) {
    contain('onTaskStarted', () => this.#listener.onTaskStarted?.(config));
    const started = performance.now();
    try {
      return TaskResult.result(await task());
    } finally {
      const elapsed = performance.now() - started;
      contain('onTaskFinished', () => this.#listener.onTaskFinished?.(config, elapsed));
    }
  }

  /**
   * @param {InstanceType<typeof ActiveLock>} lock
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

module.exports = { DefaultLockingTaskExecutor, NO_OP_LISTENER, TaskResult };
