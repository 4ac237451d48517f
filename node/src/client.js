const { addon } = require('./addon.js');
const { call, driver } = require('./driver.js');
const { toError } = require('./errors.js');
const { Listener } = require('./events.js');
const input = require('./input.js');
const { Lock } = require('./lock.js');
const { tasks } = require('./tasks.js');

/** @import * as api from 'tslock' */
/** @import { RawLock, RawStatus, RawTask } from './addon.js' */
/** @import { SharedClient } from './lock.js' */

/** @implements {api.Client} */
class Client {
  #shared;
  #listener;

  /**
   * @param {SharedClient} shared
   * @param {InstanceType<typeof Listener> | undefined} listener
   */
  constructor(shared, listener) {
    this.#shared = shared;
    this.#listener = listener;
  }

  /** @type {api.Client['tryLock']} */
  async tryLock(name, options) {
    /** @type {RawLock | null} */
    const raw = await this.#attempt(addon.tryLock, name, options);
    return raw && new Lock(this.#shared, raw, name);
  }

  /** @type {api.Client['acquire']} */
  async acquire(name, options) {
    return new Lock(this.#shared, await this.#attempt(addon.acquire, name, options), name);
  }

  /**
   * @template T
   * @param {string} name
   * @param {(lock: api.Lock) => T} task
   * @param {api.LockOptions} [options]
   * @returns {Promise<api.Outcome<Awaited<T>>>}
   */
  async executeWithLock(name, task, options) {
    input.checkTask(task);
    /** @type {[RawTask, RawLock] | string} */
    const begun = await this.#attempt(addon.beginTask, name, options, tasks.latest()?.raw);
    if (typeof begun === 'string') {
      return { executed: false, value: undefined, holder: begun, lockLost: false };
    }

    const [raw, rawLock] = begun;
    const lock = new Lock(this.#shared, rawLock, name);
    let value;
    /** @type {boolean} */
    let lockLost;
    try {
      // Another job, granted in the same batch, may have blocked the loop since.
      const failure = addon.checkStart(raw);
      if (failure) throw toError(failure);
      value = await tasks.run({ raw, lock }, () => task(lock));
    } finally {
      lockLost = await call((id) => addon.finishTask(id, this.#shared.raw, raw));
    }
    return { executed: true, value, holder: undefined, lockLost };
  }

  /**
   * @template This, T
   * @template {unknown[]} Args
   * @param {string | ((this: This, ...args: Args) => string)} name
   * @param {(this: This, ...args: Args) => T} task
   * @param {api.LockOptions} [options]
   * @returns {(this: This, ...args: Args) => Promise<Awaited<T> | undefined>}
   */
  locked(name, task, options) {
    if (typeof name !== 'function') input.checkName(name);
    input.checkTask(task);
    input.checkLockOptions(options);
    const client = this;
    /**
     * @this {This}
     * @param {Args} args
     * @returns {Promise<Awaited<T> | undefined>}
     */
    async function job(...args) {
      const chosen = typeof name === 'function' ? name.apply(this, args) : name;
      return (await client.executeWithLock(chosen, () => task.apply(this, args), options)).value;
    }
    // Schedulers name a job after its function.
    return Object.defineProperty(job, 'name', { value: task.name });
  }

  /** @type {api.Client['status']} */
  async status(name) {
    input.text('name', name);
    /** @type {RawStatus | null} */
    const raw = await call((id) => addon.status(id, this.#shared.raw, name));
    return raw && { ...raw, acquiredAt: date(raw.acquiredAt), expiresAt: date(raw.expiresAt) };
  }

  /** @type {api.Client['forceUnlock']} */
  async forceUnlock(name) {
    input.text('name', name);
    return await call((id) => addon.forceUnlock(id, this.#shared.raw, name));
  }

  async close() {
    await call((id) => addon.close(id, this.#shared.raw));
    this.#listener?.weaken();
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }

  /**
   * @template T
   * @param {typeof addon.beginTask} start
   * @param {string} name
   * @param {api.LockOptions | undefined} options
   * @param {RawTask} [outer]
   * @returns {Promise<T>}
   */
  #attempt(start, name, options, outer) {
    input.text('name', name);
    const { terms, signal } = input.lockOptions(options);
    return call((id) => start(id, this.#shared.raw, name, input.pack(terms), outer), signal);
  }
}

/** @param {number | undefined} millis */
function date(millis) {
  return millis === undefined ? undefined : new Date(millis);
}

/** @type {typeof api.connect} */
function connect(url, options) {
  options ??= {};
  input.checkKeys('options', options, ['env', 'holder', 'timeout', 'onEvent']);
  const { env, holder, timeout, onEvent } = options;
  input.optional(input.checkFunction, 'onEvent', onEvent);
  const settings = {
    url: input.optional(input.text, 'url', url instanceof URL ? url.href : url),
    env: input.optional(input.text, 'env', env),
    holder: input.optional(input.text, 'holder', holder),
    timeout: input.optional(input.duration, 'timeout', timeout),
  };
  const listener = onEvent ? new Listener(onEvent) : undefined;
  const raw = addon.connect(driver, { ...settings, listener: listener?.id });
  if ('kind' in raw) throw toError(raw);
  return new Client({ raw, onEvent }, listener);
}

module.exports = { connect };
