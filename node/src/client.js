const { addon } = require('./addon.js');
const { ClientCalls } = require('./calls.js');
const { call, driver } = require('./driver.js');
const { toError } = require('./errors.js');
const { Listener } = require('./events.js');
const input = require('./input.js');
const { Lock } = require('./lock.js');
const { locked } = require('./locked.js');
const { CALL_KEYS, pack, readOptions } = require('./options.js');
const { Runner } = require('./runner.js');
const { parseView } = require('./views.js');

/** @import * as api from 'tslock' */
/** @import { SharedClient } from './lock.js' */

/** @implements {api.Client} */
class Client extends ClientCalls {
  #shared;
  #listener;
  #runner;

  /**
   * @param {SharedClient} shared
   * @param {InstanceType<typeof Listener> | undefined} listener
   */
  constructor(shared, listener) {
    super(async (request) => {
      return parseView(await call(() => addon.ask(shared.raw, JSON.stringify(request))));
    });
    this.#shared = shared;
    this.#listener = listener;
    this.#runner = new Runner(shared);
  }

  /**
   * For `tslock/otel` and the schedulers' adapters. It refuses what is not a client.
   *
   * @param {unknown} client
   */
  static runnerOf(client) {
    if (client instanceof Client) return client.#runner;
    throw input.wrongType('client', 'what connect() returns', client);
  }

  /** @type {api.Client['tryLock']} */
  tryLock(name, options) {
    return this.#take(addon.tryLock, name, options);
  }

  /** @type {api.Client['acquire']} */
  acquire(name, options) {
    return this.#take(addon.acquire, name, options);
  }

  /** @type {api.Client['executeWithLock']} */
  async executeWithLock(name, task, options) {
    input.checkTask(task);
    return (await this.#runner.execute(name, task, readOptions(options))).outcome;
  }

  /** @type {api.Client['locked']} */
  locked(name, task, options) {
    return locked(this.#runner, name, task, options);
  }

  /** @type {api.Client['catchUp']} */
  async catchUp(name, task, within, given) {
    input.checkTask(task);
    const options = readOptions(given, [...CALL_KEYS, 'each']);
    return await this.#runner.catchUp(name, task, options, within, given?.each);
  }

  /** @type {api.Client['close']} */
  async close(options) {
    await call(() => addon.close(this.#shared.raw, readDrain(options)));
    this.#listener?.weaken();
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }

  /**
   * @param {typeof addon.acquire} start
   * @param {string} name
   * @param {unknown} given
   * @returns {Promise<any>}
   */
  async #take(start, name, given) {
    input.text('name', name);
    const options = readOptions(given);
    const raw = await call(() => start(this.#shared.raw, name, ...pack(options)), options.signal);
    return raw && new Lock(this.#shared, raw, name);
  }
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

module.exports = { connect, runnerOf: Client.runnerOf };
