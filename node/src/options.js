// A call's options, which go to the core by its own table.

const { addon } = require('./addon.js');
const { toError } = require('./errors.js');
const input = require('./input.js');

/** @import { OptionKind, Packed } from './addon.js' */
/** @typedef {{ numbers: number[], texts?: string[], signal?: AbortSignal }} CallOptions */

/** @type {Record<OptionKind, (what: string, value: unknown) => number | string>} */
const READERS = {
  // The core reads a duration's text, since it knows which may be 'forever'.
  duration: (what, value) => (typeof value === 'string' ? value : input.duration(what, value)),
  count: input.count,
  flag: (what, value) => Number(input.flag(what, value)),
  text: input.text,
  time: (what, value) =>
    typeof value === 'string'
      ? input.text(what, value)
      : input.date(what, value, 'a Date or a string').toISOString(),
};

const TABLE = new Map(
  addon.optionTable().map(({ name, kind }, index) => [name, { index, read: READERS[kind] }]),
);
const CALL_KEYS = [...TABLE.keys(), 'signal'];

/** @type {CallOptions} */
const NO_OPTIONS = { numbers: Array.from(TABLE, () => NaN) };
const buffer = new Float64Array(TABLE.size);

/**
 * Checks the options' types, and lays them out as bindings/node/src/options.rs describes.
 *
 * @param {any} given
 * @returns {CallOptions}
 */
function readOptions(given, keys = CALL_KEYS) {
  if (given === undefined || given === null) return NO_OPTIONS;
  input.checkKeys('options', given, keys);
  input.optional(checkOnLost, 'onLost', given.onLost);
  /** @type {string[] | undefined} */
  let texts;
  const numbers = NO_OPTIONS.numbers.slice();
  // Looking up every option is slow, but is the only way to find a class's getters.
  const isPlain = Object.getPrototypeOf(given) === Object.prototype;
  for (const name of isPlain ? Object.keys(given) : keys) {
    const option = TABLE.get(name);
    const value = option && input.optional(option.read, name, given[name]);
    if (!option || value === undefined) continue;
    if (typeof value === 'string') {
      texts ??= [];
      numbers[option.index] = -texts.push(value);
    } else {
      numbers[option.index] = value;
    }
  }
  return { numbers, texts, signal: input.optional(input.abortSignal, 'signal', given.signal) };
}

/**
 * Taking the other choice would promise what JavaScript can't do.
 *
 * @param {string} what
 * @param {unknown} choice
 */
function checkOnLost(what, choice) {
  if (input.text(what, choice).trim().toLowerCase() === 'continue') return;
  throw new RangeError(
    `${what} can only be 'continue', since a promise can't be cancelled; use lock.signal to stop`,
  );
}

/**
 * Options as the addon takes them. They are good until the next call of this: making a typed array
 * for each lock would cost more than all the rest of its conversions.
 *
 * @param {CallOptions} options
 * @returns {Packed}
 */
function pack({ numbers, texts }) {
  buffer.set(numbers);
  return [buffer, texts];
}

/**
 * Refuses now what a task's call would refuse later.
 *
 * @param {CallOptions} options
 */
function checkOptions(options) {
  const error = addon.checkOptions(...pack(options));
  if (error) throw toError(error);
}

module.exports = { CALL_KEYS, checkOptions, pack, readOptions };
