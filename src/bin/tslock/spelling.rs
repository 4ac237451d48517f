//! How the command spells the core's names for its options.

use tslock::Error;
use tslock::binding::spell;

/// Without the dashes before it.
pub fn flag_name(name: &str) -> String {
    match name {
        "lock_at_most_for" => "at-most".to_owned(),
        "lock_at_least_for" => "at-least".to_owned(),
        "duration" => "for".to_owned(),
        _ => name.replace('_', "-"),
    }
}

pub fn with_flags(error: &Error) -> Error {
    spell(error, |name| match name {
        "catch_up" => flag_name(name),
        _ => format!("--{}", flag_name(name)),
    })
}
