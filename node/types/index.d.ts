/// <reference lib="es2022.error" />
/// <reference lib="esnext.disposable" />

import type { ClientCalls, LockCalls } from './calls.js';
import type { Duration, LockEvent, SkipReason } from './records.js';

export * from './records.js';

/**
 * Checks the settings and makes a client. It does no I/O.
 *
 * With no URL it reads `TSLOCK_URL`. With neither it throws a `RangeError`.
 */
export function connect(url?: string | URL, options?: ClientOptions): Client;

/** The lock of the innermost task that this code runs in, while that task runs. */
export function currentLock(): Lock | undefined;

/** These win over the URL's parameters. */
export interface ClientOptions {
  /** Keeps these locks apart from those of other envs in the same store. Default: `default`. */
  env?: string | undefined;
  /** The name that others see as the holder. Default: `host:pid`. */
  holder?: string | undefined;
  /** How long one call to the store may take, connecting included. Default: 2 s. */
  timeout?: Duration | undefined;
  /** With `false`, a missing URL means locks on this machine only, and a warning. Default: true. */
  requireUrl?: boolean | undefined;
  /** Gets every event, in order. It may call the client, and its failure is only a warning. */
  onEvent?: ((event: LockEvent) => unknown) | undefined;
}

/** With no options, a lock is held while its process lives, and free about 40 s after a crash. */
export interface LockOptions {
  /** The limit: the lock ends then, even if its holder is hung or dead. Reaching it is a loss. */
  lockAtMostFor?: Duration | undefined;
  /** The minimum, from acquisition. An earlier unlock or crash leaves the lock taken until then. */
  lockAtLeastFor?: Duration | undefined;
  /**
   * Stores the lock for only this long, and extends it in the background until unlock or the limit.
   * Default: 30 s, or up to 2 min for a due time's last attempt. A plain lock with a limit has none.
   */
  lease?: Duration | undefined;
  /**
   * Keeps trying for this long, or `'forever'`, while the lock is held. Default: until the key is
   * done with `once`, until the next due time with `schedule`, and else not at all.
   */
  wait?: Duration | undefined;
  /** The longest pause between attempts while waiting. Default: 500 ms, rising to 5 s for a job. */
  retryInterval?: Duration | undefined;
  /** Runs the job once per tick of its schedule, given the shortest gap in that schedule. */
  tick?: Duration | undefined;
  /**
   * Whether a wait goes on while the store is failing. Default: true with `schedule`, `once`,
   * `attempts` or an endless wait.
   */
  retryErrors?: boolean | undefined;
  /** Gives the lock a fencing token, `lock.fence`. */
  fence?: boolean | undefined;
  /** How many may hold the lock at once, from 1 to 1,000. Each has its own `lock.slot`. */
  slots?: number | undefined;
  /** Waits in a queue, and is served in order of arrival. */
  fair?: boolean | undefined;
  /**
   * After a lease runs out, keeps rivals out for this long, so that its holder can stop. Default: a
   * third of the lease, and at most 10 s.
   */
  grace?: Duration | undefined;
  /** Cancels the acquisition, which rejects with its reason. It has no effect after that. */
  signal?: AbortSignal | undefined;
}

/** A task fails if it throws, if it rejects, or if it returns after it was told of a loss. */
export interface TaskOptions extends LockOptions {
  /** The job's cron expression, or an interval such as `@every 5m`. The call is for the latest due time. */
  schedule?: string | undefined;
  /** The IANA zone of `schedule`, such as `Europe/Paris`. Default: the machine's. */
  timezone?: string | undefined;
  /** The due time that the call is for: an instant, or a local date that has just one. */
  due?: Date | string | undefined;
  /** The due time after `due`. A scheduler that gives both needs no `schedule`. */
  nextDue?: Date | string | undefined;
  /** A key, such as `v42`. The task runs until it has succeeded for this key, and never after. */
  once?: string | undefined;
  /**
   * How many calls may start an occurrence before one succeeds, from 1 to 1,000. Default: 1, or no
   * limit with `once`.
   */
  attempts?: number | undefined;
  /** How long a waiting call pauses before it takes over a failed run. Default: 10 s, doubling. */
  attemptDelay?: Duration | undefined;
  /** Runs even if the occurrence is done or out of attempts. */
  again?: boolean | undefined;
  /** How long runs are remembered. It also gives a plain task a history. */
  keepFor?: Duration | undefined;
  /** A promise can't be cancelled, so a task always runs on. `lock.signal` tells it to stop. */
  onLost?: 'continue' | undefined;
}

/** The options of a job under a scheduler's adapter, which names each occurrence itself. */
export interface JobOptions
  extends Omit<
    TaskOptions,
    'schedule' | 'timezone' | 'due' | 'nextDue' | 'once' | 'tick' | 'again' | 'slots' | 'signal'
  > {
  /** At start-up, the latest due time is run if it is owed and no older than this. Default: 1 h. */
  catchUp?: Duration | undefined;
}

export interface CatchUpOptions {
  /** Runs every due time that is owed, oldest first, and not only the latest. */
  each?: boolean | undefined;
}

export interface LockedFunction<This, Args extends unknown[], T> {
  (this: This, ...args: Args): Promise<Awaited<T> | undefined>;
  /** `client.catchUp` for this job, with its name and options. */
  catchUp(
    within: Duration,
    options?: CatchUpOptions,
    ...args: Args
  ): Promise<Outcome<Awaited<T>>[]>;
}

export interface LockedOptions<This = unknown, Args extends unknown[] = unknown[]>
  extends Omit<TaskOptions, 'once'> {
  /** A key, or a function that makes one from the job's arguments. */
  once?: string | ((this: This, ...args: Args) => string) | undefined;
  /** With `'raise'`, every skip rejects with `LockUnavailableError`. */
  onSkip?: 'raise' | undefined;
}

/** Every call rejects with `StoreError` if the store fails, which never reads as "held". */
export interface Client extends ClientCalls, AsyncDisposable {
  /** The lock, or `null` if it is held. It is never re-entrant. */
  tryLock(name: string, options?: LockOptions): Promise<Lock | null>;

  /** The lock. Rejects with `LockUnavailableError` if it is held. */
  acquire(name: string, options?: LockOptions): Promise<Lock>;

  /**
   * Runs the task under the lock, or skips it. The lock is released however the task ends, and the
   * task's own error passes through. A nested call for the same name shares the lock.
   */
  executeWithLock<T>(
    name: string,
    task: (lock: Lock) => T,
    options?: TaskOptions,
  ): Promise<Outcome<Awaited<T>>>;

  /**
   * Wraps a job for a scheduler. The wrapper passes on `this` and its arguments, and resolves to
   * the job's value, or `undefined` if it was skipped. The name may be a function of the arguments.
   *
   * Where the outcome would have `isFailure`, it rejects: with `LockUnavailableError` after a skip,
   * and with `LockLostError` after a run.
   */
  locked<This, Args extends unknown[], T>(
    name: string | ((this: This, ...args: Args) => string),
    task: (this: This, ...args: Args) => T,
    options?: LockedOptions<This, Args>,
  ): LockedFunction<This, Args, T>;

  /**
   * Runs the task for the latest due time, if that was in the last `within` and is still owed. It
   * stops at the first failure, and the task's own error passes through. A new job owes nothing.
   */
  catchUp<T>(
    name: string,
    task: (lock: Lock) => T,
    within: Duration,
    options?: TaskOptions & CatchUpOptions,
  ): Promise<Outcome<Awaited<T>>[]>;

  /**
   * Ends waits, refuses new locks, and gives holders up to `drain` to finish. After that a running
   * task keeps its lock until it ends; other locks are lost and unlocked. `await using` does the
   * same, with no `drain`.
   */
  close(options?: { drain?: Duration | undefined }): Promise<void>;
}

/** `await using` unlocks at the end of the scope, and only warns if that fails. */
export interface Lock extends LockCalls, AsyncDisposable {
  readonly name: string;

  /** The `once` key, or the due time as in `2026-03-03T08:00:00Z`. */
  readonly occurrence: string | undefined;

  /** The due time, with its local `date`, as in `2026-03-03`, in the schedule's `timezone`. */
  readonly due: (Date & { date: string; timezone: string | undefined }) | undefined;

  /** Which attempt at the occurrence this is, counted from 1. */
  readonly attempt: number | undefined;

  /** With the `fence` option, a number that is higher than every earlier holder's. */
  readonly fence: number | undefined;

  /** Which of the `slots` this holder has, counted from 0. */
  readonly slot: number;

  /** From local knowledge, with no I/O. */
  readonly isHeld: boolean;

  /** Aborts with a `LockLostError` when the lock is first lost, or on a `stop`; never on unlock. */
  readonly signal: AbortSignal;

  /** Releases the lock if it is still ours. True if it was ours without a break. */
  unlock(): Promise<boolean>;
}

/**
 * How a task went. With `lockLost`, another run may have overlapped this one. With `isFailure`, the
 * work is not done, and nobody is known to be doing it.
 */
export type Outcome<T> = { isFailure: boolean } & (
  | { executed: true; value: T; holder: undefined; reason?: undefined; lockLost: boolean }
  | { executed: false; value: undefined; holder: string; reason: SkipReason; lockLost: false }
);

/** The base of the errors below. A closed client's is one too, with the code `ERR_LOCK_CLOSED`. */
export class LockError extends Error {
  readonly code: string;
}

/** Another holder has the lock, or the job was skipped for `reason`. */
export class LockUnavailableError extends LockError {
  constructor(message: string, options?: ErrorOptions & { holder?: string; reason?: SkipReason });
  readonly code: 'ERR_LOCK_UNAVAILABLE';
  readonly holder: string;
  readonly reason: SkipReason;
}

/** The lock ran out, changed hands or was unlocked. */
export class LockLostError extends LockError {
  readonly code: 'ERR_LOCK_LOST';
}

/** The store failed or did not answer in time. This never means that the lock is held. */
export class StoreError extends LockError {
  readonly code: 'ERR_LOCK_STORE';
}
