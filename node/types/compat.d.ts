import type { ClientOptions } from './index.js';

/** A number or bare digits are milliseconds. Text is like `'30s'` or `'1h30m'`. */
export type DurationInput =
  number | string | { hours?: number; minutes?: number; seconds?: number; millis?: number };

/** Gives milliseconds. */
export function parseDuration(input: DurationInput): number;

/** Durations are in milliseconds, and count from each acquisition, so one value can be reused. */
export interface LockConfiguration {
  readonly name: string;
  readonly lockAtMostFor: number;
  readonly lockAtLeastFor: number;
  /** Unix milliseconds. tslock's own providers don't read it. */
  readonly createdAt: number;
}

export interface LockConfigurationInput {
  name: string;
  lockAtMostFor: DurationInput;
  lockAtLeastFor?: DurationInput | undefined;
}

export function createLockConfig(config: LockConfigurationInput): LockConfiguration;
export function createLockConfig(
  name: string,
  lockAtMostFor: DurationInput,
  lockAtLeastFor?: DurationInput,
): LockConfiguration;

/** A handle serves for one `unlock` or `extend`. A second use rejects with `LockException`. */
export interface SimpleLock {
  unlock(): Promise<void>;
  /** Sets both times anew, from now. Gives a new handle, or `undefined` if the lock ran out. */
  extend(lockAtMostFor: number, lockAtLeastFor: number): Promise<SimpleLock | undefined>;
}

export interface LockProvider {
  /** The lock, or `undefined` if it is held. A store's failure rejects. */
  lock(config: LockConfiguration): Promise<SimpleLock | undefined>;
}

/** memjs's options. */
export interface MemcachedClientOptions {
  username?: string | undefined;
  password?: string | undefined;
  /** Seconds. A call, connecting included, may take this plus `conntimeout`. */
  timeout?: number | undefined;
  /** Seconds. */
  conntimeout?: number | undefined;
  /** `true` is refused, since another server would let in a second holder. */
  failover?: boolean | undefined;
  // The rest are accepted, and have no effect.
  retries?: number | undefined;
  retry_delay?: number | undefined;
  failoverTime?: number | undefined;
  keepAlive?: boolean | undefined;
  keepAliveDelay?: number | undefined;
  expires?: number | undefined;
  logger?: unknown;
  serializer?: unknown;
}

export interface MemcachedLockProviderOptions {
  /** `[user:pass@]host[:port]`, comma-separated, in the same order on every machine. */
  servers: string;
  env?: string | undefined;
  clientOptions?: MemcachedClientOptions | undefined;
}

/** A provider that excludes, and is excluded by, TSLock's on the same servers. */
export function createMemcachedLockProvider(options: MemcachedLockProviderOptions): LockProvider;

/** The same provider on any store. The arguments are those of `connect`. */
export function createLockProvider(url?: string | URL, options?: ClientOptions): LockProvider;

export interface Scheduler {
  setInterval(callback: () => void, millis: number): { clear(): void };
}

export type OnKeepAliveFailure = (config: LockConfiguration, error: unknown) => void;

/** Treats `lockAtMostFor` as a lease, and renews it until the unlock. */
export class KeepAliveLockProvider implements LockProvider {
  /**
   * @param scheduler Times the renewals of a provider that is not tslock's.
   * @param onFailure Hears of a lock that was lost.
   */
  constructor(provider: LockProvider, scheduler?: Scheduler, onFailure?: OnKeepAliveFailure);
  lock(config: LockConfiguration): Promise<SimpleLock | undefined>;
}

export interface TaskResult<T> {
  readonly wasExecuted: boolean;
  getResult(): T | undefined;
}

/** A listener's failure is only a warning. */
export interface LockingTaskExecutorListener {
  onLockAttempt?(config: LockConfiguration): void;
  onLockAcquired?(config: LockConfiguration): void;
  onLockNotAcquired?(config: LockConfiguration): void;
  onTaskStarted?(config: LockConfiguration): void;
  onTaskFinished?(config: LockConfiguration, millis: number): void;
  onUnlockError?(config: LockConfiguration, error: unknown): void;
}

export interface LockingTaskExecutor {
  /** Runs the task under the lock, or skips it. A nested call for the same name shares the lock. */
  executeWithLock<T>(task: () => T, config: LockConfiguration): Promise<TaskResult<Awaited<T>>>;
}

export class DefaultLockingTaskExecutor implements LockingTaskExecutor {
  constructor(provider: LockProvider, listener?: LockingTaskExecutorListener);
  executeWithLock<T>(task: () => T, config: LockConfiguration): Promise<TaskResult<Awaited<T>>>;
}

export const LockAssert: {
  /** Throws `LockException` unless this code runs inside a task that has not ended. */
  assertLocked(): void;
  TestHelper: {
    /** For an application's own tests. It holds for the whole thread until it is turned off. */
    makeAllAssertsPass(pass: boolean): void;
  };
};

export const LockExtender: {
  /** Extends the lock of the innermost running task, and sets both of its times anew. */
  extendActiveLock(lockAtMostFor: DurationInput, lockAtLeastFor?: DurationInput): Promise<void>;
};

/** Bad input, or a handle used twice. A store's failure is tslock's `StoreError`. */
export class LockException extends Error {}
export class NoActiveLockException extends LockException {}
export class LockCanNotBeExtendedException extends LockException {}
