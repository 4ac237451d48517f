// `client.locked`: a job whose name and key may depend on its arguments.

const { toError } = require('./errors.js');
const input = require('./input.js');
const { CALL_KEYS, checkOptions, readOptions } = require('./options.js');

/** @import * as api from 'tslock' */
/** @import { Runner } from './runner.js' */

const KEYS = [...CALL_KEYS, 'onSkip'];

/**
 * @param {InstanceType<typeof Runner>} runner
 * @param {string | Function} name
 * @param {Function} task
 * @param {api.LockedOptions<any, any>} [given]
 * @returns {api.LockedFunction<any, any, any>}
 */
function locked(runner, name, task, given) {
  if (typeof name !== 'function') input.checkName(name);
  input.checkTask(task);
  const once = given?.once;
  /** @param {() => unknown} key */
  const optionsFor = (key) => {
    if (typeof once !== 'function') return readOptions(given, KEYS);
    const value = input.text('the result of once', key());
    return readOptions(Object.create(given ?? null, { once: { value } }), KEYS);
  };
  checkOptions(optionsFor(() => 'key'));
  const raises = readOnSkip(given?.onSkip);
  refuseField('name', name, task);
  refuseField('once', once, task);

  /** @type {(self: unknown, args: unknown[]) => Parameters<typeof runner.execute>} */
  const callFor = (self, args) => [
    typeof name === 'function' ? name.apply(self, args) : name,
    () => task.apply(self, args),
    optionsFor(() => /** @type {Function} */ (once).apply(self, args)),
  ];

  /** @type {(this: unknown, ...args: unknown[]) => Promise<unknown>} */
  async function job(...args) {
    const { outcome, why } = await runner.execute(...callFor(this, args));
    if (why && (outcome.isFailure || raises)) throw toError(why);
    return outcome.value;
  }
  /** @type {api.LockedFunction<any, any, any>['catchUp']} */
  const catchUp = async (within, settings, ...args) => {
    input.checkKeys('options', settings ?? {}, ['each']);
    const [chosen, bound, options] = callFor(undefined, args);
    return await runner.catchUp(chosen, bound, options, within, settings?.each);
  };
  // Schedulers name a job after its function.
  return Object.assign(Object.defineProperty(job, 'name', { value: task.name }), { catchUp });
}

/** @param {unknown} onSkip */
function readOnSkip(onSkip) {
  const choice = input.optional(input.text, 'onSkip', onSkip);
  if (choice === undefined || choice === 'raise') return choice === 'raise';
  throw new RangeError("onSkip must be 'raise', or be left out");
}

/**
 * Text such as '{invoice}' is not filled in, so every call would share it, and only one would run.
 *
 * @param {string} what
 * @param {unknown} text
 * @param {Function} task
 */
function refuseField(what, text, task) {
  if (typeof text !== 'string') return;
  for (const [, field] of text.matchAll(/\{\s*([\p{ID_Continue}$]+)[^{}]*\}/gu)) {
    if (!parametersOf(task).includes(field)) continue;
    throw new RangeError(
      `${what} is plain text, so every call would have the same {${field}}; ` +
        "give a function of the job's arguments instead",
    );
  }
}

/**
 * The names in a function's parameter list. A bound or minified function has lost them.
 *
 * @param {Function} task
 * @returns {string[]}
 */
function parametersOf(task) {
  const source = Function.prototype.toString.call(task);
  const head = /^([^(]*?)=>|\(((?:[^()]|\([^()]*\))*)\)/.exec(source);
  const withoutDefaults = (head?.[1] ?? head?.[2] ?? '').replace(/=[^,{}]*/g, '');
  return withoutDefaults.match(/[\p{ID_Continue}$]+/gu) ?? [];
}

module.exports = { locked };
