// The calls that neither take a lock nor give one back.
// `make declarations` writes this file from the Rust source. Don't edit it.

import type {
  CheckOptions,
  Description,
  Duration,
  Health,
  Listing,
  LockStatus,
  Pause,
  Run,
} from './records.js';

export interface ClientCalls {
  /** Who holds the lock, or `null` if it is free. Other libraries' locks show too. */
  status(name: string): Promise<LockStatus | null>;

  /**
   * Frees the lock whoever holds it, and forgets its last tick. True if it was held.
   *
   * This is for operators: a holder that is still running finds out only at its next renewal.
   */
  forceUnlock(name: string): Promise<boolean>;

  /** The job's last 20 runs, newest first. */
  history(name: string): Promise<Run[]>;

  /**
   * Each held lock and each job with a history whose name starts with `prefix`, by name. On
   * memcached and Couchbase, which can't list their keys, it has only the jobs.
   */
  list(prefix?: string): Promise<Listing[]>;

  /**
   * Whether each of these jobs is getting done, or with `undefined`, each job that has a history.
   */
  check(names?: readonly string[], options?: CheckOptions): Promise<Health[]>;

  /**
   * Why a job did or didn't run: its schedule, its pause, its recent due times and its unfinished
   * keys. With `once`, it also says what became of that key.
   */
  describe(name: string, options?: { once?: string | undefined }): Promise<Description>;

  /**
   * Lets no run of the job start, on any replica, for `duration`. A run in progress goes on. The
   * default `duration` is `"1d"`.
   */
  pause(
    name: string,
    options?: { duration?: Duration | undefined; reason?: string | undefined },
  ): Promise<Pause>;

  /** Ends a pause. True if the job was paused. */
  resume(name: string): Promise<boolean>;

  /**
   * Asks the job's current run to stop, wherever it is. Its lost signal fires within 10 seconds, it
   * keeps its lock until it ends, and nobody takes over. True if there was a run to ask.
   */
  stop(name: string): Promise<boolean>;

  /**
   * Erases a retired job's records, or only one `once` key, so that what was done can run again. It
   * never touches a held lock. True if there was something to erase.
   */
  forget(name: string, ...options: [] | [{ once: string }]): Promise<boolean>;

  /**
   * Deletes tslock's own expired rows and files where the store doesn't, and gives their number.
   */
  prune(): Promise<number>;
}

export interface LockCalls {
  /**
   * Moves the limit to `duration` from now, never below the minimum. A lease goes on renewing up to
   * it, and a lock with no limit is only confirmed. Rejects with `LockLostError` if the lock ran
   * out, changed hands or was unlocked.
   */
  extend(duration: Duration): Promise<void>;

  /**
   * Like `extend`, but takes the lock again if it ran out and is free. Rejects with
   * `LockUnavailableError` if another holds it.
   */
  renew(duration: Duration): Promise<void>;

  /**
   * Renews the lock in the background, every `interval` until `maxLifetime` from now. Each time it
   * gets the duration that was last asked for, which must be longer than the interval. This
   * replaces any earlier lease.
   */
  autoRenew(interval: Duration, maxLifetime: Duration): Promise<void>;
}
