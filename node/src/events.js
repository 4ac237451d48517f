// A client's event callback.

const { subscribe } = require('./driver.js');
const { toError } = require('./errors.js');
const { contain } = require('./warnings.js');

/** @import { LockEvent } from 'tslock' */
/** @import { RawEvent } from './addon.js' */
/** @typedef {(event: LockEvent) => unknown} OnEvent */

/** It lasts as long as the client does in the core, where leases outlive their objects. */
class Listener {
  /** @type {{ deref(): OnEvent | undefined }} */
  #callback;
  id = subscribe((/** @type {RawEvent} */ event) => this.#hear(event));

  /** @param {OnEvent} callback */
  constructor(callback) {
    this.#callback = { deref: () => callback };
  }

  /** A callback that refers to its client would otherwise keep both from ever being collected. */
  weaken() {
    const callback = this.#callback.deref();
    if (callback) this.#callback = new WeakRef(callback);
  }

  /** @param {RawEvent} raw */
  #hear({ json, error }) {
    const event = JSON.parse(json);
    const callback = this.#callback.deref();
    contain('onEvent', () => callback?.(error ? { ...event, error: toError(error) } : event));
  }
}

module.exports = { Listener };
