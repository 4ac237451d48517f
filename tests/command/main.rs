//! The `tslock` command, run as a user runs it. These tests read Linux's /proc.

#![cfg(target_os = "linux")]

mod alarms;
mod catching_up;
mod inspecting;
mod killing;
mod losing;
mod machine;
mod manual;
mod metrics;
mod occurrences;
mod operating;
mod outages;
mod running;
mod schedules;
mod signals;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod usage;
mod views;
mod waiting;
