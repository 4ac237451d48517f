// Compiled in a user's project, and never run. Each expected error shows that a type is not `any`.

import { type Client, connect, currentLock, type Lock, LockUnavailableError } from 'tslock';
import {
  AbstractSimpleLock,
  createLockConfig,
  createLockProvider,
  DefaultLockingTaskExecutor,
  type ExtensibleLockProvider,
  extensibleLockProvider,
  KeepAliveLockProvider,
  NO_OP_LISTENER,
} from 'tslock/compat';

export const client: Client = connect('memory:', { onEvent: (event) => event.elapsed?.toFixed() });
export const running: Lock | undefined = currentLock();
// @ts-expect-error It may be null.
export const lock: Lock = await client.tryLock('job', { lease: '10s', wait: 500 });
// @ts-expect-error The option is misspelt.
await client.acquire('job', { lockAtMostfor: '5m' });

const outcome = await client.executeWithLock('job', async ({ signal }) => Number(signal.aborted));
export const told: string = outcome.executed ? outcome.value.toFixed() : outcome.holder;
// @ts-expect-error It may have been skipped.
export const value: number = outcome.value;

const greet = async (name: string, times: number) => name.repeat(times);
const job = client.locked((name) => `greet-${name}`, greet, { tick: '1m' });
export const greeting: string | undefined = await job('eu', 2);
// @ts-expect-error The wrapper takes the job's arguments.
await job(2);
setInterval(
  client.locked('job', () => {}),
  1000,
);

const daily = await client.executeWithLock('job', (lock) => lock.attempt, { schedule: '@daily' });
export const why: string = daily.executed ? 'ran' : daily.reason;
// @ts-expect-error Only a task can be done once.
await client.acquire('job', { once: 'v42' });
client.locked('job', () => {}, { once: 'v42', wait: 'forever', onSkip: 'raise' });
client.locked('bill', (invoice: { id: string }) => invoice, { once: (invoice) => invoice.id });
// @ts-expect-error A key that is missing must not erase every key.
await client.forget('job', undefined);
export const [caughtUp] = await client.locked('job', () => currentLock()?.due?.date).catchUp('1h');
export const started: Date | undefined = (await client.check())[0]?.lastRun?.startedAt;

export const holder = (error: unknown) => error instanceof LockUnavailableError && error.holder;

const executor = new DefaultLockingTaskExecutor(createLockProvider(), {
  ...NO_OP_LISTENER,
  onTaskStarted() {},
});
const result = await executor.executeWithLock(async () => 1, createLockConfig('job', { hours: 1 }));
export const count: number | undefined = result.getResult();
// @ts-expect-error There is no such unit.
createLockConfig('job', { days: 1 });

class OwnLock extends AbstractSimpleLock {
  protected override async doUnlock() {
    this.config.name.trim();
  }
}
const own: ExtensibleLockProvider = {
  [extensibleLockProvider]: true,
  lock: async (config) => new OwnLock(config),
};
export const kept = new KeepAliveLockProvider(own);
