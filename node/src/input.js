// Checks the types of arguments. What their values may be is the core's to say.

const { isDate } = require('node:util').types;
const { addon } = require('./addon.js');
const { toError } = require('./errors.js');

/**
 * Shows only the value's type: it may hold a password.
 *
 * @param {string} what
 * @param {string} expected
 * @param {unknown} value
 */
function wrongType(what, expected, value) {
  const type = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  return new TypeError(`${what} must be ${expected}, but got ${type}`);
}

/**
 * @param {string} what
 * @param {unknown} value
 * @returns {string}
 */
function text(what, value) {
  if (typeof value !== 'string') throw wrongType(what, 'a string', value);
  // UTF-8 has no form for half of a pair, so different names would become one.
  if (!value.isWellFormed()) throw new RangeError(`${what} has a lone surrogate`);
  return value;
}

/**
 * @param {string} what
 * @param {unknown} value
 * @returns {number} Milliseconds.
 */
function duration(what, value) {
  if (typeof value === 'string') {
    const parsed = addon.parseDuration(value);
    if (typeof parsed === 'number') return parsed;
    throw new RangeError(`${what}: ${parsed.message}`);
  }
  if (typeof value !== 'number') throw wrongType(what, "milliseconds or text like '30s'", value);
  if (value >= 0 && value < Infinity) return value;
  throw new RangeError(`${what} is ${value}, but must be a finite number and not negative`);
}

/**
 * @param {string} what
 * @param {unknown} value
 * @returns {Date}
 */
function date(what, value, expected = 'a Date') {
  // `instanceof` would refuse a real date while fake timers have replaced the class.
  if (!isDate(value)) throw wrongType(what, expected, value);
  if (Number.isNaN(value.getTime())) throw new RangeError(`${what} is an invalid date`);
  return value;
}

/**
 * @param {string} what
 * @param {unknown} value
 * @returns {string[]}
 */
function texts(what, value) {
  if (!Array.isArray(value)) throw wrongType(what, 'an array of strings', value);
  return Array.from(value, (item, index) => text(`${what}[${index}]`, item));
}

/**
 * @param {string} what
 * @param {unknown} value
 * @returns {number}
 */
function count(what, value) {
  if (typeof value !== 'number') throw wrongType(what, 'a number', value);
  if (Number.isInteger(value)) return value;
  throw new RangeError(`${what} is ${value}, but must be a whole number`);
}

/**
 * @param {string} what
 * @param {unknown} value
 * @returns {boolean}
 */
function flag(what, value) {
  if (typeof value !== 'boolean') throw wrongType(what, 'true or false', value);
  return value;
}

/**
 * @param {string} what
 * @param {unknown} value
 */
function checkFunction(what, value) {
  if (typeof value !== 'function') throw wrongType(what, 'a function', value);
}

/** @param {unknown} task */
function checkTask(task) {
  checkFunction('task', task);
  if (Object.prototype.toString.call(task).endsWith('GeneratorFunction]')) {
    throw new TypeError('task is a generator function, whose work would run after the unlock');
  }
}

/**
 * @param {string} what
 * @param {unknown} options
 * @param {readonly string[]} known
 */
function checkKeys(what, options, known) {
  if (typeof options !== 'object' || options === null || Symbol.iterator in options) {
    throw wrongType(what, 'a plain object', options);
  }
  for (const key in options) {
    if (!known.includes(key)) {
      throw new TypeError(`unknown key ${JSON.stringify(key)} in ${what}; use ${known.join(', ')}`);
    }
  }
}

/**
 * Reads an option that may be left out, as `undefined` or `null`.
 *
 * @template T
 * @param {(what: string, value: unknown) => T} read
 * @param {string} what
 * @param {unknown} value
 */
function optional(read, what, value) {
  return value === undefined || value === null ? undefined : read(what, value);
}

/**
 * @param {string} what
 * @param {unknown} value
 * @returns {AbortSignal}
 */
function abortSignal(what, value) {
  if (value instanceof AbortSignal) return value;
  throw wrongType(what, 'an AbortSignal', value);
}

/**
 * Refuses now a name that a call would refuse later.
 *
 * @param {unknown} name
 */
function checkName(name) {
  const failure = addon.checkName(text('name', name));
  if (failure) throw toError(failure);
}

module.exports = {
  abortSignal,
  checkFunction,
  checkKeys,
  checkName,
  checkTask,
  count,
  date,
  duration,
  flag,
  optional,
  texts,
  text,
  wrongType,
};
