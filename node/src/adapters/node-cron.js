// `tslock/node-cron`: node-cron's own `schedule`, with each due time run on one replica.

const { latestDue } = require('./due-times.js');
const { Jobs } = require('./jobs.js');

/** @import { ScheduledTask, TaskContext } from 'node-cron' */
/** @import * as api from 'tslock/node-cron' */

/**
 * node-cron's tasks have these too, though its types leave them out.
 *
 * @typedef {ScheduledTask & {
 *   timeMatcher: { getNextMatch(after: Date): Date },
 *   createContext(date: Date, execution: unknown): TaskContext,
 * }} InlineTask
 * @typedef {(context: TaskContext) => unknown} Handler
 */

const UNSUPPORTED = 'tslock/node-cron needs the module of node-cron 4.6 or a later 4.x';

/** @type {typeof api.guard} */
function guard(nodeCron, client, defaults) {
  if (typeof nodeCron?.createTask !== 'function') throw new TypeError(UNSUPPORTED);
  /** @type {Set<ScheduledTask>} */
  const tasks = new Set();
  const jobs = new Jobs(client, defaults ?? {}, () => {
    for (const task of tasks) task.stop();
  });

  /** @type {api.GuardedCron['createTask']} */
  function createTask(expression, work, given) {
    const { lock, ...options } = given ?? {};
    if (lock === false) return nodeCron.createTask(expression, work, options);
    const name = nameOf(work, options);
    /** @type {Handler} */
    let handle;
    const task = nodeCron.createTask(expression, (context) => handle(context), {
      ...options,
      name,
    });
    try {
      if (!('timeMatcher' in task && 'createContext' in task && 'getPattern' in task)) {
        throw new TypeError(UNSUPPORTED);
      }
      const { timezone } = options;
      const job = jobs.add(name, lock ?? {}, { due: new Date(0), nextDue: new Date(), timezone });
      task.on('task:destroyed', () => void (tasks.delete(task) && job.remove()));
      handle = attach(/** @type {InlineTask} */ (task), job, work, timezone);
    } catch (error) {
      task.destroy();
      throw error;
    }
    tasks.add(task);
    return task;
  }

  return {
    createTask,
    schedule(expression, work, options) {
      const task = createTask(expression, work, options);
      task.start();
      return task;
    },
    shutdown: () => jobs.shutdown(),
  };
}

/**
 * @param {unknown} work
 * @param {import('node-cron').TaskOptions} options
 */
function nameOf(work, { name, distributed }) {
  if (typeof work !== 'function') {
    throw new TypeError('the job must be a function; a background task cannot be guarded');
  }
  if (distributed) throw new RangeError('leave out distributed: tslock chooses the replica');
  if (name || work.name) return name || work.name;
  throw new TypeError('the job needs a name that is the same on every replica: pass { name }');
}

/**
 * @param {InlineTask} task
 * @param {import('./jobs.js').Job} job
 * @param {Handler} work
 * @param {string | undefined} timezone
 * @returns {Handler} What node-cron must call.
 */
function attach(task, job, work, timezone) {
  /** @param {number} after */
  const next = (after) => task.timeMatcher.getNextMatch(new Date(after)).getTime();
  /** @param {Date} due */
  const when = (due) => ({ due, nextDue: new Date(next(due.getTime())), timezone });
  /** @type {WeakMap<object, Handler>} */
  const ownExecutions = new WeakMap();

  /**
   * Makes a call through node-cron, which then logs and emits its failure as it does any other.
   *
   * @param {typeof job.run} call
   * @param {Date} due
   */
  function execute(call, due) {
    once(task, 'execution:started', ({ execution = {} }) => {
      const context = task.createContext(due, execution);
      ownExecutions.set(execution, () => call(when(due), () => work(context)));
    });
    task.execute().catch(() => {});
  }

  if (job.catchesUp) {
    const catchUp = () => execute(job.catchUp, new Date(latestDue(next, Date.now())));
    // Not at once: the caller has yet to add its listeners.
    once(task, 'task:started', () => void setImmediate(catchUp));
  }
  // node-cron drops a firing that a busy event loop has delayed by over a second.
  task.on('execution:missed', ({ date }) => {
    if (next(date.getTime()) > Date.now()) execute(job.run, date);
  });

  return (context) => {
    const own = context.execution && ownExecutions.get(context.execution);
    if (own) return own(context);
    const isByHand = context.execution?.reason === 'invoked';
    const occurrence = isByHand ? { again: true, attempts: undefined } : when(context.date);
    return job.run(occurrence, () => work(context));
  };
}

/**
 * node-cron's own `once` never removes its listener.
 *
 * @param {ScheduledTask} task
 * @param {Parameters<ScheduledTask['on']>[0]} event
 * @param {(context: TaskContext) => void} listener
 */
function once(task, event, listener) {
  task.on(event, function first(context) {
    task.off(event, first);
    listener(context);
  });
}

module.exports = { guard };
