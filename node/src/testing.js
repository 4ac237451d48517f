// `tslock/testing`: a store in memory, on a clock that the test moves.

const { isDate } = require('node:util').types;
const { addon } = require('./addon.js');
const { connect } = require('./client.js');
const { call, driver } = require('./driver.js');
const { toError } = require('./errors.js');
const input = require('./input.js');

/** @import * as api from 'tslock/testing' */
/** @import { Driver, RawError } from './addon.js' */

/**
 * Times are in Unix milliseconds.
 *
 * @typedef {{ readonly opaque: 'store' }} RawStore
 * @typedef {(id: number, store: RawStore, millis: number) => void} Move
 * @typedef {(id: number, store: RawStore, name: string) => void} Action
 * @typedef {{
 *   storeOpen(driver: Driver, now: number | undefined, autoAdvance: boolean): RawStore | RawError,
 *   storeUrl(store: RawStore): string,
 *   storeNow(store: RawStore): number,
 *   storeAdvance: Move,
 *   storeAdvanceTo: Move,
 *   storeHold: Action,
 *   storeRelease: Action,
 *   storeLose: Action,
 *   storeCrash: Action,
 *   storeBeginOutage(store: RawStore): void,
 *   storeEndOutage(store: RawStore): void,
 * }} StoreCalls
 */
const native = /** @type {typeof addon & StoreCalls} */ (addon);

/** @implements {api.Store} */
class Store {
  #raw;

  /** @param {api.StoreOptions} [options] */
  constructor(options) {
    input.checkKeys('options', options ?? {}, ['now', 'autoAdvance']);
    const now = input.optional(time, 'now', options?.now);
    const autoAdvance = input.optional(input.flag, 'autoAdvance', options?.autoAdvance) ?? true;
    const raw = native.storeOpen(driver, now, autoAdvance);
    if ('kind' in raw) throw toError(raw);
    this.#raw = raw;
  }

  get url() {
    return native.storeUrl(this.#raw);
  }

  get now() {
    return new Date(native.storeNow(this.#raw));
  }

  /** @type {api.Store['connect']} */
  connect(options) {
    return connect(this.url, options);
  }

  /** @type {api.Store['advance']} */
  async advance(duration) {
    await this.#start(native.storeAdvance, input.duration('duration', duration));
  }

  /** @type {api.Store['advanceTo']} */
  async advanceTo(when) {
    await this.#start(native.storeAdvanceTo, time('time', when));
  }

  /** @type {api.Store['hold']} */
  async hold(name) {
    await this.#start(native.storeHold, input.text('name', name));
  }

  /** @type {api.Store['release']} */
  async release(name) {
    await this.#start(native.storeRelease, input.text('name', name));
  }

  /** @type {api.Store['lose']} */
  async lose(name) {
    await this.#start(native.storeLose, input.text('name', name));
  }

  /** @type {api.Store['crash']} */
  async crash(name) {
    await this.#start(native.storeCrash, input.text('name', name));
  }

  /**
   * @template T
   * @param {() => T} during
   * @returns {Promise<Awaited<T>>}
   */
  async outage(during) {
    input.checkFunction('during', during);
    native.storeBeginOutage(this.#raw);
    try {
      return await during();
    } finally {
      native.storeEndOutage(this.#raw);
    }
  }

  /**
   * @template T
   * @param {(id: number, store: RawStore, argument: T) => void} start
   * @param {T} argument
   */
  #start(start, argument) {
    return call((id) => start(id, this.#raw, argument));
  }
}

/**
 * @param {string} what
 * @param {unknown} value
 */
function time(what, value) {
  // `instanceof` would refuse a real date while fake timers have replaced the class.
  if (!isDate(value)) throw input.wrongType(what, 'a Date', value);
  if (Number.isNaN(value.getTime())) throw new RangeError(`${what} is an invalid date`);
  return value.getTime();
}

module.exports = { Store };
