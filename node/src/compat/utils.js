// TSLock's helpers for writing a provider.

const os = require('node:os');
const input = require('../input.js');
const { LockException, checked } = require('./errors.js');

/** @import * as api from 'tslock/compat' */

const IDENTIFIER_RE = /^[A-Z_a-z]\w*$/;

/** @type {typeof api.Utils} */
const Utils = {
  getHostname: () => os.hostname(),
  toIsoString: (millis) => new Date(millis).toISOString(),
  toTtlSeconds: (millis) => 1 + Math.floor(millis / 1000),
  validateLockName(name) {
    checked(() => input.checkName(name));
    if (/\p{Cf}/u.test(name)) {
      throw new LockException(`lock name ${JSON.stringify(name)} has an invisible character`);
    }
  },
};

/** @type {typeof api.validateIdentifier} */
function validateIdentifier(value, label) {
  if (typeof value !== 'string' || !IDENTIFIER_RE.test(value)) {
    const start = JSON.stringify(String(value).slice(0, 40));
    throw new LockException(`${label} ${start} must be letters, digits and _, with no digit first`);
  }
}

module.exports = { IDENTIFIER_RE, Utils, validateIdentifier };
