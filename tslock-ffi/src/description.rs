//! The call that tells why a job did or didn't run.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ptr;

use tslock::binding::block_on;
use tslock::{Description, DueState, Pause, RunResult};

use crate::boundary::call;
use crate::client::tslock_client;
use crate::error::tslock_result;
use crate::input::{optional_text, out, text};
use crate::output::{Arena, free, give, unix_ms};
use crate::records::{self, tslock_run_record};

/// A pause that is in force.
#[repr(C)]
pub struct tslock_pause_record {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// When it ends, in Unix time.
    pub until_ms: i64,
    /// The reason that was given, or NULL.
    pub reason: *const c_char,
    /// Who paused the job.
    pub holder: *const c_char,
}

/// What became of one due time.
#[repr(C)]
pub struct tslock_due_state {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// The due time, in Unix time.
    pub at_ms: i64,
    /// "succeeded", "failed", "crashed", "running", "missed" or "paused". More states may come.
    pub state: *const c_char,
}

/// What tslock_describe gives.
#[repr(C)]
pub struct tslock_description {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// The job's name.
    pub name: *const c_char,
    /// What tslock_check makes of it.
    pub state: *const c_char,
    /// Its stored schedule, or NULL.
    pub schedule: *const c_char,
    /// The zone of its due times, or NULL.
    pub timezone: *const c_char,
    /// The coming due time or the first one after its pause, in Unix time, or -1.
    pub next_due_at_ms: i64,
    /// The pause that is in force, or NULL.
    pub pause: *const tslock_pause_record,
    /// Who holds its lock, or NULL.
    pub holder: *const c_char,
    /// Its latest run, or NULL.
    pub last_run: *const tslock_run_record,
    /// How many items due has.
    pub due_count: usize,
    /// Its last 20 due times, newest first.
    pub due: *const *const tslock_due_state,
    /// How many items unfinished_keys has.
    pub unfinished_keys_count: usize,
    /// Its once keys that have failed or crashed, and are not done.
    pub unfinished_keys: *const *const c_char,
    /// The once key that was asked about, or NULL.
    pub key: *const c_char,
    /// What became of that key, as for a due time, or NULL if it was never started.
    pub key_state: *const c_char,
}

/// Tells why a job did or didn't run. If once is not NULL, it also tells what became of that key.
///
/// You own the description: pass it to tslock_description_free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_describe(
    client: *const tslock_client,
    name: *const c_char,
    once: *const c_char,
    out_description: Option<&mut MaybeUninit<*mut tslock_description>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (client, name, once) = unsafe {
            (tslock_client::handle(client)?, text("lock name", name)?, optional_text("once", once)?)
        };
        let place = out("description", out_description)?;
        let job = block_on(client.describe(name, once))?;
        place.write(give(|arena| description(arena, &job)));
        Ok(())
    })
}

/// Frees what tslock_describe gave, with all that it points to. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_description_free(description: *mut tslock_description) {
    // SAFETY: it came from `tslock_describe`, and the caller frees it only once.
    unsafe { free(description) }
}

fn description(arena: &mut Arena, job: &Description) -> tslock_description {
    tslock_description {
        size: size_of::<tslock_description>(),
        name: arena.text(&job.name),
        state: arena.text(job.state.as_str()),
        schedule: arena.text_or_null(job.schedule.as_deref()),
        timezone: arena.text_or_null(job.timezone.as_deref()),
        next_due_at_ms: unix_ms(job.next_due_at),
        pause: job.pause.as_ref().map_or(ptr::null(), |it| pause(arena, it)),
        holder: arena.text_or_null(job.holder.as_deref()),
        last_run: job.last_run.as_ref().map_or(ptr::null(), |last| records::run(arena, last)),
        due_count: job.due.len(),
        due: arena.array(&job.due, due_state),
        unfinished_keys_count: job.unfinished_keys.len(),
        unfinished_keys: arena.array(&job.unfinished_keys, |arena, key| arena.text(key)),
        key: arena.text_or_null(job.key.as_deref()),
        key_state: arena.text_or_null(job.key_state.as_ref().map(RunResult::as_str)),
    }
}

fn pause(arena: &mut Arena, pause: &Pause) -> *const tslock_pause_record {
    let record = tslock_pause_record {
        size: size_of::<tslock_pause_record>(),
        until_ms: unix_ms(Some(pause.until)),
        reason: arena.text_or_null(pause.reason.as_deref()),
        holder: arena.text(&pause.holder),
    };
    arena.value(record)
}

fn due_state(arena: &mut Arena, due: &DueState) -> *const tslock_due_state {
    let record = tslock_due_state {
        size: size_of::<tslock_due_state>(),
        at_ms: unix_ms(Some(due.at)),
        state: arena.text(due.state.as_str()),
    };
    arena.value(record)
}
