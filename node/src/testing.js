// `tslock/testing`: a store in memory, on a clock that the test moves.

const { addon } = require('./addon.js');
const { connect } = require('./client.js');
const { call, driver } = require('./driver.js');
const { toError } = require('./errors.js');
const input = require('./input.js');

/** @import * as api from 'tslock/testing' */
/** @import { CallId, Driver, RawError } from './addon.js' */

/**
 * Times are in Unix microseconds.
 *
 * @typedef {{ readonly opaque: 'store' }} RawStore
 * @typedef {{
 *   storeOpen(driver: Driver, now: number | undefined, autoAdvance: boolean): RawStore | RawError,
 *   storeUrl(store: RawStore): string,
 *   storeNow(store: RawStore): number,
 *   storeAct(store: RawStore, json: string): CallId,
 *   storeBeginOutage(store: RawStore): void,
 *   storeEndOutage(store: RawStore): void,
 * }} StoreCalls
 */
const native = /** @type {typeof addon & StoreCalls} */ (addon);

/** @type {(what: string, value: unknown) => number} */
const micros = (what, value) => input.date(what, value).getTime() * 1000;

/** @implements {api.Store} */
class Store {
  #raw;

  /** @param {api.StoreOptions} [options] */
  constructor(options) {
    input.checkKeys('options', options ?? {}, ['now', 'autoAdvance']);
    const now = input.optional(micros, 'now', options?.now);
    const autoAdvance = input.optional(input.flag, 'autoAdvance', options?.autoAdvance) ?? true;
    const raw = native.storeOpen(driver, now, autoAdvance);
    if ('kind' in raw) throw toError(raw);
    this.#raw = raw;
  }

  get url() {
    return native.storeUrl(this.#raw);
  }

  get now() {
    return new Date(native.storeNow(this.#raw) / 1000);
  }

  /** @type {api.Store['connect']} */
  connect(options) {
    return connect(this.url, options);
  }

  /** @type {api.Store['advance']} */
  async advance(duration) {
    await this.#act('advance', input.duration('duration', duration));
  }

  /** @type {api.Store['advanceTo']} */
  async advanceTo(when) {
    await this.#act('advance_to', micros('time', when));
  }

  /** @type {api.Store['hold']} */
  async hold(name) {
    await this.#act('hold', input.text('name', name));
  }

  /** @type {api.Store['release']} */
  async release(name) {
    await this.#act('release', input.text('name', name));
  }

  /** @type {api.Store['lose']} */
  async lose(name) {
    await this.#act('lose', input.text('name', name));
  }

  /** @type {api.Store['crash']} */
  async crash(name) {
    await this.#act('crash', input.text('name', name));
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
   * @param {string} action
   * @param {string | number} argument
   */
  #act(action, argument) {
    return call(() => native.storeAct(this.#raw, JSON.stringify({ [action]: argument })));
  }
}

module.exports = { Store };
