//! The calls that run a task under a lock.

use std::ffi::{c_char, c_int, c_void};
use std::future::ready;

use tslock::binding::{Attempt, Backlog, ClientHandle, Ending, Finished, LockHandle};
use tslock::binding::{block_on, check_cannot_fail};
use tslock::{Options, Outcome};

use crate::boundary::call;
use crate::client::tslock_client;
use crate::error::{CallError, Result, tslock_result};
use crate::input::{duration, text};
use crate::lock::{tslock_lock, tslock_lock_callback};
use crate::options::tslock_options;
use crate::output::Arena;

/// A task that returns 0 if it succeeded. Any other number goes into the history as "returned N",
/// except that INT_MIN, which is for wrappers in other languages, goes in as "exception".
pub type tslock_task =
    Option<unsafe extern "C" fn(lock: *mut tslock_lock, user_data: *mut c_void) -> c_int>;

/// Runs the task under the lock, records how it ended if the options keep a history, and releases
/// the lock; a failure to record or release is logged. Inside a task for the same name and client,
/// this just runs the task. NULL options are the defaults.
///
/// TSLOCK_OK means that the task succeeded, and TSLOCK_LOST that it succeeded but that another run
/// may have overlapped it. TSLOCK_TASK_FAILED means that it returned something other than 0, or
/// that it has an occurrence and was told of a loss or a stop. With any other result it did not
/// run. tslock_is_failure tells whether to report the result.
///
/// The task runs on the calling thread, and only borrows its lock, until it returns. Any thread may
/// call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_run(
    client: *const tslock_client,
    name: *const c_char,
    options: *const tslock_options,
    task: tslock_task,
    user_data: *mut c_void,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let request = unsafe { TaskRequest::read(client, name, options) }?;
        let task = task.ok_or_else(|| CallError::null("task"))?;
        // SAFETY: the lock outlives the call, and the user's data is the task's own.
        request.report(&request.run(|lock| unsafe { task(lock, user_data) })?)
    })
}

/// Like tslock_run, for a task that counts as returning 0. It refuses once and attempts, which need
/// to know of a failure.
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
        let request = unsafe { TaskRequest::read(client, name, options) }?;
        let task = task.ok_or_else(|| CallError::null("task"))?;
        check_cannot_fail(&request.options)?;
        request.report(&request.run(|lock| {
            // SAFETY: the lock outlives the call, and the user's data is the task's own.
            unsafe { task(lock, user_data) };
            0
        })?)
    })
}

/// How one of tslock_catch_up's calls went.
#[repr(C)]
pub struct tslock_outcome {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// Whether the task ran.
    pub executed: bool,
    /// What the task returned, or 0 if it was skipped.
    pub value: c_int,
    /// Who had the lock or the occurrence, if the task was skipped, or else NULL.
    pub holder: *const c_char,
    /// Why it was skipped, as tslock_last_reason gives it, or else NULL.
    pub reason: *const c_char,
    /// Whether the lock was lost before the task ended, so that another run may have overlapped it.
    pub lock_lost: bool,
    /// Whether the work is left undone, with nobody known to do it.
    pub is_failure: bool,
}

/// Called on the calling thread. The outcome and its strings last until it returns.
pub type tslock_outcome_callback =
    Option<unsafe extern "C" fn(outcome: *const tslock_outcome, user_data: *mut c_void)>;

/// Calls tslock_run for what the job owes from the last within_ms: its latest due time, or with
/// each all of them, oldest first. A due time is owed if it was missed, or failed or crashed with an
/// attempt left. A job with no history owes nothing. If the options have no schedule, the job's
/// stored one applies.
///
/// It stops at the first call that is a failure, and returns that call's result. Otherwise it
/// returns TSLOCK_OK. on_outcome may be NULL, and is told of each run and each skip. It gets the
/// same user_data as the task.
///
/// The task runs on the calling thread, and only borrows its lock, until it returns. Any thread may
/// call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_catch_up(
    client: *const tslock_client,
    name: *const c_char,
    options: *const tslock_options,
    within_ms: i64,
    each: bool,
    task: tslock_task,
    on_outcome: tslock_outcome_callback,
    user_data: *mut c_void,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let request = unsafe { TaskRequest::read(client, name, options) }?;
        let task = task.ok_or_else(|| CallError::null("task"))?;
        let (TaskRequest { client, name, options }, within) =
            (&request, duration("within", within_ms)?);
        let backlog = block_on(Backlog::read(client, name, options, within, each))?;
        // SAFETY: the lock outlives the call, and the user's data is the task's own.
        let work = |handle| ready(lend(handle, |lock| unsafe { task(lock, user_data) }));
        let mut result = Ok(());
        block_on(backlog.run(client, name, work, |ran| {
            let (mut arena, report) = (Arena::default(), request.report(&ran));
            let outcome = outcome(&mut arena, Outcome::of(ran));
            if let Some(on_outcome) = on_outcome {
                // SAFETY: the arena outlives the call, and the user's data is the callback's own.
                unsafe { on_outcome(&outcome, user_data) };
            }
            if outcome.is_failure {
                result = report;
            }
        }))?;
        result
    })
}

fn outcome(arena: &mut Arena, outcome: Outcome<c_int>) -> tslock_outcome {
    tslock_outcome {
        size: size_of::<tslock_outcome>(),
        executed: outcome.executed,
        value: outcome.value.unwrap_or(0),
        holder: arena.text_or_null(outcome.holder.as_deref()),
        reason: arena.text_or_null(outcome.reason.map(|reason| reason.as_str())),
        lock_lost: outcome.lock_lost,
        is_failure: outcome.is_failure,
    }
}

/// Copies of a call's arguments, since its task may free the caller's.
struct TaskRequest {
    client: ClientHandle,
    name: String,
    options: Options,
}

impl TaskRequest {
    /// # Safety
    /// The arguments keep to the header's rules.
    unsafe fn read(
        client: *const tslock_client,
        name: *const c_char,
        options: *const tslock_options,
    ) -> Result<Self> {
        // SAFETY: by this function's contract.
        unsafe {
            Ok(Self {
                client: tslock_client::handle(client)?,
                name: text("lock name", name)?.to_owned(),
                options: tslock_options::read(options)?,
            })
        }
    }

    fn run(&self, task: impl FnOnce(*mut tslock_lock) -> c_int) -> Result<Ran> {
        let work = |handle| ready(lend(handle, task));
        Ok(block_on(self.client.run_task(&self.name, &self.options, work))?)
    }

    fn report(&self, ran: &Ran) -> Result<()> {
        let name = &self.name;
        let (status, Finished { lock_lost, is_failure }) = match ran {
            Attempt::Skipped(skip) => return Err(CallError::skipped(name, skip)),
            Attempt::Won(ended) => *ended,
        };
        let error = match (is_failure, lock_lost) {
            (false, false) => return Ok(()),
            (false, true) => CallError::lost(name, "before its task ended"),
            (true, _) => {
                let after = match (status, lock_lost) {
                    (0, false) => ", but after it was told to stop",
                    (0, true) => ", but after it was told that its lock was lost",
                    (_, false) => "",
                    (_, true) => ", after its lock was lost",
                };
                let message = format!("the task of {name:?} returned {status}{after}");
                CallError::new(tslock_result::TSLOCK_TASK_FAILED, &message)
            }
        };
        Err(CallError { lock_lost, ..error })
    }
}

/// A skip, or what the task returned and how that counts.
type Ran = Attempt<(c_int, Finished)>;

/// Calls the task, and gives what it returned and what that means.
fn lend(handle: LockHandle, task: impl FnOnce(*mut tslock_lock) -> c_int) -> (c_int, Ending) {
    let status = tslock_lock::lend(handle, task);
    let ending = match status {
        0 => Ending::Succeeded(None),
        c_int::MIN => Ending::Failed("exception".to_owned()),
        _ => Ending::Failed(format!("returned {status}")),
    };
    (status, ending)
}
