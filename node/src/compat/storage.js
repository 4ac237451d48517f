// TSLock's base for a provider that keeps one row for each name.

const { lockAtMostUntil } = require('./config.js');
const { DelegatingSimpleLock, extensibleLockProvider } = require('./simple-lock.js');
const { Utils } = require('./utils.js');

/** @import * as api from 'tslock/compat' */

class AbstractStorageAccessor {
  getHostname() {
    return Utils.getHostname();
  }
}

/** @implements {api.LockRecordRegistry} */
class LockRecordRegistry {
  /** @type {Set<string>} */
  #names = new Set();

  /** @param {string} name */
  lockRecordRecentlyCreated(name) {
    return this.#names.has(name);
  }

  /** @param {string} name */
  addRecord(name) {
    this.#names.add(name);
  }

  /** @param {string} name */
  clearCache(name) {
    this.#names.delete(name);
  }
}

/** @implements {api.StorageBasedLockProvider} */
class StorageBasedLockProvider {
  [extensibleLockProvider] = true;
  #accessor;
  #rows = new LockRecordRegistry();

  /** @param {api.StorageAccessor} accessor */
  constructor(accessor) {
    this.#accessor = accessor;
  }

  /** @type {api.LockProvider['lock']} */
  async lock(config) {
    const won = (await this.#insert(config)) || (await this.#update(config));
    return won ? this.#handleFor(config) : undefined;
  }

  /** @param {string} name */
  clearCache(name) {
    this.#rows.clearCache(name);
  }

  /** @param {api.LockConfiguration} config */
  async #insert(config) {
    if (this.#rows.lockRecordRecentlyCreated(config.name)) return false;
    const isNew = await this.#accessor.insertRecord(config);
    this.#rows.addRecord(config.name);
    return isNew;
  }

  /** @param {api.LockConfiguration} config */
  async #update(config) {
    try {
      return await this.#accessor.updateRecord(config);
    } catch (error) {
      // The row may have been deleted, and only an insert would bring it back.
      this.clearCache(config.name);
      throw error;
    }
  }

  /**
   * @param {api.LockConfiguration} config
   * @returns {api.SimpleLock}
   */
  #handleFor(config) {
    return new DelegatingSimpleLock(config, {
      unlock: () => this.#accessor.unlock(config),
      extend: async (next) => {
        const isOurs = await this.#accessor.extend(next, lockAtMostUntil(config));
        return isOurs ? this.#handleFor(next) : undefined;
      },
    });
  }
}

module.exports = { AbstractStorageAccessor, LockRecordRegistry, StorageBasedLockProvider };
