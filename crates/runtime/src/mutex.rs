//! Locking with no poisoning.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex. No user code runs under ours, so a poisoned one still holds sound state.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
