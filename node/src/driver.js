// Turns the addon's numbered calls into promises, and its notifications into callbacks.

// Taken now, so that an application's fake timers don't stall its locks.
const { setImmediate } = require('node:timers');
const { addon } = require('./addon.js');
const { toError } = require('./errors.js');
const { debug, log } = require('./warnings.js');

/** @import { CallId, RawError } from './addon.js' */
/** @typedef {{ resolve(value: any): void, reject(failure?: RawError): void }} Pending */

/** @type {(Pending | undefined)[]} By id. The addon reuses the id of a call that has ended. */
const calls = [];
let callCount = 0;
/** @type {Map<number, (value: any) => void>} */
const subscribers = new Map();
let lastSubscriber = 0;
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
  if (addon.deliver(driver, settle, notify, unsubscribe, log)) deliverSoon();
  else updateKeepAlive();
}

/** @param {any[]} outcomes As `Batch` in bindings/node/src/convert.rs lays them out. */
function settle(...outcomes) {
  for (let index = 0; index < outcomes.length; index += 2) {
    const id = outcomes[index];
    if (id >= 0) end(id).resolve(outcomes[index + 1]);
    else end(~id).reject(outcomes[index + 1]);
  }
}

/** @param {CallId} id */
function end(id) {
  const pending = /** @type {Pending} */ (calls[id]);
  calls[id] = undefined;
  callCount--;
  return pending;
}

/** @type {(id: number, value: unknown) => void} */
function notify(id, value) {
  subscribers.get(id)?.(value);
}

/** @param {number} id */
function unsubscribe(id) {
  subscribers.delete(id);
}

function updateKeepAlive() {
  if (keepsAlive !== callCount > 0) {
    keepsAlive = !keepsAlive;
    addon.keepAlive(driver, keepsAlive);
  }
}

/**
 * @template T
 * @param {() => CallId} start One of the addon's calls.
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
async function call(start, signal) {
  signal?.throwIfAborted();
  const id = start();
  /** @type {Promise<T>} */
  const outcome = new Promise((resolve, reject) => {
    calls[id] = { resolve, reject };
  });
  const pending = calls[id];
  callCount++;
  // With a server that is near, the request goes out then, together with any others.
  deliverSoon();

  const cancel = () => {
    if (calls[id] !== pending) return;
    addon.cancel(driver, id);
    end(id).reject();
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
  // Ids wrap round while they are still small integers to V8.
  do lastSubscriber = (lastSubscriber + 1) % 2 ** 30;
  while (subscribers.has(lastSubscriber));
  subscribers.set(lastSubscriber, callback);
  return lastSubscriber;
}

module.exports = { driver, call, subscribe };
