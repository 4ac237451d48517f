// The calls that neither take a lock nor give one back.
// `make declarations` writes this file from the Rust source. Don't edit it.

const input = require('./input.js');

/** @import * as api from 'tslock' */
/** @typedef {(request: unknown[]) => Promise<any>} Ask */

class ClientCalls {
  #ask;

  /** @param {Ask} ask */
  constructor(ask) {
    this.#ask = ask;
  }

  /** @type {api.Client['status']} */
  async status(name) {
    return await this.#ask(['status', input.text('name', name)]);
  }

  /** @type {api.Client['forceUnlock']} */
  async forceUnlock(name) {
    return await this.#ask(['force_unlock', input.text('name', name)]);
  }

  /** @type {api.Client['history']} */
  async history(name) {
    return await this.#ask(['history', input.text('name', name)]);
  }

  /** @type {api.Client['list']} */
  async list(prefix) {
    return await this.#ask(['list', input.text('prefix', prefix ?? '')]);
  }

  /** @type {api.Client['check']} */
  async check(names, options) {
    input.checkKeys('options', options ?? {}, ['lateAfter', 'maxAge']);
    return await this.#ask([
      'check',
      input.optional(input.texts, 'names', names),
      {
        late_after: input.optional(input.duration, 'lateAfter', options?.lateAfter),
        max_age: input.optional(input.duration, 'maxAge', options?.maxAge),
      },
    ]);
  }

  /** @type {api.Client['describe']} */
  async describe(name, options) {
    input.checkKeys('options', options ?? {}, ['once']);
    return await this.#ask([
      'describe',
      input.text('name', name),
      input.optional(input.text, 'once', options?.once),
    ]);
  }

  /** @type {api.Client['pause']} */
  async pause(name, options) {
    input.checkKeys('options', options ?? {}, ['duration', 'reason']);
    return await this.#ask([
      'pause',
      input.text('name', name),
      input.duration('duration', options?.duration ?? '1d'),
      input.optional(input.text, 'reason', options?.reason),
    ]);
  }

  /** @type {api.Client['resume']} */
  async resume(name) {
    return await this.#ask(['resume', input.text('name', name)]);
  }

  /** @type {api.Client['stop']} */
  async stop(name) {
    return await this.#ask(['stop', input.text('name', name)]);
  }

  /** @type {api.Client['forget']} */
  async forget(name, ...rest) {
    const [options] = rest;
    if (rest.length > 0) input.checkKeys('options', options, ['once']);
    return await this.#ask([
      'forget',
      input.text('name', name),
      options && input.text('once', options.once),
    ]);
  }

  /** @type {api.Client['prune']} */
  async prune() {
    return await this.#ask(['prune']);
  }
}

class LockCalls {
  #ask;

  /** @param {Ask} ask */
  constructor(ask) {
    this.#ask = ask;
  }

  /** @type {api.Lock['extend']} */
  async extend(duration) {
    await this.#ask(['extend', input.duration('duration', duration)]);
  }

  /** @type {api.Lock['renew']} */
  async renew(duration) {
    await this.#ask(['renew', input.duration('duration', duration)]);
  }

  /** @type {api.Lock['autoRenew']} */
  async autoRenew(interval, maxLifetime) {
    await this.#ask([
      'auto_renew',
      input.duration('interval', interval),
      input.duration('maxLifetime', maxLifetime),
    ]);
  }
}

module.exports = { ClientCalls, LockCalls };
