//! The `tslock` command, run as a user runs it. These tests read Linux's /proc.

#![cfg(target_os = "linux")]

mod inspecting;
mod killing;
mod losing;
mod machine;
mod manual;
mod occurrences;
mod running;
mod signals;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod usage;
mod views;
