// Turns the settings that TSLock hands to memjs into a URL and a timeout.

const input = require('../input.js');
const { checked } = require('./errors.js');
const { NO_FAILOVER } = require('./memjs.js');
const { createLockProvider } = require('./provider.js');

/** @import * as api from 'tslock/compat' */

const CLIENT_OPTIONS = [
  ...['username', 'password', 'timeout', 'conntimeout', 'failover'],
  // These tune memjs, and mean nothing here.
  ...['retries', 'retry_delay', 'failoverTime', 'keepAlive', 'keepAliveDelay'],
  ...['expires', 'logger', 'serializer'],
];
/** memjs's default, in milliseconds. */
const MEMJS_TIMEOUT = 500;

/** @type {typeof api.createMemcachedLockProvider} */
function createMemcachedLockProvider(options) {
  return checked(() => {
    if (!options?.servers) {
      throw new TypeError("servers is required, as in { servers: 'cache:11211' }");
    }
    input.checkKeys('options', options, ['servers', 'env', 'clientOptions']);
    const clientOptions = options.clientOptions ?? {};
    input.checkKeys('clientOptions', clientOptions, CLIENT_OPTIONS);
    if (clientOptions.failover) throw new RangeError(`clientOptions.${NO_FAILOVER}`);
    const url = toUrl(input.text('servers', options.servers), clientOptions);
    return createLockProvider(url, { env: options.env, timeout: toTimeout(clientOptions) });
  });
}

/**
 * @param {string} servers
 * @param {api.MemcachedClientOptions} options
 */
function toUrl(servers, options) {
  if (/^\s*\w+:\/\//.test(servers)) {
    throw new RangeError('servers takes host:port; give a URL to createLockProvider');
  }
  const hosts = [];
  const logins = new Set();
  for (const server of servers.split(',').map((entry) => entry.trim())) {
    const at = server.lastIndexOf('@');
    const host = server.slice(at + 1);
    // An empty entry counts in memjs's routing, so dropping it would send locks elsewhere.
    if (!host || /[/?#]/.test(host)) {
      throw new RangeError(`entry ${hosts.length + 1} of servers is not [user:pass@]host[:port]`);
    }
    hosts.push(host);
    logins.add(toLogin(server.slice(0, Math.max(at, 0)), options));
  }
  logins.delete('');
  if (logins.size > 1) throw new RangeError('servers must all have the same login');
  return `memcached://${[...logins].join('')}${hosts.join(',')}`;
}

/**
 * Looks where memjs does, in its order.
 *
 * @param {string} inline `user:pass`, or empty.
 * @param {api.MemcachedClientOptions} options
 */
function toLogin(inline, { username, password }) {
  const { env } = process;
  const [inlineUser, ...inlinePassword] = inline.split(':');
  const user = inlineUser || username || env.MEMCACHIER_USERNAME || env.MEMCACHE_USERNAME;
  const secret =
    inlinePassword.join(':') || password || env.MEMCACHIER_PASSWORD || env.MEMCACHE_PASSWORD;
  if (!user || !secret) return '';
  const encoded = [input.text('username', user), input.text('password', secret)].map(
    encodeURIComponent,
  );
  return `${encoded.join(':')}@`;
}

/**
 * Our one timeout covers connecting too, so it gets the sum.
 *
 * @param {api.MemcachedClientOptions} options
 */
function toTimeout({ timeout, conntimeout }) {
  const reply = input.optional(seconds, 'clientOptions.timeout', timeout);
  const connection = input.optional(seconds, 'clientOptions.conntimeout', conntimeout);
  return connection === undefined ? reply : connection + (reply ?? MEMJS_TIMEOUT);
}

/**
 * @param {string} what
 * @param {unknown} value
 * @returns {number} Milliseconds.
 */
function seconds(what, value) {
  if (typeof value !== 'number') throw input.wrongType(what, 'a number of seconds', value);
  return input.duration(what, value) * 1000;
}

module.exports = { createMemcachedLockProvider };
