//! The processes of `tslock run`, and all else in the command that differs between systems.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;

pub use platform::{Child, Signals, Supervisor};
pub use platform::{exit_when_asked, fatal_signal, hint_for_missing, owns_the_screen, signal_name};

/// Changes to the command's environment. `None` removes a variable.
pub type Variables<'a> = [(&'a str, Option<String>)];
