// The error classes, and the one place where the addon's errors become them.

/** @import { RawError } from './addon.js' */

class LockError extends Error {
  code = 'ERR_LOCK';
}

class LockUnavailableError extends LockError {
  /** @override */
  code = 'ERR_LOCK_UNAVAILABLE';

  /**
   * @param {string} message
   * @param {ErrorOptions & { holder?: string, reason?: string }} [options]
   */
  constructor(message, options) {
    super(message, options);
    this.holder = options?.holder ?? 'unknown';
    this.reason = options?.reason ?? 'held';
  }
}

class LockLostError extends LockError {
  /** @override */
  code = 'ERR_LOCK_LOST';
}

class StoreError extends LockError {
  /** @override */
  code = 'ERR_LOCK_STORE';
}

/**
 * Names each class on its prototype, so that the name is there when a stack trace is captured.
 *
 * @param {Record<string, { prototype: Error }>} classes
 */
function nameClasses(classes) {
  for (const [name, { prototype }] of Object.entries(classes)) {
    Object.defineProperty(prototype, 'name', { value: name, writable: true, configurable: true });
  }
}

nameClasses({ LockError, LockUnavailableError, LockLostError, StoreError });

/**
 * @param {RawError} failure
 * @returns {Error}
 */
function toError({ kind, message, holder, reason }) {
  switch (kind) {
    case 'invalid':
      return new RangeError(message);
    case 'unavailable':
      return new LockUnavailableError(message, { holder, reason });
    case 'lost':
      return new LockLostError(message);
    case 'store':
      return new StoreError(message);
    case 'closed':
      return Object.assign(new LockError(message), { code: 'ERR_LOCK_CLOSED' });
    default:
      return new LockError(message);
  }
}

module.exports = {
  LockError,
  LockUnavailableError,
  LockLostError,
  StoreError,
  nameClasses,
  toError,
};
