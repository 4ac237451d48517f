//! The pieces of SQL that both tables use.

use std::fmt::Write;
use std::time::Duration;

/// It is the time at which the statement began, in any session's zone.
pub const NOW: &str = "UTC_TIMESTAMP(6)";
/// How many rows a listing or a prune takes at a time.
pub const PAGE: usize = 500;

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// In hexadecimal, nothing needs escaping, whatever the SQL mode.
pub fn bytes(value: impl AsRef<[u8]>) -> String {
    let mut literal = String::from("X'");
    for byte in value.as_ref() {
        write!(literal, "{byte:02x}").expect("a String takes any text");
    }
    literal + "'"
}

pub fn text(value: impl AsRef<[u8]>) -> String {
    format!("_utf8mb4 {}", bytes(value))
}

pub fn after(duration: Duration) -> String {
    format!("{NOW} + INTERVAL {} MICROSECOND", duration.as_nanos().div_ceil(1000))
}
