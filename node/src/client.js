const { addon } = require('./addon.js');
const { call, driver } = require('./driver.js');
const { toError } = require('./errors.js');
const { Listener } = require('./events.js');
const input = require('./input.js');
const { Lock } = require('./lock.js');
const { checkOptions, pack, readLockedOptions, readOptions } = require('./options.js');
const { tasks } = require('./tasks.js');
const { parseView } = require('./views.js');

/** @import * as api from 'tslock' */
/** @import { RawLock, RawSkip, RawStatus, RawTask } from './addon.js' */
/** @import { SharedClient } from './lock.js' */
/** @import { CallOptions } from './options.js' */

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
    const raw = await this.#attempt(addon.tryLock, name, readOptions(options));
    return raw && new Lock(this.#shared, raw, name);
  }

  /** @type {api.Client['acquire']} */
  async acquire(name, options) {
    /** @type {RawLock} */
    const raw = await this.#attempt(addon.acquire, name, readOptions(options));
    return new Lock(this.#shared, raw, name);
  }

  /**
   * @template T
   * @param {string} name
   * @param {(lock: api.Lock) => T} task
   * @param {api.TaskOptions} [options]
   * @returns {Promise<api.Outcome<Awaited<T>>>}
   */
  async executeWithLock(name, task, options) {
    input.checkTask(task);
    const begun = await this.#beginTask(name, readOptions(options));
    if (!('error' in begun)) return await this.#runTask(begun, name, task);
    const { holder, reason } = begun.error;
    return { executed: false, value: undefined, holder, reason, lockLost: false };
  }

  /**
   * @template This, T
   * @template {unknown[]} Args
   * @param {string | ((this: This, ...args: Args) => string)} name
   * @param {(this: This, ...args: Args) => T} task
   * @param {api.LockedOptions} [given]
   * @returns {(this: This, ...args: Args) => Promise<Awaited<T> | undefined>}
   */
  locked(name, task, given) {
    if (typeof name !== 'function') input.checkName(name);
    input.checkTask(task);
    checkOptions(readLockedOptions(given).options);
    const client = this;
    /**
     * @this {This}
     * @param {Args} args
     * @returns {Promise<Awaited<T> | undefined>}
     */
    async function job(...args) {
      const chosen = typeof name === 'function' ? name.apply(this, args) : name;
      const { options, raises } = readLockedOptions(given);
      const begun = await client.#beginTask(chosen, options);
      if (!('error' in begun)) {
        return (await client.#runTask(begun, chosen, () => task.apply(this, args))).value;
      }
      if (raises || begun.isFailure) throw toError(begun.error);
      return undefined;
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

  /** @type {api.Client['history']} */
  async history(name) {
    input.text('name', name);
    return parseView(await call((id) => addon.history(id, this.#shared.raw, name)));
  }

  /** @type {api.Client['list']} */
  async list(prefix) {
    const start = input.optional(input.text, 'prefix', prefix) ?? '';
    return parseView(await call((id) => addon.list(id, this.#shared.raw, start)));
  }

  /** @type {api.Client['check']} */
  async check(names, options) {
    const chosen = input.optional(input.texts, 'names', names);
    input.checkKeys('options', options ?? {}, ['lateAfter', 'maxAge']);
    const late = input.optional(input.duration, 'lateAfter', options?.lateAfter);
    const age = input.optional(input.duration, 'maxAge', options?.maxAge);
    return parseView(await call((id) => addon.check(id, this.#shared.raw, chosen, late, age)));
  }

  /** @type {api.Client['forget']} */
  async forget(name, options) {
    input.text('name', name);
    input.checkKeys('options', options ?? {}, ['once']);
    // A key that turns out to be undefined must not erase every key.
    const once = options && 'once' in options ? input.text('once', options.once) : undefined;
    return await call((id) => addon.forget(id, this.#shared.raw, name, once));
  }

  /** @type {api.Client['prune']} */
  prune() {
    return call((id) => addon.prune(id, this.#shared.raw));
  }

  /** @type {api.Client['close']} */
  async close(options) {
    const drain = readDrain(options);
    await call((id) => addon.close(id, this.#shared.raw, drain));
    this.#listener?.weaken();
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }

  /**
   * @template T
   * @param {typeof addon.beginTask} start
   * @param {string} name
   * @param {CallOptions} options
   * @param {RawTask} [outer]
   * @returns {Promise<T>}
   */
  #attempt(start, name, options, outer) {
    input.text('name', name);
    return call((id) => start(id, this.#shared.raw, name, ...pack(options), outer), options.signal);
  }

  /**
   * @param {string} name
   * @param {CallOptions} options
   * @returns {Promise<RawTask | RawSkip>}
   */
  #beginTask(name, options) {
    return this.#attempt(addon.beginTask, name, options, tasks.latest()?.raw);
  }

  /**
   * @template T
   * @param {RawTask} raw
   * @param {string} name
   * @param {(lock: api.Lock) => T} task
   * @returns {Promise<api.Outcome<Awaited<T>>>}
   */
  async #runTask(raw, name, task) {
    /** @param {string} [errorType] */
    const finish = (errorType) =>
      call((id) => addon.finishTask(id, this.#shared.raw, raw, errorType));
    let value;
    try {
      // Another job, granted in the same batch, may have blocked the loop since.
      const started = addon.startTask(raw);
      if ('kind' in started) throw toError(started);
      const lock = new Lock(this.#shared, started, name);
      value = await tasks.run({ raw, lock }, () => task(lock));
    } catch (error) {
      await finish(typeOf(error));
      throw error;
    }
    return { executed: true, value, holder: undefined, lockLost: await finish() };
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

/**
 * `close` is often a listener, and then gets a signal's name or an event, which is no mistake.
 *
 * @param {any} options
 * @returns {number} Milliseconds.
 */
function readDrain(options) {
  const isDuration = typeof options !== 'object' && Number.parseFloat(options) > 0;
  if (isDuration) throw input.wrongType('options', "like { drain: '20s' }", options);
  if (options?.constructor?.name === 'Object') input.checkKeys('options', options, ['drain']);
  return input.optional(input.duration, 'drain', options?.drain) ?? 0;
}

/** @param {number | undefined} millis */
function date(millis) {
  return millis === undefined ? undefined : new Date(millis);
}

/** @type {typeof api.connect} */
function connect(url, options) {
  options ??= {};
  input.checkKeys('options', options, ['env', 'holder', 'timeout', 'requireUrl', 'onEvent']);
  const { env, holder, timeout, requireUrl, onEvent } = options;
  input.optional(input.checkFunction, 'onEvent', onEvent);
  const settings = {
    url: input.optional(input.text, 'url', url instanceof URL ? url.href : url),
    env: input.optional(input.text, 'env', env),
    holder: input.optional(input.text, 'holder', holder),
    timeout: input.optional(input.duration, 'timeout', timeout),
    requireUrl: input.optional(input.flag, 'requireUrl', requireUrl),
  };
  const listener = onEvent ? new Listener(onEvent) : undefined;
  const raw = addon.connect(driver, { ...settings, listener: listener?.id });
  if ('kind' in raw) throw toError(raw);
  return new Client({ raw, onEvent }, listener);
}

module.exports = { connect };
