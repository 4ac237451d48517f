//! A lock's handle, and the calls on it.

use std::ffi::{CString, c_char, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use tslock::binding::{LockHandle, block_on};

use crate::boundary::{ask, call};
use crate::callback::{CallbackTracker, UserData};
use crate::due::{Due, tslock_due_time};
use crate::error::{CallError, Result, tslock_result};
use crate::input::duration;
use crate::output::{c_string, pointer_or_null};

/// One acquisition of a lock. Any number of threads may share it.
pub struct tslock_lock {
    handle: LockHandle,
    /// Made when it is first asked for.
    name: OnceLock<CString>,
    occurrence: Option<CString>,
    due: Option<Due>,
    callbacks: CallbackTracker,
    /// Whether C has a reference to give up. A task's lock has none.
    is_owned: AtomicBool,
}

/// A task, or a callback for a lost lock.
pub type tslock_lock_callback =
    Option<unsafe extern "C" fn(lock: *mut tslock_lock, user_data: *mut c_void)>;

impl tslock_lock {
    fn new(handle: LockHandle, is_owned: bool) -> Arc<Self> {
        let (name, is_owned) = (OnceLock::new(), AtomicBool::new(is_owned));
        let occurrence = handle.occurrence().map(c_string);
        let (due, callbacks) = (handle.due().map(Due::new), CallbackTracker::new());
        Arc::new(Self { handle, name, occurrence, due, callbacks, is_owned })
    }

    pub(crate) fn give(handle: LockHandle) -> *mut Self {
        Arc::into_raw(Self::new(handle, true)).cast_mut()
    }

    pub(crate) fn lend<T>(handle: LockHandle, borrower: impl FnOnce(*mut Self) -> T) -> T {
        let lock = Self::new(handle, false);
        let value = borrower(Arc::as_ptr(&lock).cast_mut());
        lock.callbacks.stop();
        value
    }

    /// A call keeps its own reference, since a callback may free the lock under it.
    ///
    /// # Safety
    /// `lock` is NULL, or was given and not yet freed, or is still lent.
    unsafe fn share(lock: *const Self) -> Result<Arc<Self>> {
        if lock.is_null() {
            return Err(CallError::null("lock"));
        }
        // SAFETY: by this function's contract, it points into a live `Arc`.
        unsafe {
            Arc::increment_strong_count(lock);
            Ok(Arc::from_raw(lock))
        }
    }

    /// Ends C's ownership. A callback that does so while its owner waits for it here changes
    /// nothing.
    fn take_back(self: &Arc<Self>) {
        if self.is_owned.swap(false, Ordering::AcqRel) {
            self.callbacks.stop();
            // SAFETY: this is the reference that `give` left with C, and the swap lets it go once.
            unsafe { Arc::decrement_strong_count(Arc::as_ptr(self)) };
        }
    }

    fn name(&self) -> &CString {
        self.name.get_or_init(|| c_string(self.handle.name()))
    }

    fn release(&self) -> Result<()> {
        if block_on(self.handle.unlock())? {
            return Ok(());
        }
        Err(CallError::lost(self.handle.name(), "before it was unlocked"))
    }
}

/// Stops renewal, releases the lock if it is still ours, and frees the handle.
///
/// TSLOCK_OK means that the lock was ours without a break, and TSLOCK_LOST that it was not. After
/// TSLOCK_STORE_ERROR, the release is retried in the background.
///
/// The handle is freed whatever the result, and none of its callbacks runs after this has returned.
/// A task's lock is released, but stays valid until the task returns; with schedule, once or
/// attempts, its release waits for the task's result. Any thread may call this, from the lock's own
/// callback too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_unlock(lock: *mut tslock_lock) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let lock = unsafe { tslock_lock::share(lock) }?;
        lock.take_back();
        lock.release()
    })
}

/// Like tslock_unlock, but keeps the handle, for a lock that other threads may still be using. A
/// second call repeats the answer.
///
/// The handle stays yours to free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_release(lock: *const tslock_lock) -> tslock_result {
    // SAFETY: the caller keeps to the header's rules.
    call(|| unsafe { tslock_lock::share(lock) }?.release())
}

/// Like tslock_unlock, for clean-up code: a failure is logged, and tslock_last_error stays as it
/// was.
///
/// The handle is freed, unless it is a task's. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_lock_free(lock: *mut tslock_lock) {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        if let Ok(lock) = unsafe { tslock_lock::share(lock) } {
            lock.take_back();
            block_on(lock.handle.leave());
        }
        Ok(())
    });
}

/// Moves the limit to duration_ms from now, never below the minimum. A lease goes on renewing up
/// to it, and a lock with no limit is only confirmed. TSLOCK_LOST means that the lock ran out,
/// changed hands or was released.
///
/// The handle stays yours. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_extend(
    lock: *const tslock_lock,
    duration_ms: i64,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let lock = unsafe { tslock_lock::share(lock) }?;
        Ok(block_on(lock.handle.extend(duration("duration", duration_ms)?))?)
    })
}

/// Like tslock_extend, but takes the lock again if it ran out and is free. TSLOCK_UNAVAILABLE means
/// that another holds it.
///
/// The handle stays yours. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_renew(lock: *const tslock_lock, duration_ms: i64) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let lock = unsafe { tslock_lock::share(lock) }?;
        Ok(block_on(lock.handle.renew(duration("duration", duration_ms)?))?)
    })
}

/// Makes the duration last asked for a lease, renewed in the background every interval_ms for
/// max_lifetime_ms from now. The interval must be shorter than that duration.
///
/// The handle stays yours. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_auto_renew(
    lock: *const tslock_lock,
    interval_ms: i64,
    max_lifetime_ms: i64,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let lock = unsafe { tslock_lock::share(lock) }?;
        let interval = duration("interval", interval_ms)?;
        let max_lifetime = duration("max_lifetime", max_lifetime_ms)?;
        Ok(block_on(lock.handle.auto_renew(interval, max_lifetime))?)
    })
}

/// Whether the lock is ours right now, from local knowledge and with no I/O. False for NULL.
///
/// The handle stays yours. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_is_held(lock: *const tslock_lock) -> bool {
    // SAFETY: the caller keeps to the header's rules.
    ask(|| Ok(unsafe { tslock_lock::share(lock) }?.handle.is_held())).unwrap_or(false)
}

/// Whether exclusivity was ever in doubt: the deadline passed, or the store showed the lock gone or
/// another's. It is also true once tslock_stop has reached the run. Once true it stays true, and a
/// task that has read it as true has not done its occurrence. A normal release is not a loss. True
/// for NULL.
///
/// The handle stays yours. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_is_lost(lock: *const tslock_lock) -> bool {
    // SAFETY: the caller keeps to the header's rules.
    ask(|| Ok(unsafe { tslock_lock::share(lock) }?.handle.is_lost())).unwrap_or(true)
}

/// Adds a callback for when tslock_is_lost turns true. It runs on a thread of tslock's, or here and
/// now if that is already so, and the task has then not done its occurrence. A loss that
/// tslock_unlock finds is told by its result alone.
///
/// user_data must last until the handle is freed; for a task's lock, until the call that runs the
/// task returns. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_on_lost(
    lock: *mut tslock_lock,
    callback: tslock_lock_callback,
    user_data: *mut c_void,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let lock = unsafe { tslock_lock::share(lock) }?;
        let callback = callback.ok_or_else(|| CallError::null("callback"))?;
        // Weak, or the lock would own itself through its handle.
        let (weak, user_data) = (Arc::downgrade(&lock), UserData::new(user_data));
        lock.handle.on_lost(move || {
            let Some(lock) = weak.upgrade() else { return };
            let pointer = Arc::as_ptr(&lock).cast_mut();
            // SAFETY: the lock outlives the call, and callbacks stop before the user's data ends.
            lock.callbacks.run(|| unsafe { callback(pointer, user_data.get()) });
        });
        Ok(())
    })
}

/// The lock's name, or NULL for NULL.
///
/// The string is the handle's, and lasts as long. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_lock_name(lock: *const tslock_lock) -> *const c_char {
    // SAFETY: the caller keeps to the header's rules.
    ask(|| Ok(unsafe { tslock_lock::share(lock) }?.name().as_ptr())).unwrap_or(ptr::null())
}

/// The occurrence that this task is for: its once key, or its due time or tick, as in
/// "2026-03-03T08:00:00Z". NULL if it has none, and for NULL.
///
/// The string is the handle's, and lasts as long. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_lock_occurrence(lock: *const tslock_lock) -> *const c_char {
    // SAFETY: the caller keeps to the header's rules.
    ask(|| Ok(pointer_or_null(unsafe { tslock_lock::share(lock) }?.occurrence.as_deref())))
        .unwrap_or(ptr::null())
}

/// The due time that this task is for. NULL if it has none, and for NULL.
///
/// It is the handle's, and lasts as long. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_lock_due(lock: *const tslock_lock) -> *const tslock_due_time {
    // SAFETY: the caller keeps to the header's rules.
    ask(|| Ok(unsafe { tslock_lock::share(lock) }?.due.as_ref().map_or(ptr::null(), Due::as_ptr)))
        .unwrap_or(ptr::null())
}

/// Which attempt at its occurrence this task is, counted from 1. 0 if it has none, and for NULL.
///
/// The handle stays yours. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_lock_attempt(lock: *const tslock_lock) -> u32 {
    // SAFETY: the caller keeps to the header's rules.
    ask(|| Ok(unsafe { tslock_lock::share(lock) }?.handle.attempt().unwrap_or(0))).unwrap_or(0)
}

/// The fencing token, which is higher than that of every earlier fenced holder of this name. 0
/// without the option fence, and for NULL.
///
/// The handle stays yours. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_lock_fence(lock: *const tslock_lock) -> u64 {
    // SAFETY: the caller keeps to the header's rules.
    ask(|| Ok(unsafe { tslock_lock::share(lock) }?.handle.fence().unwrap_or(0))).unwrap_or(0)
}

/// Which slot this holder has, counted from 0. 0 without the option slots, and for NULL.
///
/// The handle stays yours. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_lock_slot(lock: *const tslock_lock) -> u32 {
    // SAFETY: the caller keeps to the header's rules.
    ask(|| Ok(unsafe { tslock_lock::share(lock) }?.handle.slot())).unwrap_or(0)
}
