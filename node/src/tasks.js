// The tasks that some code runs inside. Whether a nested one shares a lock is the core's to say.

const { AsyncLocalStorage } = require('node:async_hooks');
const { isGeneratorObject } = require('node:util').types;

/** @import { Lock } from 'tslock' */
/** @import { RawTask } from './addon.js' */

/**
 * Follows tasks through async calls. A callback keeps its context after the task that scheduled it
 * has ended, so this also knows which are still running.
 *
 * @template T
 */
class Tasks {
  /** @type {AsyncLocalStorage<T[]>} */
  #context = new AsyncLocalStorage();
  /**
   * It also keeps a task whose promise is unreachable from being collected, which would end it.
   *
   * @type {Set<T>}
   */
  #running = new Set();

  /** The innermost task of this context, even if it has ended. */
  latest() {
    return this.#context.getStore()?.[0];
  }

  /** The running tasks of this context, innermost first. */
  running() {
    return this.#context.getStore()?.filter((task) => this.#running.has(task)) ?? [];
  }

  /**
   * @template R
   * @param {T} task
   * @param {() => R} work
   * @returns {Promise<Awaited<R>>}
   */
  async run(task, work) {
    const context = [task, ...this.running()];
    this.#running.add(task);
    try {
      // Awaited inside the context, since a lazy promise starts its work in `then`.
      const value = await this.#context.run(context, async () => await work());
      if (isGeneratorObject(value)) {
        throw new TypeError('the task returned a generator, whose work would run after the unlock');
      }
      return value;
    } finally {
      this.#running.delete(task);
    }
  }
}

/** @type {Tasks<{ raw: RawTask, lock: Lock }>} */
const tasks = new Tasks();

/** @returns {Lock | undefined} */
function currentLock() {
  return tasks.running()[0]?.lock;
}

module.exports = { Tasks, tasks, currentLock };
