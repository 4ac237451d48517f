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

/** In Unix milliseconds, counted from `createdAt`. */
export function lockAtMostUntil(config: LockConfiguration): number;
export function lockAtLeastUntil(config: LockConfiguration): number;
/** When a lock that is unlocked now becomes free: now, or at the end of its minimum. */
export function unlockTime(config: LockConfiguration): number;

/** The clock of configs and of providers written in JavaScript. tslock's own stores don't read it. */
export const ClockProvider: {
  /** Unix milliseconds. */
  now(): number;
  setClock(clock: () => number): void;
  resetClock(): void;
};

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

export interface SimpleLockWithConfiguration extends SimpleLock {
  getLockConfiguration(): LockConfiguration;
}

/** Marks a provider whose locks can be extended. `KeepAliveLockProvider` doesn't require it. */
export const extensibleLockProvider: unique symbol;

export interface ExtensibleLockProvider extends LockProvider {
  readonly [extensibleLockProvider]?: true;
}

/** A base for your own provider's handles, which refuses a second use. */
export abstract class AbstractSimpleLock implements SimpleLock {
  constructor(config: LockConfiguration);
  protected readonly config: LockConfiguration;
  protected valid: boolean;
  unlock(): Promise<void>;
  extend(lockAtMostFor: number, lockAtLeastFor: number): Promise<SimpleLock | undefined>;
  protected abstract doUnlock(): Promise<void>;
  /** Rejects with `LockException` unless it is overridden. */
  protected doExtend(config: LockConfiguration): Promise<SimpleLock | undefined>;
  protected checkValidity(): void;
}

export interface SimpleLockDelegate {
  unlock(config: LockConfiguration): Promise<unknown>;
  extend?(config: LockConfiguration): Promise<SimpleLock | undefined>;
}

/** The same, made from functions. */
export class DelegatingSimpleLock extends AbstractSimpleLock {
  constructor(config: LockConfiguration, delegate: SimpleLockDelegate);
  protected doUnlock(): Promise<void>;
}

/** A store that keeps one row for each name. Each boolean says whether the lock is now ours. */
export interface StorageAccessor {
  insertRecord(config: LockConfiguration): Promise<boolean>;
  updateRecord(config: LockConfiguration): Promise<boolean>;
  unlock(config: LockConfiguration): Promise<void>;
  /** @param lockedUntil The end of the lock that is being extended. */
  extend(config: LockConfiguration, lockedUntil: number): Promise<boolean>;
}

export abstract class AbstractStorageAccessor implements StorageAccessor {
  abstract insertRecord(config: LockConfiguration): Promise<boolean>;
  abstract updateRecord(config: LockConfiguration): Promise<boolean>;
  abstract unlock(config: LockConfiguration): Promise<void>;
  abstract extend(config: LockConfiguration, lockedUntil: number): Promise<boolean>;
  protected getHostname(): string;
}

/** The names whose rows are known to exist. */
export class LockRecordRegistry {
  lockRecordRecentlyCreated(name: string): boolean;
  addRecord(name: string): void;
  clearCache(name: string): void;
}

/** Inserts a name's row the first time, and updates it after that. */
export class StorageBasedLockProvider implements ExtensibleLockProvider {
  constructor(accessor: StorageAccessor);
  lock(config: LockConfiguration): Promise<SimpleLock | undefined>;
  clearCache(name: string): void;
}

export const Utils: {
  getHostname(): string;
  toIsoString(unixMillis: number): string;
  /** The whole seconds in `millis`, plus one. */
  toTtlSeconds(millis: number): number;
  /** Throws `LockException` for a name that is empty or too long, or has an invisible character. */
  validateLockName(name: string): void;
};

export const IDENTIFIER_RE: RegExp;
/** Throws `LockException` unless `value` is safe as an unquoted name in SQL. */
export function validateIdentifier(value: string, label: string): void;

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

/** The part of memjs's `Client` that `MemcachedLockProvider` uses. */
export interface MemjsClient {
  add(key: string, value: string, options: { expires: number }): Promise<unknown>;
  replace(key: string, value: string, options: { expires: number }): Promise<unknown>;
  delete(key: string): Promise<unknown>;
  get?(key: string): Promise<{ value: unknown }>;
}

/** Locks through your memjs client, as TSLock does. `createMemcachedLockProvider` is safer. */
export class MemcachedLockProvider implements LockProvider {
  constructor(client: MemjsClient, options?: Partial<MemcachedLockProviderOptions>);
  lock(config: LockConfiguration): Promise<SimpleLock | undefined>;
}

/** `createMemcachedLockProvider`'s provider, on any store. The arguments are those of `connect`. */
export function createLockProvider(url?: string | URL, options?: ClientOptions): LockProvider;

export interface Disposable {
  clear(): void;
}

export interface Scheduler {
  setInterval(callback: () => void, millis: number): Disposable;
}

/** Node's timers, which here don't keep the process alive. */
export class DefaultScheduler implements Scheduler {
  setInterval(callback: () => void, millis: number): Disposable;
}

/** The shortest lease that TSLock keeps alive. A shorter one works here. */
export const MIN_LOCK_AT_MOST_FOR: number;

export type OnKeepAliveFailure = (config: LockConfiguration, error: unknown) => void;

/** Treats `lockAtMostFor` as a lease, and renews it until the unlock. */
export class KeepAliveLockProvider implements ExtensibleLockProvider {
  static readonly MIN_LOCK_AT_MOST_FOR: number;
  /**
   * @param provider A `MemcachedLockProvider` is refused, since its locks can't be extended.
   * @param scheduler Times the renewals of a provider that is not tslock's.
   * @param onFailure Hears of a lost lock, as a `LockException` caused by a `LockLostError`.
   */
  constructor(provider: LockProvider, scheduler?: Scheduler, onFailure?: OnKeepAliveFailure);
  lock(config: LockConfiguration): Promise<SimpleLock | undefined>;
}

export interface TaskResult<T> {
  readonly wasExecuted: boolean;
  getResult(): T | undefined;
}

export type TaskResultType<T> = TaskResult<T>;

export const TaskResult: {
  result<T>(value: T): TaskResult<T>;
  notExecuted<T>(): TaskResult<T>;
};

/** A listener's failure is only a warning. */
export interface LockingTaskExecutorListener {
  onLockAttempt?(config: LockConfiguration): void;
  onLockAcquired?(config: LockConfiguration): void;
  onLockNotAcquired?(config: LockConfiguration): void;
  onTaskStarted?(config: LockConfiguration): void;
  onTaskFinished?(config: LockConfiguration, millis: number): void;
  onUnlockError?(config: LockConfiguration, error: unknown): void;
}

export const NO_OP_LISTENER: Required<LockingTaskExecutorListener>;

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
  /** Whether this code runs inside an executor's task for `name`, or inside `runWithLock`. */
  alreadyLockedBy(name: string): boolean;
  /** Runs `work` as if it had the lock, and takes none. An executor inside it takes none either. */
  runWithLock<T>(name: string, work: () => T): T;
  /** The names given to `runWithLock`, innermost first. `@tslock/test-support` writes here. */
  storage: {
    getStore(): { stack: string[] } | undefined;
    enterWith(store: { stack: string[] }): void;
  };
  TestHelper: {
    /** For an application's own tests. It holds for the whole thread until it is turned off. */
    makeAllAssertsPass(pass: boolean): void;
  };
};

export const LockExtender: {
  /** Extends the lock of the innermost running task, and sets both of its times anew. */
  extendActiveLock(lockAtMostFor: DurationInput, lockAtLeastFor?: DurationInput): Promise<void>;
  /** That lock's latest handle. */
  activeLock(): SimpleLock | undefined;
  /** Makes `lock` the one that `work` extends. Unlocking is left to the caller. */
  runWithLock<T>(lock: SimpleLock, work: () => T): T;
};

/** Times are Unix milliseconds. */
export interface ActiveLockRecord {
  readonly name: string;
  readonly lockAtMostFor: number;
  readonly lockAtLeastFor: number;
  readonly acquiredAt: number;
  readonly updatedAt: number;
}

/** Remembers the locks that were taken through it and not yet unlocked. */
export class TrackingLockProviderWrapper<T extends LockProvider = LockProvider>
  implements LockProvider
{
  constructor(provider: T);
  lock(config: LockConfiguration): Promise<SimpleLock | undefined>;
  getActiveLocks(): ReadonlySet<SimpleLock>;
  getActiveLockRecords(): readonly ActiveLockRecord[];
}

export interface LockHealthEvent {
  readonly name: string;
  readonly at: number;
  readonly lockAtMostFor: number;
  readonly lockAtLeastFor: number;
}

export interface KeepAliveFailureRecord extends LockHealthEvent {
  readonly errorType: string;
}

export interface LockHealthSnapshot {
  readonly takenAt: number;
  /** Sorted by name. */
  readonly activeLocks: readonly ActiveLockRecord[];
  /** Those that are past their `lockAtMostFor`. */
  readonly overdueLocks: readonly ActiveLockRecord[];
  readonly lastAcquired: LockHealthEvent | undefined;
  readonly lastSkipped: LockHealthEvent | undefined;
  readonly recentKeepAliveFailures: readonly KeepAliveFailureRecord[];
}

export interface LockHealthMonitorOptions {
  readonly tracking: TrackingLockProviderWrapper;
  /** How many failures are remembered. Default: 16. */
  readonly maxKeepAliveFailures?: number;
}

/** Pass it to an executor as its listener, and its `onKeepAliveFailure` to a keep-alive provider. */
export interface LockHealthMonitor extends Required<LockingTaskExecutorListener> {
  onKeepAliveFailure: OnKeepAliveFailure;
  snapshot(): LockHealthSnapshot;
  formatSnapshot(snapshot?: LockHealthSnapshot): string;
}

export function createLockHealthMonitor(options: LockHealthMonitorOptions): LockHealthMonitor;

/** Bad input, a handle used twice, or a lost keep-alive. A store's failure is a `StoreError`. */
export class LockException extends Error {}
export class NoActiveLockException extends LockException {}
export class LockCanNotBeExtendedException extends LockException {}
