//! tslock's C ABI.
//!
//! The doc comments on public items become `include/tslock.h`. The rules that hold for every
//! function open that header, and are written in `cbindgen.toml`. The ABI only grows: codes keep
//! their numbers, and structs get new fields only at their end.

#![allow(non_camel_case_types, reason = "these are the names in C")]
#![allow(clippy::missing_safety_doc, reason = "the header states the rules once")]

mod boundary;
mod callback;
mod client;
mod control;
mod description;
mod due;
mod error;
mod event;
mod input;
mod lock;
mod logger;
mod operator;
mod options;
mod output;
mod records;
mod task;
mod views;

use std::ffi::c_char;

/// The library's version, such as "0.1.0".
///
/// The string is static. Any thread may call this.
#[unsafe(no_mangle)]
pub extern "C" fn tslock_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
