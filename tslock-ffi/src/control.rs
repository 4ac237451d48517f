//! The calls that hold a job back: pause, resume and stop.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use tslock::binding::block_on;

use crate::boundary::call;
use crate::client::tslock_client;
use crate::error::tslock_result;
use crate::input::{duration, optional_text, text};
use crate::output::unix_ms;

/// Lets no run of the job start, on any replica, for duration_ms. A run in progress goes on. A job
/// with no history is refused. reason is for tslock_describe to show, and may be NULL.
/// out_until_ms tells when the pause ends, in Unix time, and may be NULL.
///
/// There is nothing to free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_pause(
    client: *const tslock_client,
    name: *const c_char,
    duration_ms: i64,
    reason: *const c_char,
    out_until_ms: Option<&mut MaybeUninit<i64>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (client, name, reason) = unsafe {
            (
                tslock_client::handle(client)?,
                text("lock name", name)?,
                optional_text("reason", reason)?,
            )
        };
        let length = duration("duration", duration_ms)?;
        let pause = block_on(client.pause(name, Some(length), reason))?;
        if let Some(place) = out_until_ms {
            place.write(unix_ms(Some(pause.until)));
        }
        Ok(())
    })
}

/// Ends the job's pause. out_was_paused may be NULL.
///
/// There is nothing to free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_resume(
    client: *const tslock_client,
    name: *const c_char,
    out_was_paused: Option<&mut MaybeUninit<bool>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (client, name) = unsafe { (tslock_client::handle(client)?, text("lock name", name)?) };
        let was_paused = block_on(client.resume(name))?;
        if let Some(place) = out_was_paused {
            place.write(was_paused);
        }
        Ok(())
    })
}

/// Asks the job's current run to stop, wherever it is. Within one renewal, its tslock_is_lost turns
/// true, but it keeps its lock until its task returns. Nobody takes it over. out_was_running may be
/// NULL.
///
/// There is nothing to free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_stop(
    client: *const tslock_client,
    name: *const c_char,
    out_was_running: Option<&mut MaybeUninit<bool>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (client, name) = unsafe { (tslock_client::handle(client)?, text("lock name", name)?) };
        let was_running = block_on(client.stop(name))?;
        if let Some(place) = out_was_running {
            place.write(was_running);
        }
        Ok(())
    })
}
