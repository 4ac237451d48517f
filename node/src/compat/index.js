// What applications import from `@tslock/core` and `@tslock/memcached`.

const { createLockConfig, parseDuration } = require('./config.js');
const {
  LockCanNotBeExtendedException,
  LockException,
  NoActiveLockException,
} = require('./errors.js');
const { DefaultLockingTaskExecutor, LockAssert, LockExtender } = require('./executor.js');
const { KeepAliveLockProvider } = require('./keep-alive.js');
const { createMemcachedLockProvider } = require('./memcached.js');
const { createLockProvider } = require('./provider.js');

module.exports = {
  createLockConfig,
  createLockProvider,
  createMemcachedLockProvider,
  parseDuration,
  DefaultLockingTaskExecutor,
  KeepAliveLockProvider,
  LockAssert,
  LockExtender,
  LockCanNotBeExtendedException,
  LockException,
  NoActiveLockException,
};
