import type { Client, ClientOptions, Duration } from './index.js';

export interface StoreOptions {
  /** Where the clock starts. Default: 2026-01-01T00:00:00Z. */
  now?: Date | undefined;
  /** Whether a waiting call may move the clock. Default: true. */
  autoAdvance?: boolean | undefined;
}

/**
 * A store in memory that several real clients share, on a clock that the test moves.
 *
 * The clock stands still, except in `advance` and while a call waits. A call with `wait` gives the
 * test 50 ms of real time to act, or 2 s if a running task has its lock, and then moves the clock
 * until it has its answer. Fake timers neither move this clock nor are moved by it.
 */
export class Store {
  constructor(options?: StoreOptions);

  /** Connects any client in this process to this store, for as long as the store exists. */
  readonly url: string;
  /** The time by this store's clock. */
  readonly now: Date;

  /** A client of this store. */
  connect(options?: ClientOptions): Client;

  /**
   * Lets time pass: leases renew, limits run out and waiting calls retry. It resolves after
   * `onEvent` has been called and lost locks' signals have fired. A task may call it, to take time.
   */
  advance(duration: Duration): Promise<void>;
  /** The same, up to `time`, which must not be in the past. */
  advanceTo(time: Date): Promise<void>;

  /** Gives the lock to a holder called `rival`, in the env of the last client to connect. */
  hold(name: string): Promise<void>;
  /** Ends what `hold` began. */
  release(name: string): Promise<void>;

  /** Makes the store forget the lock, and fires its holder's signal. Rejects if nobody holds it. */
  lose(name: string): Promise<void>;
  /**
   * Kills the client that holds the lock. It renews, releases and records nothing more, so its
   * locks stay taken until they run out. Rejects if nobody holds the lock.
   */
  crash(name: string): Promise<void>;

  /** Makes every call a `StoreError` until `during` has settled. */
  outage<T>(during: () => T): Promise<Awaited<T>>;
}
