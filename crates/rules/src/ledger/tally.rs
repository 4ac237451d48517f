//! What has become of one occurrence.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::is_default;
use super::run::{Conclusion, Ending, RunId, StoredRun};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub attempts: u32,
    pub done: bool,
    /// Who succeeded, or else who started it last.
    pub holder: String,
    /// The last run, until its result is recorded. It has crashed if its lock is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<RunId>,
    /// Whether an operator stopped its last run, so that nobody takes over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped: bool,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Tally {
    /// For an occurrence of which no more than this is known.
    pub fn settled(attempts: u32, done: bool, holder: &str) -> Self {
        Self { attempts, done, holder: holder.to_owned(), ..Self::default() }
    }

    /// Keeps others from taking over, if its run is one of `runs`.
    pub fn ask_to_stop(&mut self, runs: &[RunId]) {
        self.stopped |= self.running.is_some_and(|run| runs.contains(&run));
    }

    /// Doing it twice changes nothing, so it is safe after a lost reply.
    pub(super) fn start(&mut self, run: RunId, holder: &str) {
        if self.running.replace(run) != Some(run) {
            (self.attempts, self.stopped) = (self.attempts.saturating_add(1), false);
        }
        if !self.done {
            self.holder = holder.to_owned();
        }
    }

    /// This can be done twice as well. A success counts even if the run was given up as crashed:
    /// the work is done all the same.
    pub(super) fn end(&mut self, run: RunId, holder: &str, conclusion: &Conclusion) {
        let was_running = self.running.take_if(|running| *running == run).is_some();
        self.attempts = match conclusion.ending {
            Ending::NotStarted => self.attempts.saturating_sub(was_running.into()),
            // The store may have forgotten the start.
            _ => self.attempts.max(1),
        };
        if conclusion.is_done() {
            (self.done, self.stopped, self.holder) = (true, false, holder.to_owned());
        }
    }
}

/// The record of one `once` key.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OnceRecord {
    pub key: String,
    /// The job's `forgotten` when this was first written.
    pub generation: u64,
    /// The latest run. Its copy in the job's record is written later, so this one counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<StoredRun>,
    #[serde(flatten)]
    pub tally: Tally,
}

impl OnceRecord {
    /// The run that has no result yet, and its slot.
    pub fn running(&self) -> Option<(RunId, u32)> {
        let run = self.tally.running?;
        Some((run, self.last.as_ref().filter(|last| last.run == run).map_or(0, |last| last.slot)))
    }

    pub fn is_unfinished(&self) -> bool {
        self.tally.attempts > 0 && !self.tally.done
    }
}
