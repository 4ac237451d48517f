// The locks that some code runs under, and TSLock's two ways to ask about them.

const { AsyncLocalStorage } = require('node:async_hooks');
const { Tasks, tasks: mainTasks } = require('../tasks.js');
const { limits } = require('./config.js');
const errors = require('./errors.js');
const { isKnownLost } = require('./simple-lock.js');

/** @import * as api from 'tslock/compat' */

/** A lock that a task shares with those nested in it. Each extension replaces its handle. */
class ActiveLock {
  #isGone = false;
  /** @type {Promise<unknown>} */
  #lastExtension = Promise.resolve();
  shares = 0;

  /** @param {api.SimpleLock} handle */
  constructor(handle) {
    this.handle = handle;
  }

  get isHeld() {
    return !this.#isGone && !isKnownLost(this.handle);
  }

  /**
   * Calls take turns, since each needs the handle that the one before it gets.
   *
   * @param {number} most
   * @param {number} least
   */
  extend(most, least) {
    const extension = this.#lastExtension.then(async () => {
      const next = this.#isGone ? undefined : await this.handle.extend(most, least);
      this.#isGone = !next;
      if (!next) throw new errors.LockCanNotBeExtendedException();
      this.handle = next;
    });
    this.#lastExtension = extension.catch(() => {});
    return extension;
  }

  async unlock() {
    await this.#lastExtension;
    await this.handle.unlock();
  }
}

/**
 * An executor's tasks. One that `LockExtender.runWithLock` made has no name.
 *
 * @type {InstanceType<typeof Tasks<{ name?: string, lock: ActiveLock }>>}
 */
const tasks = new Tasks();

/** @param {string} name */
function heldLock(name) {
  return tasks.running().find((task) => task.name === name && task.lock.isHeld)?.lock;
}

/**
 * The names that the program has declared locked, with no lock to show for them.
 *
 * @type {AsyncLocalStorage<{ stack: string[] }>}
 */
const storage = new AsyncLocalStorage();
const declaredNames = () => storage.getStore()?.stack ?? [];
let assertsPass = false;

/** @type {typeof api.LockAssert} */
const LockAssert = {
  storage,
  assertLocked() {
    const inTask = tasks.running().some(({ name }) => name) || mainTasks.running().length > 0;
    if (!inTask && !assertsPass && declaredNames().length === 0) {
      throw new errors.LockException('this code must run under a lock, but does not');
    }
  },
  alreadyLockedBy: (name) => declaredNames().includes(name) || heldLock(name) !== undefined,
  runWithLock: (name, work) => storage.run({ stack: [name, ...declaredNames()] }, work),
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
  activeLock: () => tasks.running()[0]?.lock.handle,
  runWithLock: (handle, work) => tasks.enter({ lock: new ActiveLock(handle) }, work),
};

module.exports = { ActiveLock, LockAssert, LockExtender, declaredNames, heldLock, tasks };
