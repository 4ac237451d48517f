//! A task's due time, as C sees it.

use std::ffi::c_char;

use tslock::DueTime;

use crate::output::{Owned, unix_ms};

/// The due time that a task is for, in its schedule's zone.
#[repr(C)]
pub struct tslock_due_time {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// The instant, in Unix time.
    pub at_ms: i64,
    /// The instant with the zone's offset, as in "2026-03-03T09:00:00+01:00".
    pub text: *const c_char,
    /// The local date, as in "2026-03-03".
    pub date: *const c_char,
    /// The zone's IANA name, or NULL if it is a machine's zone that has none.
    pub timezone: *const c_char,
    /// How many seconds the zone is ahead of UTC at that instant.
    pub offset_seconds: i64,
}

/// What a lock keeps, so that it can lend its due time.
pub struct Due(Owned<tslock_due_time>);

// SAFETY: it has the only reference to each of its strings, and nothing changes them.
unsafe impl Send for Due {}
// SAFETY: as above.
unsafe impl Sync for Due {}

impl Due {
    pub fn new(due: &DueTime) -> Self {
        Self(Owned::new(|arena| tslock_due_time {
            size: size_of::<tslock_due_time>(),
            at_ms: unix_ms(Some(due.time())),
            text: arena.text(&due.to_string()),
            date: arena.text(&due.date()),
            timezone: arena.text_or_null(due.timezone()),
            offset_seconds: due.offset_seconds().into(),
        }))
    }

    pub fn as_ptr(&self) -> *const tslock_due_time {
        &self.0.result
    }
}
