import type { NodeCron, ScheduledTask, TaskFn, TaskOptions } from 'node-cron';
import type { Client, JobOptions } from './index.js';

/**
 * node-cron's `schedule` and `createTask`, for jobs that run once for each due time, on one replica.
 * `options` are the defaults of every job.
 */
export function guard(
  nodeCron: Pick<NodeCron, 'createTask'>,
  client: Client,
  options?: JobOptions,
): GuardedCron;

export interface GuardedTaskOptions extends Omit<TaskOptions, 'distributed'> {
  /** The job's name in the store. Default: the function's name. */
  name?: string;
  /** This job's own options, or `false` for a job that runs on every replica. */
  lock?: JobOptions | false | undefined;
}

export interface GuardedCron {
  schedule(expression: string, job: TaskFn, options?: GuardedTaskOptions): ScheduledTask;
  createTask(expression: string, job: TaskFn, options?: GuardedTaskOptions): ScheduledTask;
  /**
   * Stops the guarded jobs' timers, ends their waits, and resolves when the running ones have
   * finished. SIGTERM and SIGINT start it too.
   */
  shutdown(): Promise<void>;
}
