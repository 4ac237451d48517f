//! What a test in Python or Node asks of its store.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use tslock_rules::error::Result;

use super::store::TestStore;
use crate::json::from_millis;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Advance(f64),
    AdvanceTo(i64),
    Hold(String),
    Release(String),
    Lose(String),
    Crash(String),
}

/// A binding gives and takes a time in Unix microseconds.
impl TestStore {
    /// Like `new`.
    pub fn starting_at(micros: Option<i64>, auto_advance: bool) -> Result<Arc<Self>> {
        Self::new(micros.map(time), auto_advance)
    }

    /// Like `now`.
    pub fn micros(&self) -> i64 {
        self.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as i64
    }

    /// Makes the call that `action` gives in JSON, as `{name: argument}`.
    pub fn perform(&self, action: &str) -> Result<()> {
        match serde_json::from_str(action).expect("the binding has checked the argument's type") {
            Action::Advance(millis) => self.advance(from_millis(millis)),
            Action::AdvanceTo(micros) => self.advance_to(time(micros)),
            Action::Hold(name) => self.hold(&name),
            Action::Release(name) => self.release(&name),
            Action::Lose(name) => self.lose(&name),
            Action::Crash(name) => self.crash(&name),
        }
    }
}

/// A time that the system may be unable to hold becomes one in 1969, which the store refuses too.
fn time(micros: i64) -> SystemTime {
    let since = u64::try_from(micros).ok().map(Duration::from_micros);
    let time = since.and_then(|since| SystemTime::UNIX_EPOCH.checked_add(since));
    time.unwrap_or(SystemTime::UNIX_EPOCH - Duration::from_secs(1))
}
