//! Keeps users' code, destructors included, off the threads that renewals depend on.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;

use super::thread_pool::ThreadPool;

/// A callback that blocks keeps its thread, and the next gets another.
const MOST_CALLBACK_THREADS: usize = 1024;

thread_local! {
    static IS_RESERVED: Cell<bool> = const { Cell::new(false) };
}

/// Marks this thread as one that renewals depend on.
pub fn reserve_this_thread() {
    IS_RESERVED.set(true);
}

pub fn may_run_user_code() -> bool {
    !IS_RESERVED.get()
}

pub fn callback_threads() -> Arc<ThreadPool> {
    ThreadPool::named("callbacks", MOST_CALLBACK_THREADS)
}

/// A user's closure. Dropping it runs the destructors of whatever it captured, so on a reserved
/// thread that is left to another.
pub struct UserCode<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> UserCode<T> {
    pub fn new(code: T) -> Self {
        Self(Some(code))
    }

    pub fn into_inner(mut self) -> T {
        self.0.take().expect("it is there until this is consumed")
    }
}

impl<T: Send + 'static> Deref for UserCode<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is there until this is consumed")
    }
}

impl<T: Send + 'static> Drop for UserCode<T> {
    fn drop(&mut self) {
        if let Some(code) = self.0.take_if(|_| !may_run_user_code()) {
            // This can't fail: a callback thread is kept from before the first reserved one starts.
            let _ = callback_threads().run(move || drop(code));
        }
    }
}
