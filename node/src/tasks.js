// The tasks that some code runs inside. Whether a nested one shares a lock is the core's to say.

const { AsyncLocalStorage } = require('node:async_hooks');
const { isGeneratorObject } = require('node:util').types;

/** @import { Lock } from 'tslock' */
/** @import { RawTask } from './addon.js' */

/**
 * Follows tasks through async calls. A callback keeps its context after the task that scheduled it
 * has ended, so this also knows which are still running.
 *
 * @template {object} T
 */
class Tasks {
  /** @type {AsyncLocalStorage<T[]>} */
  #context = new AsyncLocalStorage();
  /**
   * Keeps a task whose promise is unreachable from being collected, which would end it.
   *
   * @type {Set<T>}
   */
  #running = new Set();
  /** @type {WeakSet<T>} */
  #ended = new WeakSet();

  /** The innermost task of this context, even if it has ended. */
  latest() {
    return this.#context.getStore()?.[0];
  }

  /** The running tasks of this context, innermost first. */
  running() {
    return this.#context.getStore()?.filter((task) => !this.#ended.has(task)) ?? [];
  }

  /**
   * Runs `work` inside a task that never ends.
   *
   * @template R
   * @param {T} task
   * @param {() => R} work
   */
  enter(task, work) {
    return this.#context.run([task, ...this.running()], work);
  }

  /**
   * @template R
   * @param {T} task
   * @param {() => R} work
   * @returns {Promise<Awaited<R>>}
   */
  async run(task, work) {
    this.#running.add(task);
    try {
      // Awaited inside the context, since a lazy promise starts its work in `then`.
      const value = await this.enter(task, async () => await work());
      if (isGeneratorObject(value)) {
        throw new TypeError('the task returned a generator, whose work would run after the unlock');
      }
      return value;
    } finally {
      this.#running.delete(task);
      this.#ended.add(task);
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
