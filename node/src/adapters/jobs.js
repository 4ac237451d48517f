// What every scheduler's adapter does with its jobs: names them, runs them, and lets them finish.

const { setMaxListeners } = require('node:events');
const { runnerOf } = require('../client.js');
const { LockError } = require('../errors.js');
const input = require('../input.js');
const { CALL_KEYS } = require('../options.js');
const { drainOnSignal, unwatch } = require('./shutdown.js');

/** @import * as api from 'tslock' */

/**
 * Each call takes the options that name its occurrence.
 *
 * @typedef {object} Job
 * @property {(when: api.TaskOptions, work: () => unknown) => Promise<unknown>} run
 * @property {(when: api.TaskOptions, work: () => unknown) => Promise<unknown>} catchUp
 * @property {boolean} catchesUp
 * @property {() => void} remove Frees its name.
 */

const THE_ADAPTERS = [
  'schedule',
  'timezone',
  'due',
  'nextDue',
  'once',
  'tick',
  'again',
  'slots',
  'signal',
];
const JOB_KEYS = [...CALL_KEYS.filter((key) => !THE_ADAPTERS.includes(key)), 'catchUp'];

/** @type {WeakMap<api.Client, Set<string>>} */
const namesByClient = new WeakMap();

class Jobs {
  #defaults;
  #names;
  #stopScheduler;
  #ending = new AbortController();
  /** @type {Set<Promise<unknown>>} */
  #calls = new Set();

  /**
   * @param {api.Client} client
   * @param {api.JobOptions} defaults
   * @param {() => void} [stopScheduler]
   */
  constructor(client, defaults, stopScheduler) {
    runnerOf(client);
    input.checkKeys('options', defaults, JOB_KEYS);
    this.client = client;
    this.#defaults = defaults;
    this.#stopScheduler = stopScheduler;
    this.#names = namesByClient.get(client) ?? new Set();
    namesByClient.set(client, this.#names);
    setMaxListeners(0, this.#ending.signal);
  }

  /**
   * Refuses now what a firing would refuse later.
   *
   * @param {string} name
   * @param {api.JobOptions} own
   * @param {api.TaskOptions} example The occurrence of any one firing.
   * @returns {Job}
   */
  add(name, own, example) {
    input.checkKeys('options', own, JOB_KEYS);
    const { catchUp, ...options } = { ...this.#defaults, ...own, signal: this.#ending.signal };
    const within = input.duration('catchUp', catchUp ?? '1h');
    /** @type {(when: api.TaskOptions, work: () => unknown) => api.LockedFunction<void, [], unknown>} */
    const lock = (when, work) => this.client.locked(name, work, { ...options, ...when });
    lock(example, () => {});
    if (this.#names.has(name)) {
      throw new RangeError(`two jobs are named ${JSON.stringify(name)}; give each its own name`);
    }
    this.#names.add(name);
    if (!this.#ending.signal.aborted) drainOnSignal(this);
    return {
      run: (when, work) => this.#track(() => lock(when, work)()),
      catchUp: (when, work) =>
        this.#track(async () => {
          const [outcome] = await lock(when, work).catchUp(within);
          if (!outcome?.isFailure) return outcome?.value;
          const why = outcome.reason ?? 'its run was told to stop';
          throw new LockError(`job ${JSON.stringify(name)} could not catch up: ${why}`);
        }),
      catchesUp: within > 0,
      remove: () => this.#names.delete(name),
    };
  }

  /** Ends the waits, and resolves when the running jobs have finished. */
  async shutdown() {
    this.#stopScheduler?.();
    this.#ending.abort();
    await Promise.allSettled(this.#calls);
    // The scheduler has yet to report how they ended.
    await new Promise((resolve) => process.nextTick(resolve));
    unwatch(this);
  }

  /**
   * A wait that the shutdown ends is no failure of the job's.
   *
   * @param {() => Promise<unknown>} start
   */
  async #track(start) {
    const call = start();
    this.#calls.add(call);
    try {
      return await call;
    } catch (error) {
      if (this.#ending.signal.aborted && error === this.#ending.signal.reason) return undefined;
      throw error;
    } finally {
      this.#calls.delete(call);
    }
  }
}

module.exports = { Jobs };
