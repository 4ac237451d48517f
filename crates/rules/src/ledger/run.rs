//! One run of a task: how it is named, how it ended, and how it is stored.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::is_default;
use crate::history::RunResult;

const LONGEST_DETAIL: usize = 100;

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

/// A task's ending, together with what had become of its lock by then.
#[derive(Clone, Debug)]
pub struct Conclusion {
    pub ending: Ending,
    pub was_lost: bool,
    /// Whether an operator's `stop` had reached the holder.
    pub was_stopped: bool,
    /// Whether the task knew that its *lost* signal had fired.
    pub was_told: bool,
}

impl Conclusion {
    pub fn of(ending: Ending) -> Self {
        Self { ending, was_lost: false, was_stopped: false, was_told: false }
    }

    /// A task that was told to stop may have returned early. One that never looked ran to its end.
    pub fn is_done(&self) -> bool {
        matches!(self.ending, Ending::Succeeded(_)) && !self.was_told
    }

    /// The result and its detail, unless the task never began.
    pub fn result(&self) -> Option<(RunResult, Option<&str>)> {
        let detail = match &self.ending {
            Ending::NotStarted => return None,
            _ if self.was_stopped && !self.is_done() => Some("stopped"),
            Ending::Succeeded(detail) => detail.as_deref(),
            Ending::Failed(detail) => Some(detail.as_str()),
        };
        let result = if self.is_done() { RunResult::Succeeded } else { RunResult::Failed };
        Some((if self.was_lost { RunResult::Lost } else { result }, detail))
    }
}

/// Names one run, and the lock that it runs under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunId {
    pub id: Uuid,
    pub token: Uuid,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredRun {
    pub run: RunId,
    /// Rises with each run in a slot, and follows the clock. A format 1 writer leaves it out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number: u64,
    pub slot: u32,
    pub occurrence: Option<String>,
    /// Whether `occurrence` is a `once` key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keyed: bool,
    pub attempt: u32,
    pub holder: String,
    pub started_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_ms: Option<u64>,
    /// A word, which may be one from a later release.
    pub result: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Whether an operator has asked it to stop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop: bool,
    #[serde(flatten)]
    pub(super) unknown: Map<String, Value>,
}

impl StoredRun {
    pub fn result(&self) -> RunResult {
        RunResult::from_word(&self.result)
    }

    pub fn set_result(&mut self, result: RunResult) {
        self.result = result.to_string();
    }

    pub fn is_running(&self) -> bool {
        self.result() == RunResult::Running
    }

    pub fn key(&self) -> Option<&str> {
        self.occurrence.as_deref().filter(|_| self.keyed)
    }

    pub(super) fn end(&mut self, conclusion: &Conclusion, now_ms: u64) {
        let Some((result, detail)) = conclusion.result() else { return };
        self.set_result(result);
        self.detail = detail.map(|text| text[..text.floor_char_boundary(LONGEST_DETAIL)].into());
        self.finished_ms = Some(now_ms);
    }
}
