// The native module and its types. Its source is in bindings/node.

const { loadBinary } = require('./binary.js');

/**
 * @typedef {{ readonly opaque: 'driver' }} Driver
 * @typedef {{ readonly opaque: 'client' }} RawClient
 * @typedef {{ readonly opaque: 'lock' }} RawLock
 * @typedef {{ readonly opaque: 'task' }} RawTask
 * @typedef {{ kind: string, message: string, holder?: string, reason?: string }} RawError
 * @typedef {{ error: RawError & { holder: string, reason: string }, isFailure: boolean }} RawSkip
 * @typedef {{ name: string, holder: string, slotsHeld: number }} RawHolder
 * @typedef {RawHolder & { acquiredAt?: number, expiresAt?: number }} RawStatus
 * @typedef {Omit<import('tslock').LockEvent, 'error'> & { error?: RawError }} RawEvent
 * @typedef {'duration' | 'count' | 'flag' | 'text'} OptionKind
 * @typedef {[numbers: Float64Array, texts: string[] | undefined]} Packed
 * @typedef {(id: number, value: unknown) => void} Receive
 */

/**
 * @typedef {object} Settings
 * @property {string} [url]
 * @property {string} [env]
 * @property {string} [holder]
 * @property {number} [timeout]
 * @property {boolean} [requireUrl]
 * @property {number} [listener]
 */

/**
 * The core's lease rules, for a lock that another library keeps.
 *
 * @typedef {{
 *   checkHeld(name: string, now: number): RawError | null,
 *   timeToRenewal(now: number): number,
 *   beginRenewal(now: number): { ttl: number, minimum: number } | RawError,
 *   handleConfirmed(now: number): void,
 *   handleFailed(now: number): void,
 *   handleGone(): void,
 * }} Lease
 */

/**
 * A function that takes an `id` starts a call, whose outcome `deliver` hands over later.
 *
 * @typedef {{
 *   open(onMessage: () => void, wantsInfo: boolean): Driver,
 *   deliver(
 *     driver: Driver,
 *     resolve: Receive,
 *     reject: Receive,
 *     notify: Receive,
 *     unsubscribe: (id: number) => void,
 *     log: (isWarning: boolean, text: string) => void,
 *   ): boolean,
 *   cancel(driver: Driver, id: number): void,
 *   keepAlive(driver: Driver, alive: boolean): void,
 *   parseDuration(text: string): number | RawError,
 *   optionTable(): { name: string, kind: OptionKind, tasksOnly: boolean }[],
 *   checkOptions(...options: Packed): RawError | null,
 *   checkName(name: string): RawError | null,
 *   connect(driver: Driver, settings: Settings): RawClient | RawError,
 *   tryLock(id: number, client: RawClient, name: string, ...options: Packed): void,
 *   acquire(id: number, client: RawClient, name: string, ...options: Packed): void,
 *   beginTask(id: number, client: RawClient, name: string, ...rest: [...Packed, outer?: RawTask]): void,
 *   startTask(task: RawTask): RawLock | RawError,
 *   finishTask(id: number, client: RawClient, task: RawTask, errorType?: string): void,
 *   status(id: number, client: RawClient, name: string): void,
 *   forceUnlock(id: number, client: RawClient, name: string): void,
 *   history(id: number, client: RawClient, name: string): void,
 *   list(id: number, client: RawClient, prefix: string): void,
 *   check(id: number, client: RawClient, names?: string[], late?: number, age?: number): void,
 *   forget(id: number, client: RawClient, name: string, once?: string): void,
 *   prune(id: number, client: RawClient): void,
 *   close(id: number, client: RawClient, drain: number): void,
 *   occurrence(lock: RawLock): string | null,
 *   attempt(lock: RawLock): number | null,
 *   fence(lock: RawLock): number | null,
 *   slot(lock: RawLock): number,
 *   isHeld(lock: RawLock): boolean,
 *   isLost(lock: RawLock): boolean,
 *   onLost(subscriber: number, client: RawClient, lock: RawLock): void,
 *   unlock(id: number, client: RawClient, lock: RawLock): void,
 *   leave(id: number, client: RawClient, lock: RawLock): void,
 *   extend(id: number, client: RawClient, lock: RawLock, duration: number): void,
 *   renew(id: number, client: RawClient, lock: RawLock, duration: number): void,
 *   autoRenew(id: number, client: RawClient, lock: RawLock, every: number, life: number): void,
 *   Lease: new (length: number, minimum: number) => Lease,
 *   restart(id: number, client: RawClient, lock: RawLock, limit: number, minimum: number): void,
 * }} Addon
 */

const addon = /** @type {Addon} */ (loadBinary());

module.exports = { addon };
