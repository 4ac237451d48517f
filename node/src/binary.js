// Finds the native module. Each path is literal, so that tools which trace imports find it too.

/**
 * The platform packages. glibc can't load a module for musl, so trying that first tells them apart.
 *
 * @type {Record<string, (() => unknown)[] | undefined>}
 */
const PREBUILT = {
  'darwin-arm64': [() => require('tslock-darwin-arm64')],
  'darwin-x64': [() => require('tslock-darwin-x64')],
  'linux-arm64': [
    () => require('tslock-linux-arm64-musl'),
    () => require('tslock-linux-arm64-gnu'),
  ],
  'linux-x64': [() => require('tslock-linux-x64-musl'), () => require('tslock-linux-x64-gnu')],
};

const builtFromSource = () => require('../tslock.node');

/** @returns {unknown} */
function loadBinary() {
  const platform = `${process.platform}-${process.arch}`;
  /** @type {unknown} */
  let cause;
  for (const load of [builtFromSource, ...(PREBUILT[platform] ?? [])]) {
    try {
      return load();
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'MODULE_NOT_FOUND') cause = error;
    }
  }
  const message = `tslock's native module ${advice(platform, cause !== undefined)}`;
  throw new Error(message, cause === undefined ? {} : { cause });
}

/**
 * @param {string} platform
 * @param {boolean} wasFound
 */
function advice(platform, wasFound) {
  if (process.platform === 'win32') return 'does not support Windows. Run Node under WSL.';
  const build = 'install Rust, and then tslock from its git URL without --ignore-scripts';
  if (!PREBUILT[platform]) return `is not prebuilt for ${platform}. To build it, ${build}.`;
  const name = `tslock-${platform}`;
  const names = process.platform === 'linux' ? `${name}-gnu (on Alpine, ${name}-musl)` : name;
  const remedy = `Install ${names} beside tslock, at the same version. Or ${build}.`;
  return wasFound
    ? `does not load, so it was probably built for another platform or C library. ${remedy}`
    : `is missing. ${remedy} In a bundle, leave tslock external.`;
}

module.exports = { loadBinary };
