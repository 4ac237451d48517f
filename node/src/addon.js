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
 * @typedef {(id: number, value: unknown) => void} Receive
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
 *   connect(driver: Driver, settings: object): RawClient | RawError,
 *   tryLock(id: number, client: RawClient, name: string, ...options: Packed): void,
 *   acquire(id: number, client: RawClient, name: string, ...options: Packed): void,
 *   beginTask(id: number, client: RawClient, name: string, ...rest: [...Packed, outer?: RawTask, backlog?: RawBacklog]): void,
 *   owed(id: number, client: RawClient, name: string, ...rest: [...Packed, within: number, each: boolean]): void,
 *   isCaughtUp(backlog: RawBacklog): boolean,
 *   startTask(task: RawTask): RawLock | RawError,
 *   record(task: RawTask, errorType?: string): void,
 *   finishTask(id: number, client: RawClient, task: RawTask): void,
 *   ask(id: number, client: RawClient, json: string): void,
 *   close(id: number, client: RawClient, drain: number): void,
 *   facts(lock: RawLock): string,
 *   isHeld(lock: RawLock): boolean,
 *   loss(lock: RawLock): RawError | null,
 *   markTold(lock: RawLock): void,
 *   onFired(subscriber: number, client: RawClient, lock: RawLock): void,
 *   unlock(id: number, client: RawClient, lock: RawLock): void,
 *   leave(id: number, client: RawClient, lock: RawLock): void,
 *   askLock(id: number, client: RawClient, lock: RawLock, json: string): void,
 *   restart(id: number, client: RawClient, lock: RawLock, limit: number, minimum: number): void,
 *   Lease: new (length: number, minimum: number) => Lease,
 * }} Addon
 */

const addon = /** @type {Addon} */ (loadBinary());

module.exports = { addon };
