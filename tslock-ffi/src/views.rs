//! The calls that show what ran: history, list and check.

use std::ffi::c_char;
use std::mem::{MaybeUninit, offset_of};
use std::slice;

use tslock::CheckOptions;
use tslock::binding::block_on;

use crate::boundary::call;
use crate::client::tslock_client;
use crate::error::{CallError, Result, tslock_result};
use crate::input::{Growable, growable, optional_duration, optional_text, out, text};
use crate::output::{free, give};
use crate::records::{self, tslock_health, tslock_listing, tslock_run_record};

/// What tslock_history gives.
#[repr(C)]
pub struct tslock_history_result {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// How many items there are.
    pub count: usize,
    /// The runs, newest first.
    pub items: *const *const tslock_run_record,
}

/// What tslock_list gives.
#[repr(C)]
pub struct tslock_list_result {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// How many items there are.
    pub count: usize,
    /// The locks and jobs, in order of name.
    pub items: *const *const tslock_listing,
    /// False if the server can't list its keys, so that only jobs with a history are here.
    pub has_plain_locks: bool,
}

/// What tslock_check gives.
#[repr(C)]
pub struct tslock_check_result {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// How many items there are.
    pub count: usize,
    /// The jobs.
    pub items: *const *const tslock_health,
}

/// When tslock_check calls a job overdue. Start from TSLOCK_CHECK_OPTIONS_INIT. In any field, 0
/// means the default.
#[repr(C)]
pub struct tslock_check_options {
    /// Set by TSLOCK_CHECK_OPTIONS_INIT, so that the struct can grow.
    pub size: usize,
    /// How long after a due time a job that has not started is overdue. The default is 5 minutes.
    pub late_after_ms: i64,
    /// A job whose last success is older than this is overdue. The default is no limit.
    pub max_age_ms: i64,
}

// SAFETY: its fields are numbers.
unsafe impl Growable for tslock_check_options {
    const NAME: &str = "tslock_check_options";
    const OLDEST_SIZE: usize = offset_of!(Self, max_age_ms) + size_of::<i64>();
}

impl tslock_check_options {
    /// # Safety
    /// `given` keeps to the header's rules.
    unsafe fn read(given: *const Self) -> Result<CheckOptions> {
        // SAFETY: by this function's contract.
        let (given, mut options) = (unsafe { growable(given) }?, CheckOptions::new());
        if let Some(late_after) = optional_duration("late_after", given.late_after_ms)? {
            options = options.late_after(late_after);
        }
        if let Some(max_age) = optional_duration("max_age", given.max_age_ms)? {
            options = options.max_age(max_age);
        }
        Ok(options)
    }
}

/// Gives a job's last 20 runs. Tasks with tick, schedule, once or keep_for have a history.
///
/// You own the result: pass it to tslock_history_free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_history(
    client: *const tslock_client,
    name: *const c_char,
    out_result: Option<&mut MaybeUninit<*mut tslock_history_result>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (client, name) = unsafe { (tslock_client::handle(client)?, text("lock name", name)?) };
        let place = out("result", out_result)?;
        let runs = block_on(client.history(name))?;
        place.write(give(|arena| tslock_history_result {
            size: size_of::<tslock_history_result>(),
            count: runs.len(),
            items: arena.array(&runs, records::run),
        }));
        Ok(())
    })
}

/// Frees what tslock_history gave, with all that it points to. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_history_free(result: *mut tslock_history_result) {
    // SAFETY: it came from `tslock_history`, and the caller frees it only once.
    unsafe { free(result) }
}

/// Gives each held lock and each job with a history in the client's env, if its name starts with
/// the prefix. A NULL prefix gives them all.
///
/// You own the result: pass it to tslock_list_free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_list(
    client: *const tslock_client,
    prefix: *const c_char,
    out_result: Option<&mut MaybeUninit<*mut tslock_list_result>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (client, prefix) =
            unsafe { (tslock_client::handle(client)?, optional_text("prefix", prefix)?) };
        let place = out("result", out_result)?;
        let listings = block_on(client.list(prefix.unwrap_or_default()))?;
        place.write(give(|arena| tslock_list_result {
            size: size_of::<tslock_list_result>(),
            count: listings.len(),
            items: arena.array(&listings, records::listing),
            has_plain_locks: client.lists_plain_locks(),
        }));
        Ok(())
    })
}

/// Frees what tslock_list gave, with all that it points to. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_list_free(result: *mut tslock_list_result) {
    // SAFETY: it came from `tslock_list`, and the caller frees it only once.
    unsafe { free(result) }
}

/// Tells whether each of these jobs is getting done. NULL names, with a count of 0, stand for every
/// job with a history. NULL options are the defaults. TSLOCK_OK only says that the store answered:
/// look at each item's is_healthy.
///
/// You own the result: pass it to tslock_check_free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_check(
    client: *const tslock_client,
    names: *const *const c_char,
    name_count: usize,
    options: *const tslock_check_options,
    out_result: Option<&mut MaybeUninit<*mut tslock_check_result>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (client, names, options) = unsafe {
            (
                tslock_client::handle(client)?,
                read_names(names, name_count)?,
                tslock_check_options::read(options)?,
            )
        };
        let place = out("result", out_result)?;
        let jobs = block_on(client.check(names.as_deref(), &options))?;
        place.write(give(|arena| tslock_check_result {
            size: size_of::<tslock_check_result>(),
            count: jobs.len(),
            items: arena.array(&jobs, records::health),
        }));
        Ok(())
    })
}

/// # Safety
/// `names` is NULL, or points to `count` strings that keep to the header's rules.
unsafe fn read_names(names: *const *const c_char, count: usize) -> Result<Option<Vec<String>>> {
    if names.is_null() {
        return if count == 0 { Ok(None) } else { Err(CallError::null("names")) };
    }
    // SAFETY: by this function's contract.
    let read = |&name| unsafe { text("lock name", name) }.map(str::to_owned);
    // SAFETY: by this function's contract.
    unsafe { slice::from_raw_parts(names, count) }.iter().map(read).collect::<Result<_>>().map(Some)
}

/// Frees what tslock_check gave, with all that it points to. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_check_free(result: *mut tslock_check_result) {
    // SAFETY: it came from `tslock_check`, and the caller frees it only once.
    unsafe { free(result) }
}
