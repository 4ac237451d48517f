// Finds the native module. Each path is literal, so that tools which trace imports find it too, and
// is only resolved, so that a bundler doesn't try to take the module in.

/**
 * The platform packages. glibc can't load a module for musl, so trying that first tells them apart.
 *
 * @type {Record<string, (() => string)[] | undefined>}
 */
const PREBUILT = {
  'darwin-arm64': [() => require.resolve('tslock-darwin-arm64')],
  'darwin-x64': [() => require.resolve('tslock-darwin-x64')],
  'linux-arm64': [
    () => require.resolve('tslock-linux-arm64-musl'),
    () => require.resolve('tslock-linux-arm64-gnu'),
  ],
  'linux-x64': [
    () => require.resolve('tslock-linux-x64-musl'),
    () => require.resolve('tslock-linux-x64-gnu'),
  ],
  'win32-x64': [() => require.resolve('tslock-win32-x64')],
};

/** The second is the same file, as a bundle finds it. */
const BUILT_FROM_SOURCE = [
  () => require.resolve('../tslock.node'),
  () => require.resolve('tslock/tslock.node'),
];

/** @returns {unknown} */
function loadBinary() {
  const platform = `${process.platform}-${process.arch}`;
  /** @type {unknown} */
  let cause;
  for (const find of [...BUILT_FROM_SOURCE, ...(PREBUILT[platform] ?? [])]) {
    try {
      return require(find());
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
  const build = 'install Rust, and then tslock from its git URL without --ignore-scripts';
  if (!PREBUILT[platform]) return `is not prebuilt for ${platform}. To build it, ${build}.`;
  const name = `tslock-${platform}`;
  const names = process.platform === 'linux' ? `${name}-gnu (on Alpine, ${name}-musl)` : name;
  const remedy = `Install ${names} beside tslock, at the same version. Or ${build}.`;
  return wasFound
    ? `does not load, so it was probably built for another platform or C library. ${remedy}`
    : `is missing. ${remedy} A bundle needs it in node_modules too.`;
}

module.exports = { loadBinary };
