//! What a lock's name, a holder and an env may be.

use std::fmt::Display;

use crate::error::{Argument, Error, Result};

pub const LONGEST_NAME: usize = 1024;
/// How much of a refused text its error shows, in bytes.
const LONGEST_QUOTE: usize = 80;

/// A user's text for a message: in quotes, with no control characters, and not too long.
pub fn quoted(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(LONGEST_QUOTE)];
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}

/// Refuses a name that no store would take.
pub fn check_name(name: &str) -> Result<()> {
    check_text("lock name", name, LONGEST_NAME)
}

pub fn check_holder(holder: &str) -> Result<()> {
    check_text(Argument("holder"), holder, 200)
}

pub fn check_env(env: &str) -> Result<()> {
    check_text(Argument("env"), env, 64)?;
    match env.chars().find(|&c| !c.is_ascii_alphanumeric() && !"_.:/-".contains(c)) {
        Some(c) => Err(Error::invalid(format!(
            "{} {env:?} has {c:?}, but may only have A-Z, a-z, 0-9 and _ . : / -",
            Argument("env")
        ))),
        None => Ok(()),
    }
}

pub fn check_text(what: impl Display, text: &str, longest: usize) -> Result<()> {
    let problem = if text.is_empty() {
        format!("{what} is empty")
    } else if text.len() > longest {
        format!("{what} {} is {} bytes long, over the limit of {longest}", quoted(text), text.len())
    } else if let Some(c) = text.chars().find(|c| c.is_control()) {
        format!("{what} {text:?} has the control character {c:?}")
    } else {
        return Ok(());
    };
    Err(Error::invalid(problem))
}
