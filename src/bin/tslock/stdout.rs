//! Answers, for a person or a script.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use crate::error::{CommandError, FAILED};
use crate::text::is_control;

pub fn answer(text: impl Display) -> Result<(), CommandError> {
    match writeln!(io::stdout(), "{text}") {
        // A reader that has gone, like `head`, has seen all that it wants.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(CommandError::new(FAILED, format!("can't write the answer: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn answer_in_json(report: &impl Serialize) -> Result<(), CommandError> {
    let json = serde_json::to_string(report)
        .map_err(|error| CommandError::new(FAILED, format!("can't write the answer: {error}")))?;
    // JSON lets some control characters stand as they are, but a terminal would act on them.
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_control(c) { escaped += &format!("\\u{:04x}", u32::from(c)) } else { escaped.push(c) }
    }
    answer(escaped)
}
