// Turns the addon's numbered calls into promises, and its notifications into callbacks.

// Taken now, so that an application's fake timers don't stall its locks.
const { setImmediate } = require('node:timers');
const { addon } = require('./addon.js');
const { toError } = require('./errors.js');
const { debug, log } = require('./warnings.js');

/** @import { RawError, Receive } from './addon.js' */

/** @type {Map<number, { resolve(value: unknown): void, reject(reason: unknown): void }>} */
const calls = new Map();
/** @type {Map<number, (value: any) => void>} */
const subscribers = new Map();
let lastId = 0;
let keepsAlive = false;
let isDeliveryDue = false;

// Node answers a stream of wake-ups from other threads without turning its event loop. Going
// through an immediate gives timers and I/O their turn between batches.
const driver = addon.open(deliverSoon, Boolean(debug.enabled));

function deliverSoon() {
  if (!isDeliveryDue) setImmediate(deliver);
  isDeliveryDue = true;
}

function deliver() {
  isDeliveryDue = false;
  if (addon.deliver(driver, resolve, reject, notify, unsubscribe, log)) deliverSoon();
  else updateKeepAlive();
}

/** @type {Receive} */
function resolve(id, value) {
  calls.get(id)?.resolve(value);
  calls.delete(id);
}

/** @type {Receive} */
function reject(id, failure) {
  calls.get(id)?.reject(failure);
  calls.delete(id);
}

/** @type {Receive} */
function notify(id, value) {
  subscribers.get(id)?.(value);
}

/** @param {number} id */
function unsubscribe(id) {
  subscribers.delete(id);
}

function updateKeepAlive() {
  if (keepsAlive !== calls.size > 0) {
    keepsAlive = !keepsAlive;
    addon.keepAlive(driver, keepsAlive);
  }
}

/** Ids wrap round while they are still small integers to V8. */
function nextId() {
  do lastId = (lastId + 1) % 2 ** 30;
  while (calls.has(lastId) || subscribers.has(lastId));
  return lastId;
}

/**
 * @template T
 * @param {(id: number) => void} start One of the addon's calls.
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
async function call(start, signal) {
  signal?.throwIfAborted();
  const id = nextId();
  start(id);
  /** @type {Promise<T>} */
  const outcome = new Promise((resolve, reject) => calls.set(id, { resolve, reject }));
  // With a server that is near, the request goes out then, together with any others.
  deliverSoon();

  const cancel = () => {
    addon.cancel(driver, id);
    reject(id, undefined);
    updateKeepAlive();
  };
  signal?.addEventListener('abort', cancel);
  try {
    return await outcome;
  } catch (failure) {
    // Made here, so that its stack shows who was awaiting it.
    throw failure ? toError(/** @type {RawError} */ (failure)) : signal?.reason;
  } finally {
    signal?.removeEventListener('abort', cancel);
  }
}

/**
 * Keeps `callback` until the addon lets go of the id that this returns. It must not throw.
 *
 * @template T
 * @param {(value: T) => void} callback
 */
function subscribe(callback) {
  const id = nextId();
  subscribers.set(id, callback);
  return id;
}

module.exports = { driver, call, subscribe };
