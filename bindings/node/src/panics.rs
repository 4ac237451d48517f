//! Keeps a panic from aborting the host.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// For code that Node runs with no JavaScript to throw to, where a panic would abort the process.
pub fn contain(work: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(work));
}
