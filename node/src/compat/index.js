// What applications import from `@tslock/core` and `@tslock/memcached`. Each name is spelt out, since
// that is how `import` finds it.

const { ClockProvider, DefaultScheduler } = require('./clock.js');
const {
  createLockConfig,
  lockAtLeastUntil,
  lockAtMostUntil,
  parseDuration,
  unlockTime,
} = require('./config.js');
const { LockAssert, LockExtender } = require('./context.js');
const {
  LockCanNotBeExtendedException,
  LockException,
  NoActiveLockException,
} = require('./errors.js');
const { DefaultLockingTaskExecutor, NO_OP_LISTENER, TaskResult } = require('./executor.js');
const { KeepAliveLockProvider, MIN_LOCK_AT_MOST_FOR } = require('./keep-alive.js');
const { createMemcachedLockProvider } = require('./memcached.js');
const { MemcachedLockProvider } = require('./memjs.js');
const { createLockProvider } = require('./provider.js');
const {
  AbstractSimpleLock,
  DelegatingSimpleLock,
  extensibleLockProvider,
} = require('./simple-lock.js');
const {
  AbstractStorageAccessor,
  LockRecordRegistry,
  StorageBasedLockProvider,
} = require('./storage.js');
const { TrackingLockProviderWrapper, createLockHealthMonitor } = require('./tracking.js');
const { IDENTIFIER_RE, Utils, validateIdentifier } = require('./utils.js');

module.exports = {
  AbstractSimpleLock,
  AbstractStorageAccessor,
  ClockProvider,
  DefaultLockingTaskExecutor,
  DefaultScheduler,
  DelegatingSimpleLock,
  IDENTIFIER_RE,
  KeepAliveLockProvider,
  LockAssert,
  LockCanNotBeExtendedException,
  LockException,
  LockExtender,
  LockRecordRegistry,
  MIN_LOCK_AT_MOST_FOR,
  MemcachedLockProvider,
  NO_OP_LISTENER,
  NoActiveLockException,
  StorageBasedLockProvider,
  TaskResult,
  TrackingLockProviderWrapper,
  Utils,
  createLockConfig,
  createLockHealthMonitor,
  createLockProvider,
  createMemcachedLockProvider,
  extensibleLockProvider,
  lockAtLeastUntil,
  lockAtMostUntil,
  parseDuration,
  unlockTime,
  validateIdentifier,
};
