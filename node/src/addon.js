// The native module and its types. Its source is in bindings/node.

const { loadBinary } = require('./binary.js');

/**
 * @typedef {{ readonly opaque: 'driver' }} Driver
 * @typedef {{ readonly opaque: 'client' }} RawClient
 * @typedef {{ readonly opaque: 'lock' }} RawLock
 * @typedef {{ readonly opaque: 'task' }} RawTask
 * @typedef {{ readonly opaque: 'backlog' }} RawBacklog
 * @typedef {{ kind: string, message: string, holder?: string, reason?: string }} RawError
 * @typedef {{ error: Required<RawError>, isFailure: boolean }} RawSkip
 * @typedef {{ lockLost: boolean, isFailure: boolean }} RawFinished
 * @typedef {{ json: string, error?: RawError }} RawEvent
 * @typedef {'duration' | 'count' | 'flag' | 'text' | 'time'} OptionKind
 * @typedef {[numbers: Float64Array, texts: string[] | undefined]} Packed
 * @typedef {number} CallId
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
 * A function that gives a `CallId` starts a call, whose outcome `deliver` hands over later.
 *
 * @typedef {{
 *   open(onMessage: () => void, wantsInfo: boolean): Driver,
 *   deliver(
 *     driver: Driver,
 *     settle: (...outcomes: any[]) => void,
 *     notify: (id: number, value: unknown) => void,
 *     unsubscribe: (id: number) => void,
 *     log: (isWarning: boolean, text: string) => void,
 *   ): boolean,
 *   cancel(driver: Driver, id: CallId): void,
 *   keepAlive(driver: Driver, alive: boolean): void,
 *   parseDuration(text: string): number | RawError,
 *   optionTable(): { name: string, kind: OptionKind, tasksOnly: boolean }[],
 *   checkOptions(...options: Packed): RawError | null,
 *   checkName(name: string): RawError | null,
 *   connect(driver: Driver, settings: object): RawClient | RawError,
 *   tryLock(client: RawClient, name: string, ...options: Packed): CallId,
 *   acquire(client: RawClient, name: string, ...options: Packed): CallId,
 *   beginTask(client: RawClient, name: string, ...rest: [...Packed, outer?: RawTask, backlog?: RawBacklog]): CallId,
 *   owed(client: RawClient, name: string, ...rest: [...Packed, within: number, each: boolean]): CallId,
 *   isCaughtUp(backlog: RawBacklog): boolean,
 *   startTask(task: RawTask): RawLock | RawError,
 *   record(task: RawTask, errorType?: string): void,
 *   finishTask(client: RawClient, task: RawTask): CallId,
 *   ask(client: RawClient, json: string): CallId,
 *   close(client: RawClient, drain: number): CallId,
 *   facts(lock: RawLock): string,
 *   isHeld(lock: RawLock): boolean,
 *   loss(lock: RawLock): RawError | null,
 *   markTold(lock: RawLock): void,
 *   onFired(subscriber: number, client: RawClient, lock: RawLock): void,
 *   unlock(client: RawClient, lock: RawLock): CallId,
 *   leave(client: RawClient, lock: RawLock): CallId,
 *   askLock(client: RawClient, lock: RawLock, json: string): CallId,
 *   restart(client: RawClient, lock: RawLock, limit: number, minimum: number): CallId,
 *   Lease: new (length: number, minimum: number) => Lease,
 * }} Addon
 */

const addon = /** @type {Addon} */ (loadBinary());

module.exports = { addon };
