// The clock and the timers that a TSLock program may replace.

/** @import * as api from 'tslock/compat' */

/** Node runs a longer interval every millisecond. */
const LONGEST_INTERVAL = 2 ** 31 - 1;

/** @type {(() => number) | undefined} */
let replacement;

/** @type {typeof api.ClockProvider} */
const ClockProvider = {
  now: () => Math.trunc(replacement ? replacement() : Date.now()),
  setClock(clock) {
    replacement = clock;
  },
  resetClock() {
    replacement = undefined;
  },
};

/** Counts milliseconds by the program's clock if it has set one, else by the monotonic clock. */
function startStopwatch() {
  const read = replacement ? ClockProvider.now : () => performance.now();
  const started = read();
  return () => Math.max(0, read() - started);
}

/** @implements {api.DefaultScheduler} */
class DefaultScheduler {
  /** @type {api.Scheduler['setInterval']} */
  setInterval(callback, millis) {
    const timer = setInterval(callback, Math.min(millis, LONGEST_INTERVAL));
    // Under jsdom a timer is a number.
    timer.unref?.();
    return { clear: () => clearInterval(timer) };
  }
}

module.exports = { ClockProvider, DefaultScheduler, startStopwatch };
