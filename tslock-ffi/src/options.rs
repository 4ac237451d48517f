//! The structs that C fills in, and durations as text.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use tslock::{Builder, Options};

use crate::boundary::{Failure, Result, call, tslock_result};
use crate::callback::{Gate, UserData};
use crate::convert::{self, milliseconds, optional_duration, optional_text, out};
use crate::event::{listener, tslock_event_callback};

/// A client's settings, which win over its URL's. Start from TSLOCK_CLIENT_OPTIONS_INIT. In any
/// field, 0 or NULL means the default.
#[repr(C)]
pub struct tslock_client_options {
    /// Set by TSLOCK_CLIENT_OPTIONS_INIT, so that the struct can grow.
    pub size: usize,
    /// Keeps these locks apart from those of other envs. The default is "default".
    pub env: *const c_char,
    /// The name that others see as the holder. The default is "host:pid".
    pub holder: *const c_char,
    /// How long one call to the store may take, connecting included. The default is 2 seconds.
    pub timeout_ms: i64,
    /// Gets every event, in order, until the client is freed.
    pub on_event: tslock_event_callback,
    /// Passed to on_event. It must last until the client is freed.
    pub user_data: *mut c_void,
}

/// The terms of a lock, for any number of calls. Start from TSLOCK_OPTIONS_INIT. In any field, 0
/// means the default.
///
/// By default a lock is held while its process lives, and is free about 30 seconds after a crash.
#[repr(C)]
pub struct tslock_options {
    /// Set by TSLOCK_OPTIONS_INIT, so that the struct can grow.
    pub size: usize,
    /// The limit: the lock ends then, even if its holder is hung or dead. Reaching it is a loss.
    pub lock_at_most_for_ms: i64,
    /// The minimum: an earlier unlock or crash leaves the lock taken until then.
    pub lock_at_least_for_ms: i64,
    /// Stores the lock for only this long, and extends it in the background until unlock or the
    /// limit. The default is 30 seconds if there is no limit, else no lease.
    pub lease_ms: i64,
    /// Keeps trying for this long while the lock is held. The default is one attempt.
    pub wait_ms: i64,
    /// The longest pause between attempts while waiting. The default is 500 ms.
    pub retry_interval_ms: i64,
    /// The shortest gap in the job's schedule. With it, the job runs once per tick of that
    /// schedule, even if the machines' clocks are minutes apart.
    pub tick_ms: i64,
}

/// A larger struct is from a newer header, and ignoring one of its options could let a job run
/// twice. When a struct grows, its earlier sizes must still be accepted here.
///
/// # Safety
/// `given` is NULL, or starts with a `usize` and has that many bytes, which last for `'a`.
unsafe fn sized<'a, T>(what: &str, given: *const T) -> Result<Option<&'a T>> {
    // SAFETY: by this function's contract.
    match unsafe { given.cast::<usize>().as_ref() } {
        Some(&size) if size != size_of::<T>() => Err(Failure::invalid(&format!(
            "{what} has the size {size}, but libtslock {} knows only {}\n  \
             hint: start from {}_INIT, and use a library as new as the header",
            env!("CARGO_PKG_VERSION"),
            size_of::<T>(),
            what.to_ascii_uppercase(),
        ))),
        // SAFETY: it is NULL, or has all of a `T`.
        _ => Ok(unsafe { given.as_ref() }),
    }
}

impl tslock_client_options {
    /// # Safety
    /// `given` and its strings keep to the header's rules.
    pub(crate) unsafe fn read(given: *const Self, gate: &Arc<Gate>) -> Result<Builder> {
        let mut builder = Builder::default();
        // SAFETY: by this function's contract.
        let Some(given) = unsafe { sized("tslock_client_options", given) }? else {
            return Ok(builder);
        };
        // SAFETY: by this function's contract.
        let (env, holder) =
            unsafe { (optional_text("env", given.env)?, optional_text("holder", given.holder)?) };
        if let Some(env) = env {
            builder = builder.env(env);
        }
        if let Some(holder) = holder {
            builder = builder.holder(holder);
        }
        if let Some(timeout) = optional_duration("timeout", given.timeout_ms)? {
            builder = builder.timeout(timeout);
        }
        if let Some(on_event) = given.on_event {
            let user_data = UserData::new(given.user_data);
            builder = builder.on_event(listener(on_event, user_data, gate.clone()));
        }
        Ok(builder)
    }
}

impl tslock_options {
    /// # Safety
    /// `given` keeps to the header's rules.
    pub(crate) unsafe fn read(given: *const Self) -> Result<Options> {
        let mut options = Options::new();
        // SAFETY: by this function's contract.
        let Some(given) = unsafe { sized("tslock_options", given) }? else { return Ok(options) };
        let fields: [(_, _, fn(_, _) -> _); _] = [
            ("lock_at_most_for", given.lock_at_most_for_ms, Options::lock_at_most_for),
            ("lock_at_least_for", given.lock_at_least_for_ms, Options::lock_at_least_for),
            ("lease", given.lease_ms, Options::lease),
            ("wait", given.wait_ms, Options::wait),
            ("retry_interval", given.retry_interval_ms, Options::retry_interval),
            ("tick", given.tick_ms, Options::tick),
        ];
        for (name, ms, set) in fields {
            if let Some(duration) = optional_duration(name, ms)? {
                options = set(options, duration);
            }
        }
        Ok(options)
    }
}

/// Reads a duration such as "500ms", "1h30m", "1.5h", "5 minutes" or "PT5M", rounding up to a
/// millisecond. Text with no unit is refused, except "0".
///
/// There is nothing to free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_parse_duration(
    text: *const c_char,
    out_ms: Option<&mut MaybeUninit<i64>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let text = unsafe { convert::text("duration", text) }?;
        out("milliseconds", out_ms)?.write(milliseconds(tslock::parse_duration(text)?));
        Ok(())
    })
}
