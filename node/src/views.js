// The core's records, from their JSON.

const TIME = /^(at|until|\w+_at)$/;

/**
 * @param {string} json
 * @returns {any} With camelCase keys, times as dates, and `undefined` for null.
 */
function parseView(json) {
  return JSON.parse(json, (_, value) => {
    if (value === null || typeof value !== 'object' || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).map(convertField));
  });
}

/** @param {[string, any]} field */
function convertField([key, value]) {
  const name = key.replace(/_(.)/g, (_, initial) => initial.toUpperCase());
  if (value === null) return [name, undefined];
  return [name, TIME.test(key) ? new Date(value) : value];
}

module.exports = { parseView };
