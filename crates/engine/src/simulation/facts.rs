//! What has really happened to an occurrence, to hold the clients' answers against.

use std::collections::HashSet;

use serde_json::Value;

#[derive(Default)]
pub struct Facts {
    /// The runs whose start the store accepted while it had no success on record.
    pub admitted: HashSet<String>,
    pub is_success_recorded: bool,
    pub starts: u32,
    pub successes: u32,
}

impl Facts {
    /// The store has accepted this tally.
    pub fn note_stored(&mut self, tally: &Value) {
        if !self.is_success_recorded {
            self.admitted.extend(tally["running"]["id"].as_str().map(str::to_owned));
        }
        self.is_success_recorded |= tally["done"] == true;
    }

    pub fn has_started_after_success(&self) -> bool {
        self.starts as usize > self.admitted.len()
    }
}
