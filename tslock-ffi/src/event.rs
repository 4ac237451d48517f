//! Events, as C sees them.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use tslock::{Event, EventKind};

use crate::callback::{CallbackTracker, UserData};
use crate::output::{c_string, milliseconds, pointer_or_null};

/// What happened. More kinds may come.
#[repr(i32)]
pub enum tslock_event_kind {
    /// A call began trying for the lock. A wait is one attempt.
    TSLOCK_EVENT_ATTEMPT = 1,
    /// The lock was taken; elapsed_ms is how long that took.
    TSLOCK_EVENT_ACQUIRED = 2,
    /// The call was skipped, for reason; elapsed_ms is how long it tried.
    TSLOCK_EVENT_SKIPPED = 3,
    /// The lock was extended, by hand or in the background.
    TSLOCK_EVENT_RENEWED = 4,
    /// Exclusivity can no longer be vouched for; error says why.
    TSLOCK_EVENT_LOST = 5,
    /// The lock was given back; elapsed_ms is how long it was held.
    TSLOCK_EVENT_RELEASED = 6,
    /// A task began, for occurrence.
    TSLOCK_EVENT_TASK_STARTED = 7,
    /// A task ended, with result; elapsed_ms is how long it ran.
    TSLOCK_EVENT_TASK_FINISHED = 8,
    /// The store failed; see error.
    TSLOCK_EVENT_ERROR = 9,
}

/// One step in a lock's life.
#[repr(C)]
pub struct tslock_event {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// What happened.
    pub kind: tslock_event_kind,
    /// The kind as text, for logs: "attempt", "task_started" and so on.
    pub kind_name: *const c_char,
    /// The lock's name.
    pub name: *const c_char,
    /// Who has the lock, when acquired or skipped, or else NULL.
    pub holder: *const c_char,
    /// The cause of a loss or failure, or else NULL.
    pub error: *const c_char,
    /// How long the step took, or -1 if that does not apply.
    pub elapsed_ms: i64,
    /// Why the call was skipped, as tslock_last_reason gives it, or else NULL.
    pub reason: *const c_char,
    /// The occurrence of a task that has one, as tslock_lock_occurrence gives it, or else NULL.
    pub occurrence: *const c_char,
    /// Which attempt at its occurrence the task is, counted from 1, or else 0.
    pub attempt: i64,
    /// How the task ended, as in a tslock_run_record, or else NULL.
    pub result: *const c_char,
}

/// Called on a thread of tslock's, for one event at a time. Its delay never touches a lock. The
/// event and its strings last until it returns.
pub type tslock_event_callback =
    Option<unsafe extern "C" fn(event: *const tslock_event, user_data: *mut c_void)>;

pub fn listener(
    callback: unsafe extern "C" fn(*const tslock_event, *mut c_void),
    user_data: UserData,
    callbacks: Arc<CallbackTracker>,
) -> impl Fn(&Event) + Send + Sync {
    move |event| {
        let Some(kind) = kind(event.kind) else { return };
        let (kind_name, name) = (c_string(event.kind.as_str()), c_string(&event.name));
        let holder = event.holder.as_deref().map(c_string);
        let error = event.error.as_ref().map(|error| c_string(&error.to_string()));
        let reason = event.reason.map(|reason| c_string(reason.as_str()));
        let occurrence = event.occurrence.as_deref().map(c_string);
        let result = event.result.map(|result| c_string(result.as_str()));
        let event = tslock_event {
            size: size_of::<tslock_event>(),
            kind,
            kind_name: kind_name.as_ptr(),
            name: name.as_ptr(),
            holder: pointer_or_null(holder.as_deref()),
            error: pointer_or_null(error.as_deref()),
            elapsed_ms: event.elapsed.map_or(-1, milliseconds),
            reason: pointer_or_null(reason.as_deref()),
            occurrence: pointer_or_null(occurrence.as_deref()),
            attempt: event.attempt.map_or(0, i64::from),
            result: pointer_or_null(result.as_deref()),
        };
        // SAFETY: the strings outlive the call, and callbacks stop before the user's data ends.
        callbacks.run(|| unsafe { callback(&event, user_data.get()) });
    }
}

fn kind(kind: EventKind) -> Option<tslock_event_kind> {
    use tslock_event_kind::*;
    Some(match kind {
        EventKind::Attempt => TSLOCK_EVENT_ATTEMPT,
        EventKind::Acquired => TSLOCK_EVENT_ACQUIRED,
        EventKind::Skipped => TSLOCK_EVENT_SKIPPED,
        EventKind::Renewed => TSLOCK_EVENT_RENEWED,
        EventKind::Lost => TSLOCK_EVENT_LOST,
        EventKind::Released => TSLOCK_EVENT_RELEASED,
        EventKind::TaskStarted => TSLOCK_EVENT_TASK_STARTED,
        EventKind::TaskFinished => TSLOCK_EVENT_TASK_FINISHED,
        EventKind::Error => TSLOCK_EVENT_ERROR,
        _ => return None,
    })
}
