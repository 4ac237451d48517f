const { nameClasses } = require('../errors.js');

class LockException extends Error {}

class NoActiveLockException extends LockException {
  constructor(message = 'no task is running under a lock here') {
    super(message);
  }
}

class LockCanNotBeExtendedException extends LockException {
  constructor(message = 'the lock ran out or changed hands, so it cannot be extended') {
    super(message);
  }
}

nameClasses({ LockException, NoActiveLockException, LockCanNotBeExtendedException });

/**
 * TSLock's programs know bad input as a `LockException`.
 *
 * @param {unknown} error
 * @returns {never}
 */
function rethrow(error) {
  const isBadInput = error instanceof TypeError || error instanceof RangeError;
  throw isBadInput ? new LockException(error.message, { cause: error }) : error;
}

/**
 * @template T
 * @param {() => T} read Reads some input of the user's.
 */
function checked(read) {
  try {
    return read();
  } catch (error) {
    return rethrow(error);
  }
}

/** @param {import('tslock/compat').LockProvider} provider */
function checkProvider(provider) {
  if (typeof provider?.lock !== 'function') {
    throw new LockException('provider must be an object with a lock(config) method');
  }
}

module.exports = {
  checkProvider,
  LockException,
  NoActiveLockException,
  LockCanNotBeExtendedException,
  checked,
  rethrow,
};
