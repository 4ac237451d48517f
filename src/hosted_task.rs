//! A task whose code Python or Node runs, between the core's steps.

use std::sync::Mutex;

use tslock_engine::{ClientHandle, LockHandle, Scope, Task};
use tslock_rules::error::Result;
use tslock_rules::ledger::Ending;
use tslock_rules::options::Options;
use tslock_rules::outcome::{Attempt, Finished};
use tslock_runtime::lock;

use crate::catch_up::Backlog;

/// Where a task's options come from.
pub enum Terms {
    /// Its caller.
    Given(Box<Options>),
    /// The next due time of a backlog, which must have one.
    Owed(Backlog),
}

/// The steps are `begin`, `start`, the user's code, `record` and `end`. The host keeps it after
/// that, since the callbacks that the code has scheduled are still in its scope.
pub struct HostedTask {
    open: Mutex<OpenTask>,
    scope: Scope,
    lock: LockHandle,
    cancels_on_loss: bool,
}

/// A task and how it has gone so far. Dropping it finishes it in the background with that result, so
/// a task that has returned is not run again because Ctrl-C came before `finish` could begin.
pub struct OpenTask {
    task: Option<Task>,
    ending: Ending,
    backlog: Option<Backlog>,
}

impl HostedTask {
    /// Takes the lock, for code that runs in the scope `outer`.
    pub async fn begin(
        client: &ClientHandle,
        name: &str,
        terms: Terms,
        outer: &Scope,
    ) -> Result<Attempt<Self>> {
        let (options, backlog) = match terms {
            Terms::Given(options) => (*options, None),
            Terms::Owed(backlog) => (backlog.pop().expect("something is owed"), Some(backlog)),
        };
        Ok(match client.begin_task(name, &options, outer).await? {
            Attempt::Won(task) => Attempt::Won(Self {
                scope: task.scope().clone(),
                lock: task.lock().clone(),
                cancels_on_loss: options.cancels_on_loss(),
                open: OpenTask { task: Some(task), ending: Ending::NotStarted, backlog }.into(),
            }),
            Attempt::Skipped(skip) => {
                backlog.iter().for_each(|backlog| backlog.note(skip.is_failure));
                Attempt::Skipped(skip)
            }
        })
    }

    /// The scope that the task's code runs in.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Its lock, whether or not the task has started.
    pub fn lock(&self) -> &LockHandle {
        &self.lock
    }

    /// Whether a host that can cancel the code should do so when the lock is lost.
    pub fn cancels_on_loss(&self) -> bool {
        self.cancels_on_loss
    }

    /// Gives the lock, unless that ended while the host kept the task waiting. After an error, the
    /// task is ended without being run.
    pub fn start(&self) -> Result<LockHandle> {
        let mut open = lock(&self.open);
        let started = open.task.as_ref().expect("a task starts before it ends").start()?;
        // A signal handler can raise at any point, even before the real result is recorded.
        open.ending = Ending::Failed("interrupted".to_owned());
        Ok(started)
    }

    /// Notes the type of the error that the user's code threw, or `None` if it returned.
    pub fn record(&self, error_type: Option<String>) {
        lock(&self.open).ending = error_type.map_or(Ending::Succeeded(None), Ending::Failed);
    }

    /// Takes out what is left to finish.
    pub fn end(&self) -> OpenTask {
        let open = &mut *lock(&self.open);
        OpenTask {
            task: open.task.take(),
            ending: open.ending.clone(),
            backlog: open.backlog.take(),
        }
    }
}

impl OpenTask {
    /// Stores the result, and releases the lock.
    pub async fn finish(mut self) -> Finished {
        let task = self.task.take().expect("a task finishes once");
        let finished = task.finish(self.ending.clone()).await;
        self.backlog.iter().for_each(|backlog| backlog.note(finished.is_failure));
        finished
    }
}

impl Drop for OpenTask {
    fn drop(&mut self) {
        drop(self.task.take().map(|task| task.finish(self.ending.clone())));
    }
}
