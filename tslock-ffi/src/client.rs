//! The client, and the calls that take locks.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use tslock::binding::{self, Attempt, ClientHandle, Io, Scope, block_on};

use crate::boundary::{Failure, Result, call, tslock_result};
use crate::callback::Gate;
use crate::convert::{optional_text, out, text};
use crate::lock::{tslock_lock, tslock_lock_callback};
use crate::logger;
use crate::options::{tslock_client_options, tslock_options};

/// Takes locks in one store. Any number of threads may share it.
pub struct tslock_client {
    core: ClientHandle,
    events: Arc<Gate>,
}

impl tslock_client {
    /// A call keeps its own reference, since a task or a callback may free the client under it.
    ///
    /// # Safety
    /// `client` is NULL, or came from `tslock_connect` and has not been freed.
    pub(crate) unsafe fn core(client: *const Self) -> Result<ClientHandle> {
        // SAFETY: by this function's contract.
        let client = unsafe { client.as_ref() }.ok_or_else(|| Failure::null("client"))?;
        Ok(client.core.clone())
    }
}

/// Checks the URL and makes a client. It does no I/O, so it works while the store is down.
///
/// A NULL url reads TSLOCK_URL; without that too, locks go in a local folder, with a warning. NULL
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
        let (place, events) = (out("client", out_client)?, Arc::new(Gate::new()));
        // SAFETY: the caller keeps to the header's rules.
        let (url, mut builder) =
            unsafe { (optional_text("url", url)?, tslock_client_options::read(options, &events)?) };
        if let Some(url) = url {
            builder = builder.url(url);
        }
        let core = binding::connect(builder)?;
        place.write(Box::into_raw(Box::new(tslock_client { core, events })));
        Ok(())
    })
}

/// Takes the lock. TSLOCK_UNAVAILABLE means that it is held, by this client or any other. NULL
/// options are the defaults.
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
        let (core, name, options) = unsafe {
            (tslock_client::core(client)?, text("lock name", name)?, tslock_options::read(options)?)
        };
        let place = out("lock", out_lock)?;
        let handle = block_on(core.acquire(Io::Blocking, name, &options))?;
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

/// Runs the task under the lock, and then releases it; a failure to release it is logged. Inside a
/// task for the same name and client, this just runs the task. NULL options are the defaults.
///
/// TSLOCK_OK means that the task ran. TSLOCK_LOST means that it ran, but that another run may have
/// overlapped it. With any other result it did not run.
///
/// The task runs on the calling thread, and only borrows its lock, until it returns. Any thread may
/// call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_execute_with_lock(
    client: *const tslock_client,
    name: *const c_char,
    options: *const tslock_options,
    task: tslock_lock_callback,
    user_data: *mut c_void,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (core, name, options) = unsafe {
            (tslock_client::core(client)?, text("lock name", name)?, tslock_options::read(options)?)
        };
        let (task, outer) = (task.ok_or_else(|| Failure::null("task"))?, Scope::current());
        let running = match block_on(core.begin_task(Io::Blocking, name, &options, &outer))? {
            Attempt::Won(running) => running,
            Attempt::Skipped(tslock::binding::Skip { holder, .. }) => {
                return Err(Failure::skipped(name, &holder));
            }
        };
        // From here on the name comes from the handle, since the task may free the caller's copy.
        let handle = running.lock().clone();
        tslock_lock::lend(&handle, |lock| {
            // SAFETY: the lock outlives the call, and the user's data is the task's own.
            running.scope().enter(|| unsafe { task(lock, user_data) });
        });
        if block_on(running.finish(Io::Blocking, tslock::binding::Ending::Succeeded(None))) {
            return Err(Failure::lost(handle.name(), "before its task ended"));
        }
        Ok(())
    })
}

/// For shutting down: ends waits and refuses new locks, with TSLOCK_CLOSED. A running task keeps
/// its lock until it ends; other locks are lost and released.
///
/// The client and its locks stay yours to free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_close(client: *const tslock_client) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        block_on(unsafe { tslock_client::core(client) }?.close(std::time::Duration::ZERO));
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
        let Some(tslock_client { core, events }) = (unsafe { client.as_ref() }) else {
            return Ok(());
        };
        block_on(core.flush());
        events.shut();
        // SAFETY: it came from `Box::into_raw`, and its callback can no longer be using it.
        drop(unsafe { Box::from_raw(client) });
        Ok(())
    });
}
