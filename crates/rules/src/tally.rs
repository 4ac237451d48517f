//! What has become of one occurrence, and whether it may be started.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::reason::Reason;

/// How a task ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It returned, with a detail such as its exit status.
    Succeeded(Option<String>),
    /// It failed, with its exit status or the type of its error. Never a message.
    Failed(String),
    /// It never began, so it costs no attempt.
    NotStarted,
}

impl Ending {
    /// For a Rust task's result, which it gives back.
    #[doc(hidden)]
    pub fn of<T, E>(result: Result<T, E>) -> (Result<T, E>, Self) {
        let failed = |_: &E| Self::Failed(std::any::type_name::<E>().to_owned());
        let ending = result.as_ref().map_or_else(failed, |_| Self::Succeeded(None));
        (result, ending)
    }
}

/// Names one run, and the lock that it runs under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunId {
    pub id: Uuid,
    pub token: Uuid,
}

/// What a caller allows itself.
#[derive(Clone, Copy)]
pub struct Limits {
    pub attempts: u32,
    pub again: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub attempts: u32,
    pub done: bool,
    /// Who succeeded, or else who started it last.
    pub holder: String,
    /// The last run, until its result is recorded. It has crashed if its lock is gone.
    pub running: Option<RunId>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Tally {
    /// For an occurrence that someone has had, with a result that isn't known.
    pub fn done_by(holder: &str) -> Self {
        Self { attempts: 1, done: true, holder: holder.to_owned(), ..Self::default() }
    }

    /// Why it may not be started now. `lock_token` is that of whoever holds the job's lock.
    pub fn obstacle(&self, limits: Limits, lock_token: Option<Uuid>) -> Option<Reason> {
        if self.done && !limits.again {
            Some(Reason::Done)
        } else if self.running.is_some_and(|run| Some(run.token) == lock_token) {
            Some(Reason::Running)
        } else if self.attempts >= limits.attempts && !limits.again {
            Some(Reason::Exhausted)
        } else {
            None
        }
    }

    pub fn start(&mut self, run: RunId, holder: &str) {
        if self.running.replace(run) != Some(run) {
            self.attempts = self.attempts.saturating_add(1);
        }
        if !self.done {
            self.holder = holder.to_owned();
        }
    }

    /// Doing it twice changes nothing, so it is safe after a lost reply. A success counts even if
    /// the run was given up as crashed: the work is done all the same.
    pub fn end(&mut self, run: RunId, holder: &str, ending: &Ending) {
        let was_running = self.running.take_if(|running| *running == run).is_some();
        if *ending != Ending::NotStarted {
            // The store may have forgotten the start.
            self.attempts = self.attempts.max(1);
        }
        match ending {
            Ending::Succeeded(_) => (self.done, self.holder) = (true, holder.to_owned()),
            Ending::NotStarted if was_running => self.attempts = self.attempts.saturating_sub(1),
            Ending::NotStarted | Ending::Failed(_) => {}
        }
    }
}

/// The record of one `once` key.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OnceRecord {
    pub key: String,
    /// The job's `forgotten` when this was first written.
    pub generation: u64,
    #[serde(flatten)]
    pub tally: Tally,
}
