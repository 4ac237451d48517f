// Renews the lock of a provider that is not tslock's. The core says when to write, for how long,
// and when the lock is lost; this file makes the calls.

const { setTimeout: sleep } = require('node:timers/promises');
const { addon } = require('../addon.js');
const { LockLostError, toError } = require('../errors.js');
const { warn } = require('../warnings.js');

/** @import * as api from 'tslock/compat' */

/**
 * @typedef {object} Host
 * @property {() => number} now Milliseconds since just before the lock was asked for.
 * @property {api.Scheduler} scheduler
 * @property {(error: Error) => void} onLoss
 */

class ForeignLease {
  #handle;
  #name;
  #host;
  #rules;
  #timer;
  /** Aborts at the unlock or the loss. */
  #end = new AbortController();
  /** @type {Promise<void> | undefined} */
  #renewal;
  /** @type {unknown} */
  #lastError;

  /**
   * @param {api.SimpleLock} handle
   * @param {api.LockConfiguration} config
   * @param {Host} host
   */
  constructor(handle, { name, lockAtMostFor, lockAtLeastFor }, host) {
    this.#handle = handle;
    this.#name = name;
    this.#host = host;
    this.#rules = new addon.Lease(lockAtMostFor, lockAtLeastFor);
    this.#timer = host.scheduler.setInterval(() => this.#tick(), this.#rules.timeToRenewal(0));
  }

  /** Also reports a loss, the first time that it finds one. */
  isHeld() {
    const loss = this.#rules.checkHeld(this.#name, this.#host.now());
    if (loss && !this.#end.signal.aborted) {
      this.#stop();
      warn(loss.message, this.#lastError);
      this.#host.onLoss(new LockLostError(loss.message, { cause: this.#lastError }));
    }
    return !loss;
  }

  async unlock() {
    if (this.isHeld()) this.#stop();
    await this.#renewal;
    // A lost lock may be another's by now, and not every provider checks before it deletes.
    if (this.isHeld()) await this.#handle.unlock();
  }

  #stop() {
    this.#timer.clear();
    this.#end.abort();
  }

  /** A tick during a renewal still finds the loss of a lock whose provider has hung. */
  #tick() {
    if (!this.isHeld()) return undefined;
    this.#renewal ??= this.#renew().finally(() => {
      this.#renewal = undefined;
    });
    return this.#renewal;
  }

  async #renew() {
    const { signal } = this.#end;
    while (!signal.aborted && this.isHeld()) {
      try {
        await this.#write();
        this.isHeld();
        return;
      } catch (error) {
        if (!this.#lastError) warn(`renewing lock ${JSON.stringify(this.#name)} failed`, error);
        this.#lastError = error;
        this.#rules.handleFailed(this.#host.now());
      }
      const pause = this.#rules.timeToRenewal(this.#host.now());
      await sleep(pause, undefined, { ref: false, signal }).catch(() => {});
    }
  }

  async #write() {
    const write = this.#rules.beginRenewal(this.#host.now());
    if ('kind' in write) throw toError(write);
    const next = await this.#handle.extend(Math.ceil(write.ttl), Math.ceil(write.minimum));
    this.#lastError = undefined;
    if (!next) return this.#rules.handleGone();
    this.#handle = next;
    this.#rules.handleConfirmed(this.#host.now());
  }
}

module.exports = { ForeignLease };
