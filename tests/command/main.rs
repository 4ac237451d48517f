//! The `tslock` command, run as a user runs it.
//!
//! The tests of signals read Linux's /proc. What takes their place on Windows is in `tests/windows`.

#![cfg(any(target_os = "linux", windows))]

mod alarms;
mod catching_up;
#[cfg(unix)]
mod descendants;
mod inspecting;
#[cfg(unix)]
mod killing;
mod losing;
mod machine;
mod manual;
mod metrics;
mod occurrences;
mod operating;
mod outages;
#[cfg(unix)]
mod processes;
#[path = "../support/usage.rs"]
mod resources;
mod running;
mod schedules;
#[cfg(unix)]
mod signals;
#[path = "../support/mod.rs"]
mod support;
#[cfg(unix)]
mod terminal;
mod usage;
mod views;
mod waiting;
