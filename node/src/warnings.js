// What goes wrong in the background is a process warning, never an exception or a rejection.

const { debuglog, inspect } = require('node:util');

/** Prints under NODE_DEBUG=tslock. */
const debug = debuglog('tslock');

/**
 * @param {string} message
 * @param {unknown} [cause]
 */
function warn(message, cause) {
  const detail = cause === undefined ? undefined : inspect(cause);
  process.emitWarning(message, { type: 'TslockWarning', detail });
}

/**
 * A line of the core's log.
 *
 * @param {boolean} isWarning
 * @param {string} text
 */
function log(isWarning, text) {
  if (isWarning) warn(text);
  else debug('%s', text);
}

/**
 * Runs a callback of the user's, whose failure must not touch a lock.
 *
 * @param {string} what
 * @param {() => unknown} callback
 * @returns {Promise<void>} It never rejects.
 */
async function contain(what, callback) {
  try {
    await callback();
  } catch (error) {
    warn(`${what} failed`, error);
  }
}

module.exports = { contain, debug, log, warn };
