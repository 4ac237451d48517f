//! The client, and the calls that take locks.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::Arc;

use tslock::binding::{self, ClientHandle, block_on};

use crate::boundary::call;
use crate::callback::CallbackTracker;
use crate::error::{CallError, Result, tslock_result};
use crate::input::{duration, optional_text, out, text};
use crate::lock::tslock_lock;
use crate::logger;
use crate::options::{tslock_client_options, tslock_options};

/// Takes locks in one store. Any number of threads may share it.
pub struct tslock_client {
    handle: ClientHandle,
    events: Arc<CallbackTracker>,
}

impl tslock_client {
    /// A call keeps its own reference, since a task or a callback may free the client under it.
    ///
    /// # Safety
    /// `client` is NULL, or came from `tslock_connect` and has not been freed.
    pub(crate) unsafe fn handle(client: *const Self) -> Result<ClientHandle> {
        // SAFETY: by this function's contract.
        let client = unsafe { client.as_ref() }.ok_or_else(|| CallError::null("client"))?;
        Ok(client.handle.clone())
    }
}

/// Checks the URL and makes a client. It does no I/O, so it works while the store is down.
///
/// A NULL url reads TSLOCK_URL, and without that too the call is refused; see require_url. NULL
/// options are the defaults.
///
/// You own the client: pass it to tslock_client_free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_connect(
    url: *const c_char,
    options: *const tslock_client_options,
    out_client: Option<&mut MaybeUninit<*mut tslock_client>>,
) -> tslock_result {
    call(|| {
        logger::install();
        let (place, events) = (out("client", out_client)?, Arc::new(CallbackTracker::new()));
        // SAFETY: the caller keeps to the header's rules.
        let (url, mut builder) =
            unsafe { (optional_text("url", url)?, tslock_client_options::read(options, &events)?) };
        if let Some(url) = url {
            builder = builder.url(url);
        }
        let handle = binding::connect(builder)?;
        place.write(Box::into_raw(Box::new(tslock_client { handle, events })));
        Ok(())
    })
}

/// Takes the lock. TSLOCK_UNAVAILABLE means that it is held, by this client or any other. NULL
/// options are the defaults, and those that are for tasks are refused.
///
/// You own the lock: pass it to tslock_unlock or tslock_lock_free. It may outlive the client. Any
/// thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_try_lock(
    client: *const tslock_client,
    name: *const c_char,
    options: *const tslock_options,
    out_lock: Option<&mut MaybeUninit<*mut tslock_lock>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (client, name, options) = unsafe {
            (
                tslock_client::handle(client)?,
                text("lock name", name)?,
                tslock_options::read(options)?,
            )
        };
        let place = out("lock", out_lock)?;
        let handle = block_on(client.acquire(name, &options))?;
        place.write(tslock_lock::give(handle));
        Ok(())
    })
}

/// The same as tslock_try_lock. In languages with exceptions, this is the one that throws.
///
/// You own the lock. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_acquire(
    client: *const tslock_client,
    name: *const c_char,
    options: *const tslock_options,
    out_lock: Option<&mut MaybeUninit<*mut tslock_lock>>,
) -> tslock_result {
    // SAFETY: the two have one contract.
    unsafe { tslock_try_lock(client, name, options, out_lock) }
}

/// For shutting down: ends waits and refuses new locks, with TSLOCK_CLOSED. A running task keeps
/// its lock until it ends; other locks are lost and released.
///
/// The client and its locks stay yours to free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_close(client: *const tslock_client) -> tslock_result {
    // SAFETY: the two have one contract.
    unsafe { tslock_drain(client, 0) }
}

/// Like tslock_close, but after refusing new locks it gives the holders up to drain_ms to finish.
/// It returns as soon as they have.
///
/// The client and its locks stay yours to free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_drain(
    client: *const tslock_client,
    drain_ms: i64,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let client = unsafe { tslock_client::handle(client) }?;
        let drain = duration("drain", drain_ms)?;
        if drain > binding::LONGEST {
            return Err(CallError::invalid(&format!(
                "drain is {drain_ms} ms, which is over 365 days"
            )));
        }
        block_on(client.close(drain));
        Ok(())
    })
}

/// Frees the client. Its locks stay held, and go on renewing, until they are unlocked.
///
/// Events so far are delivered first, for at most the client's timeout, and none after this has
/// returned. Any thread may call this, from the client's own callback or task too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_client_free(client: *mut tslock_client) {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let Some(tslock_client { handle, events }) = (unsafe { client.as_ref() }) else {
            return Ok(());
        };
        block_on(handle.flush());
        events.stop();
        // SAFETY: it came from `Box::into_raw`, and its callback can no longer be using it.
        drop(unsafe { Box::from_raw(client) });
        Ok(())
    });
}
