//! The calls that run a task under a lock.

use std::ffi::{c_char, c_int, c_void};

use tslock::Options;
use tslock::binding::{Attempt, ClientHandle, Ending, Io, block_on, check_cannot_fail};

use crate::boundary::call;
use crate::client::tslock_client;
use crate::error::{CallError, Result, tslock_result};
use crate::input::text;
use crate::lock::{tslock_lock, tslock_lock_callback};
use crate::options::tslock_options;

/// A task that returns 0 if it succeeded. Any other number goes into the history as "returned N",
/// except that INT_MIN, which is for wrappers in other languages, goes in as "exception".
pub type tslock_task =
    Option<unsafe extern "C" fn(lock: *mut tslock_lock, user_data: *mut c_void) -> c_int>;

/// Runs the task under the lock, records how it ended if the options keep a history, and releases
/// the lock; a failure to record or release is logged. Inside a task for the same name and client,
/// this just runs the task. NULL options are the defaults.
///
/// TSLOCK_OK means that the task returned 0, and TSLOCK_TASK_FAILED that it did not.
/// TSLOCK_LOST means that it returned 0, but that another run may have overlapped it. With any
/// other result it did not run. After TSLOCK_UNAVAILABLE, ask tslock_last_skip_is_failure.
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
        request.run(|lock| unsafe { task(lock, user_data) })
    })
}

/// Like tslock_run, for a task that always succeeds. It refuses once and attempts, which need to
/// know of a failure.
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
        let request = unsafe { TaskRequest::read(client, name, options) }?;
        let task = task.ok_or_else(|| CallError::null("task"))?;
        check_cannot_fail(&request.options)?;
        request.run(|lock| {
            // SAFETY: the lock outlives the call, and the user's data is the task's own.
            unsafe { task(lock, user_data) };
            0
        })
    })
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

    fn run(&self, task: impl FnOnce(*mut tslock_lock) -> c_int) -> Result<()> {
        let Self { client, name, options } = self;
        let work = async |handle| {
            let status = tslock_lock::lend(handle, task);
            (status, ending(status))
        };
        match block_on(client.run_task(Io::Blocking, name, options, work))? {
            Attempt::Skipped(skip) => Err(CallError::skipped(name, &skip)),
            Attempt::Won((0, finished)) if !finished.lock_lost => Ok(()),
            Attempt::Won((0, _)) => Err(CallError::lost(name, "before its task ended")),
            Attempt::Won((status, finished)) => {
                let loss = if finished.lock_lost { ", after its lock was lost" } else { "" };
                let message = format!("the task of {name:?} returned {status}{loss}");
                Err(CallError::new(tslock_result::TSLOCK_TASK_FAILED, &message))
            }
        }
    }
}

fn ending(status: c_int) -> Ending {
    match status {
        0 => Ending::Succeeded(None),
        c_int::MIN => Ending::Failed("exception".to_owned()),
        _ => Ending::Failed(format!("returned {status}")),
    }
}
