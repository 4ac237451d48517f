const { inspect } = require('node:util');
const { addon } = require('./addon.js');
const { LockCalls } = require('./calls.js');
const { call } = require('./driver.js');
const { LossSignal } = require('./signal.js');
const { parseView } = require('./views.js');

/** @import * as api from 'tslock' */
/** @import { RawClient, RawLock } from './addon.js' */

/**
 * What a client shares with its locks. It keeps `onEvent` alive after `close`.
 *
 * @typedef {{ raw: RawClient, onEvent: unknown }} SharedClient
 */

/**
 * TSLock's `extend`, which replaces the minimum too. Only `tslock/compat` has it.
 *
 * @type {(lock: api.Lock, limit: number, minimum: number) => Promise<void>}
 */
let restart;

/** @implements {api.Lock} */
class Lock extends LockCalls {
  #client;
  #raw;
  #name;
  /** @type {InstanceType<typeof LossSignal> | undefined} */
  #loss;

  /**
   * @param {SharedClient} client
   * @param {RawLock} raw
   * @param {string} name
   */
  constructor(client, raw, name) {
    super((request) => call(() => addon.askLock(client.raw, raw, JSON.stringify(request))));
    this.#client = client;
    this.#raw = raw;
    this.#name = name;
  }

  get name() {
    return this.#name;
  }

  get isHeld() {
    return addon.isHeld(this.#raw);
  }

  get occurrence() {
    return this.#facts().occurrence;
  }

  get due() {
    const { at, date, timezone } = this.#facts().due ?? {};
    return at && Object.assign(at, { date, timezone });
  }

  get attempt() {
    return this.#facts().attempt;
  }

  get fence() {
    return this.#facts().fence;
  }

  get slot() {
    return this.#facts().slot;
  }

  /** Made on first use, since it costs more than taking the lock does. */
  get signal() {
    this.#loss ??= new LossSignal(this.#client.raw, this.#raw, this.#name);
    return this.#loss.signal;
  }

  /** @returns {Promise<boolean>} */
  unlock() {
    return call(() => addon.unlock(this.#client.raw, this.#raw));
  }

  async [Symbol.asyncDispose]() {
    await call(() => addon.leave(this.#client.raw, this.#raw));
  }

  /** Logging a lost lock doesn't tell its task, as reading `isHeld` would. */
  [inspect.custom]() {
    return `Lock ${inspect({ name: this.name, isHeld: !addon.loss(this.#raw) && this.isHeld })}`;
  }

  #facts() {
    return parseView(addon.facts(this.#raw));
  }

  static {
    restart = (lock, limit, minimum) => {
      const own = /** @type {Lock} */ (lock);
      return call(() => addon.restart(own.#client.raw, own.#raw, limit, minimum));
    };
  }
}

module.exports = { Lock, restart };
