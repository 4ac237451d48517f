// Finds a scheduler's latest due time, when all that it can tell is the next one after a time.

/** @typedef {(after: number) => number} Next In Unix milliseconds. */

/**
 * A scheduler that is asked from inside a repeated hour may name a time that it has already fired
 * for, an hour before. So this goes by what follows the due time before.
 *
 * @param {Next} next
 * @param {number} now
 */
function latestDue(next, now) {
  const previous = search(next, search(next, now) - 1);
  const following = next(previous);
  return following <= now ? following : previous;
}

/**
 * Doubles its step backwards until it has passed a due time, and halves it to reach the last.
 *
 * @param {Next} next
 * @param {number} now
 */
function search(next, now) {
  let step = 1000;
  while (next(now - step) > now) step *= 2;
  let from = now - step;
  while (step > 1000 && next(next(from)) <= now) {
    step /= 2;
    if (next(from + step) <= now) from += step;
  }
  return next(from);
}

module.exports = { latestDue };
