const { inspect } = require('node:util');
const { addon } = require('./addon.js');
const { call, subscribe } = require('./driver.js');
const { LockLostError } = require('./errors.js');
const input = require('./input.js');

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
class Lock {
  #client;
  #raw;
  #name;
  /** @type {AbortController | undefined} */
  #loss;

  /**
   * @param {SharedClient} client
   * @param {RawLock} raw
   * @param {string} name
   */
  constructor(client, raw, name) {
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
    return addon.occurrence(this.#raw) ?? undefined;
  }

  get attempt() {
    return addon.attempt(this.#raw) ?? undefined;
  }

  get fence() {
    return addon.fence(this.#raw) ?? undefined;
  }

  get slot() {
    return addon.slot(this.#raw);
  }

  /** Made on first use, since it costs more than taking the lock does. */
  get signal() {
    if (!this.#loss) {
      this.#loss = new AbortController();
      const subscriber = subscribe(abort.bind(null, this.#loss, this.#name));
      addon.onLost(subscriber, this.#client.raw, this.#raw);
    }
    // Code that has not yielded to the event loop has yet to get the notice.
    if (addon.isLost(this.#raw)) abort(this.#loss, this.#name);
    return this.#loss.signal;
  }

  /** @returns {Promise<boolean>} */
  unlock() {
    return call((id) => addon.unlock(id, this.#client.raw, this.#raw));
  }

  /** @param {api.Duration} duration */
  async extend(duration) {
    const millis = input.duration('duration', duration);
    await call((id) => addon.extend(id, this.#client.raw, this.#raw, millis));
  }

  /** @param {api.Duration} duration */
  async renew(duration) {
    const millis = input.duration('duration', duration);
    await call((id) => addon.renew(id, this.#client.raw, this.#raw, millis));
  }

  /**
   * @param {api.Duration} interval
   * @param {api.Duration} maxLifetime
   */
  async autoRenew(interval, maxLifetime) {
    const every = input.duration('interval', interval);
    const life = input.duration('maxLifetime', maxLifetime);
    await call((id) => addon.autoRenew(id, this.#client.raw, this.#raw, every, life));
  }

  async [Symbol.asyncDispose]() {
    await call((id) => addon.leave(id, this.#client.raw, this.#raw));
  }

  [inspect.custom]() {
    return `Lock ${inspect({ name: this.name, isHeld: this.isHeld })}`;
  }

  static {
    restart = (lock, limit, minimum) => {
      const own = /** @type {Lock} */ (lock);
      return call((id) => addon.restart(id, own.#client.raw, own.#raw, limit, minimum));
    };
  }
}

/**
 * @param {AbortController} loss
 * @param {string} name
 */
function abort(loss, name) {
  if (!loss.signal.aborted) loss.abort(new LockLostError(`lock ${JSON.stringify(name)} was lost`));
}

module.exports = { Lock, restart };
