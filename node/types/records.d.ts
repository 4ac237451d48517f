// What calls take and give.
// `make declarations` writes this file from the Rust source. Don't edit it.

/** Milliseconds, or text such as `'500ms'`, `'30s'`, `'1h30m'`, `'2d'` or `'PT5M'`. */
export type Duration = number | string;

/**
 * What happened. More kinds may come.
 * - `'attempt'`: A call began trying for the lock. A wait is one attempt.
 * - `'acquired'`: The lock was taken; `elapsed` is how long that took.
 * - `'skipped'`: The call was skipped, for `reason`; `elapsed` is how long it tried.
 * - `'renewed'`: The lock was extended, by hand or in the background.
 * - `'lost'`: Exclusivity can no longer be vouched for; `error` says why.
 * - `'released'`: The lock was given back; `elapsed` is how long it was held.
 * - `'task_started'`: A task began, for `occurrence`.
 * - `'task_finished'`: A task ended, with `result`; `elapsed` is how long it ran.
 * - `'error'`: The store failed; see `error`.
 */
export type EventKind =
  | 'attempt'
  | 'acquired'
  | 'skipped'
  | 'renewed'
  | 'lost'
  | 'released'
  | 'task_started'
  | 'task_finished'
  | 'error'
  | (string & {});

/**
 * Why a task was skipped or a lock refused. More reasons may come.
 * - `'held'`: Someone else has the lock.
 * - `'running'`: This occurrence is running elsewhere.
 * - `'done'`: This occurrence has succeeded. A tick whose result isn't known counts as done.
 * - `'exhausted'`: Every allowed attempt at this occurrence has failed or crashed, or an operator
 *   stopped it.
 * - `'missed'`: The next due time came before this one could be started.
 * - `'paused'`: An operator has paused the job.
 */
export type SkipReason =
  'held' | 'running' | 'done' | 'exhausted' | 'missed' | 'paused' | (string & {});

/**
 * How a run ended, or why a due time had none. More results may come.
 * - `'running'`: It still has its lock.
 * - `'succeeded'`: Its task returned.
 * - `'failed'`: Its task failed or was cancelled.
 * - `'lost'`: It lost its lock before it ended, so another run may have overlapped it.
 * - `'crashed'`: Its lock ended with no result recorded.
 * - `'missed'`: A due time that had no run.
 * - `'paused'`: A due time that had no run because the job was paused.
 */
export type RunResult =
  'running' | 'succeeded' | 'failed' | 'lost' | 'crashed' | 'missed' | 'paused' | (string & {});

/** One step in a lock's life. */
export interface LockEvent {
  /** What happened. */
  kind: EventKind;
  /** The lock's name. */
  name: string;
  /** Who has the lock: this client when acquired, the other when skipped. */
  holder?: string;
  /** Why the call was skipped. */
  reason?: SkipReason;
  /** How long the step took; see `EventKind`. In milliseconds. */
  elapsed?: number;
  /** The cause of a loss or failure. */
  error?: Error;
  /** The occurrence of a task that has one. */
  occurrence?: string;
  /** Which attempt at its occurrence the task is. */
  attempt?: number;
  /** How the task ended. */
  result?: RunResult;
}

/** A held lock, as the store shows it. With `slots`, it shows the lowest slot that is held. */
export interface LockStatus {
  /** The lock's name. */
  name: string;
  /** Who holds it, or `unknown` if what is stored doesn't say. */
  holder: string;
  /** When it was taken, if what is stored says. */
  acquiredAt: Date | undefined;
  /** When it ends unless it is extended, if the store tells. */
  expiresAt: Date | undefined;
  /** How many of its slots are held, which is 1 for a plain lock. */
  slotsHeld: number;
}

/** One run of a task. */
export interface Run {
  /** Its `once` key, or its due time or tick as in `2026-03-03T08:00:00Z`. */
  occurrence: string | undefined;
  /** Which attempt at the occurrence it was, counted from 1. */
  attempt: number;
  /** Who ran it. */
  holder: string;
  /** By the holder's clock. */
  startedAt: Date;
  /** `undefined` while it runs, and after a crash. */
  finishedAt: Date | undefined;
  /** How it ended. */
  result: RunResult;
  /** The exit status or the error's type. Never the error's message, which may hold secrets. */
  detail: string | undefined;
}

/** A held lock, or a job with a history. */
export interface Listing {
  /** The lock's name. */
  name: string;
  /** Whether it is held now. */
  held: boolean;
  /** Who holds it, or its lowest slot that is held. */
  holder: string | undefined;
  /** When it was taken, if what is stored says. */
  acquiredAt: Date | undefined;
  /** When it ends unless it is extended, if the store tells. */
  expiresAt: Date | undefined;
  /** How many of its slots are held. */
  slotsHeld: number;
  /** Its latest run. */
  lastRun: Run | undefined;
  /** The results of its recent runs, and its missed and paused due times, newest first. */
  recent: RunResult[];
  /** What is wrong with its lock or its history, if one of them can't be read. */
  error: string | undefined;
}

/**
 * What `check` makes of a job. More states may come.
 * - `'ok'`: Its latest run succeeded, and none is missing.
 * - `'running'`: Its latest run is under way, and none is missing.
 * - `'failed'`: No run has succeeded since one failed, was lost or crashed, or a `once` key is
 *   left undone.
 * - `'overdue'`: A due time has passed with no run, or its last success is too old.
 * - `'paused'`: An operator has paused it.
 * - `'unknown'`: It has no history, or one that can't be read.
 */
export type JobState =
  'ok' | 'running' | 'failed' | 'overdue' | 'paused' | 'unknown' | (string & {});

/** Whether a job is getting done. */
export interface Health {
  /** The job's name. */
  name: string;
  /** The verdict. */
  state: JobState;
  /** Whether the state is `ok`, `running` or `paused`. */
  isHealthy: boolean;
  /** Its latest run. */
  lastRun: Run | undefined;
  /** When a run last succeeded. */
  lastSuccessAt: Date | undefined;
  /** The first due time of its `schedule` that has had no run. */
  nextDueAt: Date | undefined;
  /** How many runs in a row have failed, crashed or lost their lock. */
  consecutiveFailures: number;
  /** How many due times have had no run by the time that the next one came. */
  missedTotal: number;
  /** What is wrong with its history, if that can't be read. */
  error: string | undefined;
}

/** A pause that is in force. */
export interface Pause {
  /** When it ends. */
  until: Date;
  /** The reason that was given. */
  reason: string | undefined;
  /** Who paused the job. */
  holder: string;
}

/** What became of one due time. */
export interface DueState {
  /** The due time. */
  at: Date;
  /** `succeeded`, `failed`, `crashed`, `running`, `missed` or `paused`. */
  state: RunResult;
}

/** All that says why a job did or didn't run. */
export interface Description {
  /** The job's name. */
  name: string;
  /** What `check` makes of it. */
  state: JobState;
  /** Its stored schedule. A job whose scheduler gives its own due times has none. */
  schedule: string | undefined;
  /** The zone of its due times. */
  timezone: string | undefined;
  /** The coming due time, or the first one after its pause. */
  nextDueAt: Date | undefined;
  /** The pause that is in force. */
  pause: Pause | undefined;
  /** Who holds its lock. */
  holder: string | undefined;
  /** Its latest run. */
  lastRun: Run | undefined;
  /** Its last 20 due times, newest first. */
  due: DueState[];
  /** Its `once` keys that have failed or crashed, and are not done. */
  unfinishedKeys: string[];
  /** The `once` key that was asked about. */
  key: string | undefined;
  /** What became of that key, unless it was never started. */
  keyState: RunResult | undefined;
}

export interface CheckOptions {
  /** How long after a due time of its `schedule` a job that has not started is overdue. */
  lateAfter?: Duration | undefined;
  /** A job whose last success is older than this is overdue, whether or not it has a `schedule`. */
  maxAge?: Duration | undefined;
}
