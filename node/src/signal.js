// A lock's `signal`. A task that knows of its loss has not done its work, even if it returns, so
// this tells the core whether it does.

const { getEventListeners } = require('node:events');
const { addon } = require('./addon.js');
const { subscribe } = require('./driver.js');
const { LockLostError, toError } = require('./errors.js');

/** @import { RawClient, RawLock } from './addon.js' */

class LossSignal {
  #controller = new AbortController();
  #hasFired = false;
  #name;
  /** Weak, so that a signal keeps no lock from being collected. */
  #lock;

  /**
   * @param {RawClient} client
   * @param {RawLock} lock
   * @param {string} name
   */
  constructor(client, lock, name) {
    this.#name = name;
    this.#lock = new WeakRef(lock);
    addon.onFired(subscribe(this.#fire.bind(this)), client, lock);
    this.#watch('aborted');
    this.#watch('reason');
    this.#watch('throwIfAborted');
  }

  get signal() {
    this.#poll();
    return this.#controller.signal;
  }

  /** @param {keyof AbortSignal} member */
  #watch(member) {
    const { signal } = this.#controller;
    const get = () => {
      this.#poll();
      if (this.#hasFired) this.#markTold();
      return Reflect.get(AbortSignal.prototype, member, signal);
    };
    Object.defineProperty(signal, member, { get, configurable: true });
  }

  /** Code that has not yielded to the event loop has yet to get the notice. */
  #poll() {
    const lock = this.#lock.deref();
    if (!this.#hasFired && lock && addon.loss(lock)) this.#fire();
  }

  #fire() {
    if (this.#hasFired) return;
    this.#hasFired = true;
    if (isListenedTo(this.#controller.signal)) this.#markTold();
    const lock = this.#lock.deref();
    const loss = lock && addon.loss(lock);
    const unexplained = () => new LockLostError(`lock ${JSON.stringify(this.#name)} was lost`);
    this.#controller.abort(loss ? toError(loss) : unexplained());
  }

  #markTold() {
    const lock = this.#lock.deref();
    if (lock) addon.markTold(lock);
  }
}

/**
 * `AbortSignal.any` adds no listener. On a runtime that hides what it does add, any signal may have
 * been handed on.
 *
 * @param {AbortSignal} signal
 */
function isListenedTo(signal) {
  const probe = new AbortController().signal;
  AbortSignal.any?.([probe]);
  return !isFollowed(probe) || isFollowed(signal) || getEventListeners(signal, 'abort').length > 0;
}

/** @param {AbortSignal} signal */
function isFollowed(signal) {
  const keys = Object.getOwnPropertySymbols(signal);
  return keys.some((key) => key.description === 'kDependantSignals' && Reflect.get(signal, key));
}

module.exports = { LossSignal };
