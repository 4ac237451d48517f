//! What a lock's name, a holder and an env may be.

use crate::{Error, Result};

/// Refuses a name that no store would take.
pub fn check_name(name: &str) -> Result<()> {
    check_text("lock name", name, 1024)
}

pub fn check_holder(holder: &str) -> Result<()> {
    check_text("holder", holder, 200)
}

pub fn check_env(env: &str) -> Result<()> {
    check_text("env", env, 64)?;
    match env.chars().find(|&c| !c.is_ascii_alphanumeric() && !"_.:/-".contains(c)) {
        Some(c) => Err(Error::invalid(format!(
            "env {env:?} has {c:?}, but may only have A-Z, a-z, 0-9 and _ . : / -"
        ))),
        None => Ok(()),
    }
}

fn check_text(what: &str, text: &str, longest: usize) -> Result<()> {
    let problem = if text.is_empty() {
        format!("{what} is empty")
    } else if text.len() > longest {
        let start = &text[..text.floor_char_boundary(40)];
        format!("{what} {start:?}… is {} bytes long, over the limit of {longest}", text.len())
    } else if let Some(c) = text.chars().find(|c| c.is_control()) {
        format!("{what} {text:?} has the control character {c:?}")
    } else {
        return Ok(());
    };
    Err(Error::invalid(problem))
}
