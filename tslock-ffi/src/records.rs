//! What the views show of a run, a lock and a job.

use std::ffi::c_char;
use std::ptr;

use tslock::{Health, Listing, Run};

use crate::output::{Arena, unix_ms};

/// One run of a task.
#[repr(C)]
pub struct tslock_run_record {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// Its once key, or its due time or tick as in "2026-03-03T08:00:00Z", or else NULL.
    pub occurrence: *const c_char,
    /// Which attempt at the occurrence it was, counted from 1.
    pub attempt: i64,
    /// Who ran it.
    pub holder: *const c_char,
    /// When it started, in Unix time by its holder's clock.
    pub started_at_ms: i64,
    /// When it ended, or -1 while it runs and after a crash.
    pub finished_at_ms: i64,
    /// "running", "succeeded", "failed", "lost" or "crashed", or a word that a later release stored.
    pub result: *const c_char,
    /// The exit status or the error's type, or else NULL.
    pub detail: *const c_char,
}

/// A held lock, or a job with a history.
#[repr(C)]
pub struct tslock_listing {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// The lock's name.
    pub name: *const c_char,
    /// Whether it is held now.
    pub held: bool,
    /// Who holds it or its lowest held slot, or NULL if it is free.
    pub holder: *const c_char,
    /// When it was taken, in Unix time, or -1 if it is free or what is stored doesn't say.
    pub acquired_at_ms: i64,
    /// When it ends unless it is extended, or -1 if it is free or the store doesn't tell.
    pub expires_at_ms: i64,
    /// How many of its slots are held.
    pub slots_held: i64,
    /// Its latest run, or NULL.
    pub last_run: *const tslock_run_record,
    /// What is wrong with its lock or its history, if one of them can't be read, or else NULL.
    pub error: *const c_char,
    /// How many items recent has.
    pub recent_count: usize,
    /// The results of its recent runs, with "missed" and "paused" due times, newest first.
    pub recent: *const *const c_char,
}

/// Whether a job is getting done.
#[repr(C)]
pub struct tslock_health {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// The job's name.
    pub name: *const c_char,
    /// "ok", "running", "failed", "overdue", "paused", or "unknown" with no history. More may come.
    pub state: *const c_char,
    /// Whether that state is no cause for alarm.
    pub is_healthy: bool,
    /// Its latest run, or NULL.
    pub last_run: *const tslock_run_record,
    /// When a run last succeeded, in Unix time, or -1.
    pub last_success_at_ms: i64,
    /// The first due time of its schedule that has had no run, or -1.
    pub next_due_at_ms: i64,
    /// What is wrong with its history, if that can't be read, or else NULL.
    pub error: *const c_char,
    /// How many runs in a row have failed, crashed or lost their lock.
    pub consecutive_failures: u64,
    /// How many due times have had no run by the time that the next one came.
    pub missed_total: u64,
}

pub fn run(arena: &mut Arena, run: &Run) -> *const tslock_run_record {
    let record = tslock_run_record {
        size: size_of::<tslock_run_record>(),
        occurrence: arena.text_or_null(run.occurrence.as_deref()),
        attempt: run.attempt.into(),
        holder: arena.text(&run.holder),
        started_at_ms: unix_ms(Some(run.started_at)),
        finished_at_ms: unix_ms(run.finished_at),
        result: arena.text(run.result.as_str()),
        detail: arena.text_or_null(run.detail.as_deref()),
    };
    arena.value(record)
}

pub fn listing(arena: &mut Arena, listing: &Listing) -> *const tslock_listing {
    let record = tslock_listing {
        size: size_of::<tslock_listing>(),
        name: arena.text(&listing.name),
        held: listing.held,
        holder: arena.text_or_null(listing.holder.as_deref()),
        acquired_at_ms: unix_ms(listing.acquired_at),
        expires_at_ms: unix_ms(listing.expires_at),
        slots_held: listing.slots_held.into(),
        last_run: listing.last_run.as_ref().map_or(ptr::null(), |last| run(arena, last)),
        error: arena.text_or_null(listing.error.as_deref()),
        recent_count: listing.recent.len(),
        recent: arena.array(&listing.recent, |arena, result| arena.text(result.as_str())),
    };
    arena.value(record)
}

pub fn health(arena: &mut Arena, health: &Health) -> *const tslock_health {
    let record = tslock_health {
        size: size_of::<tslock_health>(),
        name: arena.text(&health.name),
        state: arena.text(health.state.as_str()),
        is_healthy: health.state.is_healthy(),
        last_run: health.last_run.as_ref().map_or(ptr::null(), |last| run(arena, last)),
        last_success_at_ms: unix_ms(health.last_success_at),
        next_due_at_ms: unix_ms(health.next_due_at),
        error: arena.text_or_null(health.error.as_deref()),
        consecutive_failures: health.consecutive_failures.into(),
        missed_total: health.missed_total,
    };
    arena.value(record)
}
