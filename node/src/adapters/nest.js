// `tslock/nest`: the `@Locked` decorator, and the module that gives it a client.

const { AsyncLocalStorage } = require('node:async_hooks');
const { Logger } = require('@nestjs/common');
const { ModuleRef, ModulesContainer } = require('@nestjs/core');
const { connect } = require('../client.js');
const input = require('../input.js');
const { Jobs } = require('./jobs.js');
const { findTrigger } = require('./nest-triggers.js');

/** @import * as api from 'tslock/nest' */

/**
 * One use of `@Locked`. It has a runner for each instance that the module has found.
 *
 * @typedef {object} Mark
 * @property {string | symbol} key
 * @property {api.LockedOptions} options
 * @property {WeakMap<object, (work: () => unknown) => Promise<unknown>>} runners
 */

const TSLOCK_CLIENT = Symbol('TSLOCK_CLIENT');
const OPTIONS = Symbol('tslock options');
const MARKS = Symbol('tslock marks');

/**
 * A catch-up has its lock already. It calls the method as Nest does, through any other decorators,
 * and this lets it past ours, once.
 *
 * @type {AsyncLocalStorage<Set<Mark>>}
 */
const passes = new AsyncLocalStorage();

/** @type {typeof api.Locked} */
function Locked(options) {
  return (prototype, key, descriptor) => {
    const method = /** @type {Function} */ (descriptor?.value);
    input.checkTask(method);
    /** @type {Mark} */
    const mark = { key, options: options ?? {}, runners: new WeakMap() };
    const others = marksOf(prototype).filter((other) => other.key !== key);
    Reflect.defineMetadata(MARKS, [...others, mark], prototype);

    /** @type {(this: object, ...args: unknown[]) => Promise<unknown>} */
    async function locked(...args) {
      const work = () => method.apply(this, args);
      if (passes.getStore()?.delete(mark)) return await work();
      const run = mark.runners.get(this);
      if (run) return await run(work);
      throw new Error(
        `${String(key)} is @Locked, so it needs TslockModule.forRoot(), a provider in the ` +
          'default scope, and an application that has been initialized',
      );
    }
    // `@Cron` may have come first.
    for (const name of Reflect.getMetadataKeys(method)) {
      Reflect.defineMetadata(name, Reflect.getMetadata(name, method), locked);
    }
    Object.defineProperty(locked, 'name', { value: method.name });
    descriptor.value = /** @type {any} */ (locked);
  };
}

/**
 * @param {object} target
 * @returns {Mark[]}
 */
function marksOf(target) {
  return Reflect.getMetadata(MARKS, target) ?? [];
}

/** Finds the `@Locked` methods. Its module is global, so this comes before the others' hooks. */
class Explorer {
  #modules;
  #moduleRef;
  /** @type {(() => Promise<unknown>)[]} */
  catchUps = [];

  /**
   * @param {api.TslockOptions | undefined} options
   * @param {ModulesContainer} modules
   * @param {ModuleRef} moduleRef
   */
  constructor(options, modules, moduleRef) {
    const { url, env, holder, timeout, requireUrl, onEvent, ...defaults } = options ?? {};
    this.jobs = new Jobs(connect(url, { env, holder, timeout, requireUrl, onEvent }), defaults);
    this.#modules = modules;
    this.#moduleRef = moduleRef;
  }

  onModuleInit() {
    const instances = [...this.#modules.values()]
      .flatMap((module) => [...module.controllers.values(), ...module.providers.values()])
      .filter((wrapper) => wrapper.isDependencyTreeStatic())
      .map((wrapper) => wrapper.instance);
    for (const instance of new Set(instances)) {
      if (instance instanceof Object)
        for (const mark of marksOf(instance)) this.#add(instance, mark);
    }
  }

  onApplicationShutdown() {
    return this.jobs.client.close();
  }

  /**
   * @param {any} instance
   * @param {Mark} mark
   */
  #add(instance, mark) {
    const [{ key, runners }, { name, ...options }] = [mark, mark.options];
    const qualified = `${instance.constructor.name}.${String(key)}`;
    const trigger = findTrigger(instance[key], this.#moduleRef);
    if (!trigger) throw new TypeError(`${qualified} is @Locked, but has no @Cron or @Interval`);
    const job = this.jobs.add(name ?? trigger.name ?? qualified, options, trigger.occurrence());
    runners.set(instance, (work) => job.run(trigger.occurrence(), work));
    if (!job.catchesUp) return;
    this.catchUps.push(async () => {
      if (!(await trigger.willFire())) return;
      await job.catchUp(trigger.occurrence(), () =>
        passes.run(new Set([mark]), () => instance[key]()),
      );
    });
  }
}

/** Its hooks surround the application's: it catches up after them, and drains before them. */
class OutermostModule {}

/**
 * @param {Explorer} explorer
 * @param {ModulesContainer} modules
 */
function outermostHooks(explorer, modules) {
  // Nest starts its modules from the farthest, and stops them from the nearest.
  for (const module of modules.values())
    if (module.metatype === OutermostModule) module.distance = -1;
  const logger = new Logger('Scheduler');
  return {
    onApplicationBootstrap() {
      for (const catchUp of explorer.catchUps) catchUp().catch((error) => logger.error(error));
    },
    onModuleDestroy: () => explorer.jobs.shutdown(),
  };
}

// biome-ignore lint/complexity/noStaticOnlyClass: a Nest module is a class.
class TslockModule {
  /** @type {typeof api.TslockModule.forRoot} */
  static forRoot(options) {
    return TslockModule.forRootAsync({ useFactory: () => options ?? {} });
  }

  /** @type {typeof api.TslockModule.forRootAsync} */
  static forRootAsync(options) {
    input.checkKeys('options', options, ['imports', 'inject', 'useFactory']);
    const { imports = [], inject = [], useFactory } = options;
    input.checkFunction('useFactory', useFactory);
    const hooks = {
      provide: 'hooks',
      inject: [Explorer, ModulesContainer],
      useFactory: outermostHooks,
    };
    return {
      module: TslockModule,
      global: true,
      imports: [...imports, { module: OutermostModule, providers: [hooks] }],
      providers: [
        { provide: OPTIONS, inject, useFactory },
        {
          provide: Explorer,
          inject: [OPTIONS, ModulesContainer, ModuleRef],
          useFactory: (settings, modules, moduleRef) => new Explorer(settings, modules, moduleRef),
        },
        { provide: TSLOCK_CLIENT, inject: [Explorer], useFactory: ({ jobs }) => jobs.client },
      ],
      exports: [TSLOCK_CLIENT, Explorer],
    };
  }
}

module.exports = { Locked, TSLOCK_CLIENT, TslockModule };
