//! `catch_up`: one ordinary task for each due time that is owed, until one is a failure.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tslock_engine::{ClientHandle, LockHandle};
use tslock_rules::error::Result;
use tslock_rules::ledger::Ending;
use tslock_rules::options::Options;
use tslock_rules::outcome::{Attempt, Finished};
use tslock_runtime::lock;

/// The options of each task that is still to be run, oldest first. Clones share them.
#[derive(Clone, Debug)]
pub struct Backlog(Arc<Mutex<VecDeque<Options>>>);

impl Backlog {
    /// What the job owes from the last `within`.
    pub async fn read(
        client: &ClientHandle,
        name: &str,
        options: &Options,
        within: Duration,
        each: bool,
    ) -> Result<Self> {
        let owed = client.owed(name, options, within, each).await?;
        Ok(Self(Arc::new(Mutex::new(owed.into()))))
    }

    /// Whether the catch-up is over.
    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Runs it all, for a task that is Rust's to call. `report` hears of each run and each skip.
    pub async fn run<T, F: Future<Output = (T, Ending)>>(
        self,
        client: &ClientHandle,
        name: &str,
        mut work: impl FnMut(LockHandle) -> F,
        mut report: impl FnMut(Attempt<(T, Finished)>),
    ) -> Result<()> {
        while let Some(options) = self.pop() {
            let attempt = client.run_task(name, &options, &mut work).await?;
            self.note(match &attempt {
                Attempt::Won((_, finished)) => finished.is_failure,
                Attempt::Skipped(skip) => skip.is_failure,
            });
            report(attempt);
        }
        Ok(())
    }

    pub(crate) fn pop(&self) -> Option<Options> {
        lock(&self.0).pop_front()
    }

    /// A later due time may build on an earlier one, so none is run after a failure.
    pub(crate) fn note(&self, is_failure: bool) {
        if is_failure {
            lock(&self.0).clear();
        }
    }
}
