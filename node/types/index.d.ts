/// <reference lib="es2022.error" />
/// <reference lib="esnext.disposable" />

/** Milliseconds, or text such as `'500ms'`, `'30s'`, `'1h30m'`, `'2d'` or `'PT5M'`. */
export type Duration = number | string;

/**
 * Checks the settings and makes a client. It does no I/O.
 *
 * With no URL it reads `TSLOCK_URL`. With neither it locks on this machine only, and warns.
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
  /** Gets every event, in order. It may call the client, and its failure is only a warning. */
  onEvent?: ((event: LockEvent) => unknown) | undefined;
}

/** With no options, a lock is held while its process lives, and free about 30 s after a crash. */
export interface LockOptions {
  /** The limit: the lock ends then, even if its holder is hung or dead. Reaching it is a loss. */
  lockAtMostFor?: Duration | undefined;
  /** The minimum, from acquisition. An earlier unlock or crash leaves the lock taken until then. */
  lockAtLeastFor?: Duration | undefined;
  /**
   * Stores the lock for only this long, and extends it in the background until unlock or the limit.
   * Default: 30 s if there is no limit, else no lease.
   */
  lease?: Duration | undefined;
  /** Keeps trying for this long while the lock is held. A store error ends the wait. */
  wait?: Duration | undefined;
  /** The longest pause between attempts while waiting. Default: 500 ms. */
  retryInterval?: Duration | undefined;
  /** Runs the job once per tick of its schedule, given the shortest gap in that schedule. */
  tick?: Duration | undefined;
  /** Cancels the acquisition, which rejects with its reason. It has no effect after that. */
  signal?: AbortSignal | undefined;
}

/** Every call rejects with `StoreError` if the store fails, which never reads as "held". */
export interface Client extends AsyncDisposable {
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
    options?: LockOptions,
  ): Promise<Outcome<Awaited<T>>>;

  /**
   * Wraps a job for a scheduler. The wrapper passes on `this` and its arguments, and resolves to
   * the job's value, or `undefined` if it was skipped. The name may be a function of the arguments.
   */
  locked<This, Args extends unknown[], T>(
    name: string | ((this: This, ...args: Args) => string),
    task: (this: This, ...args: Args) => T,
    options?: LockOptions,
  ): (this: This, ...args: Args) => Promise<Awaited<T> | undefined>;

  /** Who has the lock, or `null` if it is free. */
  status(name: string): Promise<LockStatus | null>;

  /** Frees the lock whoever has it, and clears its tick record. True if it was held. */
  forceUnlock(name: string): Promise<boolean>;

  /**
   * Ends waits and refuses new locks. A running task keeps its lock until it ends; other locks are
   * lost and unlocked. `await using` does the same.
   */
  close(): Promise<void>;
}

/** `await using` unlocks at the end of the scope, and only warns if that fails. */
export interface Lock extends AsyncDisposable {
  readonly name: string;

  /** From local knowledge, with no I/O. */
  readonly isHeld: boolean;

  /** Aborts with a `LockLostError` when the lock is first lost. An unlock never aborts it. */
  readonly signal: AbortSignal;

  /** Releases the lock if it is still ours. True if it was ours without a break. */
  unlock(): Promise<boolean>;

  /** Moves the limit to `duration` from now. Rejects with `LockLostError` if it is not ours. */
  extend(duration: Duration): Promise<void>;

  /**
   * The same, but takes the lock again if it ran out and is free. Rejects with
   * `LockUnavailableError` if another has it.
   */
  renew(duration: Duration): Promise<void>;

  /** Renews the duration last asked for, every `interval`, until `maxLifetime` from now. */
  autoRenew(interval: Duration, maxLifetime: Duration): Promise<void>;
}

/** How `executeWithLock` went. If `lockLost` is true, another run may have overlapped this one. */
export type Outcome<T> =
  | { executed: true; value: T; holder: undefined; lockLost: boolean }
  | { executed: false; value: undefined; holder: string; lockLost: false };

export interface LockStatus {
  name: string;
  /** `unknown` if what is stored doesn't say. */
  holder: string;
  acquiredAt: Date | undefined;
  /** Not every store tells. */
  expiresAt: Date | undefined;
}

export interface LockEvent {
  /** More kinds may come. */
  kind:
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
  name: string;
  /** For `acquired` and `skipped`: who has the lock. */
  holder?: string;
  /** For `acquired`, `skipped`, `released` and `task_finished`: how long that took, in ms. */
  elapsed?: number;
  /** For `lost` and `error`: the cause. */
  error?: Error;
}

/** The base of the errors below. A closed client's is one too, with the code `ERR_LOCK_CLOSED`. */
export class LockError extends Error {
  readonly code: string;
}

/** Another holder has the lock. */
export class LockUnavailableError extends LockError {
  constructor(message: string, options?: ErrorOptions & { holder?: string });
  readonly code: 'ERR_LOCK_UNAVAILABLE';
  readonly holder: string;
}

/** The lock ran out, changed hands or was unlocked. */
export class LockLostError extends LockError {
  readonly code: 'ERR_LOCK_LOST';
}

/** The store failed or did not answer in time. This never means that the lock is held. */
export class StoreError extends LockError {
  readonly code: 'ERR_LOCK_STORE';
}
