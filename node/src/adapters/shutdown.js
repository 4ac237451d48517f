// Holds off the exit that SIGTERM or SIGINT would bring, until the running jobs have finished.

const { signals } = require('node:os').constants;

/** @typedef {{ shutdown(): Promise<void>, client: import('tslock').Client }} Drainable */

const SIGNALS = /** @type {const} */ (['SIGTERM', 'SIGINT']);
/** @type {Set<Drainable>} */
const watched = new Set();
let isDraining = false;

/** @param {Drainable} jobs */
function drainOnSignal(jobs) {
  // First in line, so that it can still see a listener that was added with `once`.
  if (watched.size === 0) for (const signal of SIGNALS) process.prependListener(signal, onSignal);
  watched.add(jobs);
}

/** @param {Drainable} jobs */
function unwatch(jobs) {
  watched.delete(jobs);
  if (watched.size === 0) for (const signal of SIGNALS) process.off(signal, onSignal);
}

/**
 * An application that listens too decides for itself when to exit. A second signal doesn't wait.
 *
 * @param {NodeJS.Signals} signal
 */
async function onSignal(signal) {
  const [isAlone, all] = [process.listenerCount(signal) === 1, [...watched]];
  if (!isDraining) {
    isDraining = true;
    await Promise.allSettled(all.map((jobs) => jobs.shutdown()));
    // This gives back a lock that was won just as its wait was ended.
    if (isAlone) await Promise.allSettled(all.map((jobs) => jobs.client.close()));
    isDraining = false;
  }
  if (!isAlone) return;
  all.forEach(unwatch);
  process.kill(process.pid, signal);
  // A container's first process can't be killed by a signal of its own.
  process.exit(128 + signals[signal]);
}

module.exports = { drainOnSignal, unwatch };
