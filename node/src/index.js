// The package is CommonJS alone, and `import` finds these names by itself. So a program that loads
// it both ways still has one set of classes and one `currentLock`.

const { connect } = require('./client.js');
const { LockError, LockLostError, LockUnavailableError, StoreError } = require('./errors.js');
const { currentLock } = require('./tasks.js');

module.exports = {
  connect,
  currentLock,
  LockError,
  LockLostError,
  LockUnavailableError,
  StoreError,
};
