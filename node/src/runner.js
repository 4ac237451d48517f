// Runs one client's tasks, between the core's steps.

const { addon } = require('./addon.js');
const { call } = require('./driver.js');
const { toError } = require('./errors.js');
const input = require('./input.js');
const { Lock } = require('./lock.js');
const { pack } = require('./options.js');
const { tasks } = require('./tasks.js');

/** @import * as api from 'tslock' */
/** @import { RawBacklog, RawError, RawFinished, RawSkip, RawTask } from './addon.js' */
/** @import { SharedClient } from './lock.js' */
/** @import { CallOptions } from './options.js' */

/**
 * `why` is the error for a skip, or for a task that stopped short.
 *
 * @typedef {{ outcome: api.Outcome<any>, why: RawError | null }} Ended
 * @typedef {(lock: api.Lock) => unknown} Task
 */

class Runner {
  #client;
  /**
   * Goes around each run and the recording of its result. `tslock/otel` replaces it.
   *
   * @type {(lock: api.Lock, run: () => Promise<Ended>) => Promise<Ended>}
   */
  around = (_, run) => run();

  /** @param {SharedClient} client */
  constructor(client) {
    this.#client = client;
  }

  /**
   * @param {string} name
   * @param {Task} task
   * @param {CallOptions} options
   * @param {RawBacklog} [backlog]
   * @returns {Promise<Ended>}
   */
  async execute(name, task, options, backlog) {
    input.text('name', name);
    const outer = tasks.latest()?.raw;
    /** @type {RawTask | RawSkip} */
    const begun = await call(
      () => addon.beginTask(this.#client.raw, name, ...pack(options), outer, backlog),
      options.signal,
    );
    if (!('error' in begun)) return await this.#run(begun, name, task);
    const { error, isFailure } = begun;
    const { holder, reason } = error;
    return {
      outcome: { executed: false, value: undefined, holder, reason, lockLost: false, isFailure },
      why: error,
    };
  }

  /**
   * @param {string} name
   * @param {Task} task
   * @param {CallOptions} options
   * @param {unknown} within
   * @param {unknown} each
   */
  async catchUp(name, task, options, within, each) {
    input.text('name', name);
    const window = input.duration('within', within);
    const isEach = input.optional(input.flag, 'each', each) ?? false;
    /** @type {RawBacklog} */
    const backlog = await call(
      () => addon.owed(this.#client.raw, name, ...pack(options), window, isEach),
      options.signal,
    );
    const outcomes = [];
    while (!addon.isCaughtUp(backlog)) {
      outcomes.push((await this.execute(name, task, options, backlog)).outcome);
    }
    return outcomes;
  }

  /**
   * @param {RawTask} raw
   * @param {string} name
   * @param {Task} task
   * @returns {Promise<Ended>}
   */
  async #run(raw, name, task) {
    /** @type {() => Promise<RawFinished>} */
    const finish = () => call(() => addon.finishTask(this.#client.raw, raw));
    // Another job, granted in the same batch, may have blocked the loop since.
    const started = addon.startTask(raw);
    if ('kind' in started) {
      await finish();
      throw toError(started);
    }
    const lock = new Lock(this.#client, started, name);
    return await this.around(lock, async () => {
      let value;
      try {
        value = await tasks.run({ raw, lock }, () => task(lock));
      } catch (error) {
        addon.record(raw, typeOf(error));
        await finish();
        throw error;
      }
      addon.record(raw);
      const finished = await finish();
      const why = finished.isFailure ? addon.loss(started) : null;
      return { outcome: { executed: true, value, holder: undefined, ...finished }, why };
    });
  }
}

/**
 * What the history keeps of a task's error. Anything can be thrown.
 *
 * @param {any} error
 * @returns {string}
 */
function typeOf(error) {
  const name = error instanceof DOMException ? error.name : error?.constructor?.name;
  return name && typeof name === 'string' ? name : typeof error;
}

module.exports = { Runner, typeOf };
