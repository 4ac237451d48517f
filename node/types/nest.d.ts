import type { DynamicModule, FactoryProvider, ModuleMetadata } from '@nestjs/common';
import type { ClientOptions, JobOptions } from './index.js';

/** The client's settings, and the defaults of every job. */
export interface TslockOptions extends ClientOptions, JobOptions {
  /** Default: `TSLOCK_URL`. */
  url?: string | URL | undefined;
}

export interface TslockAsyncOptions extends Pick<ModuleMetadata, 'imports'> {
  inject?: FactoryProvider['inject'];
  useFactory: FactoryProvider<TslockOptions>['useFactory'];
}

/** Import it once, beside `ScheduleModule`. */
// biome-ignore lint/complexity/noStaticOnlyClass: a Nest module is a class.
export class TslockModule {
  static forRoot(options?: TslockOptions): DynamicModule;
  static forRootAsync(options: TslockAsyncOptions): DynamicModule;
}

/** The token under which any provider can inject the module's `Client`. */
export const TSLOCK_CLIENT: unique symbol;

export interface LockedOptions extends JobOptions {
  /** Default: the name given to `@Cron` or `@Interval`, or else `Class.method`. */
  name?: string | undefined;
}

/**
 * Runs a `@Cron` or `@Interval` method once for each due time, on one replica. The method then
 * returns a promise, which resolves to `undefined` if it was skipped.
 */
export function Locked(options?: LockedOptions): MethodDecorator;
