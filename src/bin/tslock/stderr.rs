//! Errors, warnings and notices. A closed stderr is no reason to panic.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use log::{Level, LevelFilter, Log, Metadata, Record};
use tslock::binding::DEFAULT_STORE_LOG_TARGET;
use tslock::{Event, EventKind};

use crate::text::{printable, rounded};

/// What comes between a message and its hint. No other line break gets through.
pub const HINT: &str = "\n  hint: ";

pub fn tell(message: impl Display) {
    let parts: Vec<_> = message.to_string().split(HINT).map(printable).collect();
    write_to_stderr(&format!("tslock: {}\n", parts.join(HINT)));
}

/// Like [`tell`], but `-q` hides it.
pub fn notice(message: impl Display) {
    let about = Metadata::builder().target("tslock").level(Level::Warn).build();
    if log::logger().enabled(&about) {
        tell(message);
    }
}

/// In one write, so that it doesn't mix with the command's own output.
pub fn write_to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Whether to tell what a person wants to know, but cron should not mail.
pub fn is_watched(level: LevelFilter) -> bool {
    level >= Level::Info || level >= Level::Warn && io::stderr().is_terminal()
}

pub fn start_logging(level: LevelFilter) {
    // The filter is the logger's own, since one warning passes whatever the level.
    if log::set_boxed_logger(Box::new(Logger(level))).is_ok() {
        log::set_max_level(level.max(LevelFilter::Warn));
    }
}

struct Logger(LevelFilter);

impl Log for Logger {
    fn enabled(&self, about: &Metadata<'_>) -> bool {
        // A store's driver may log what it sends, logins included.
        about.target() == DEFAULT_STORE_LOG_TARGET
            || about.target().starts_with("tslock") && about.level() <= self.0
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            let label = if record.level() == Level::Warn { "warning: " } else { "" };
            tell(format_args!("{label}{}", record.args()));
        }
    }

    fn flush(&self) {}
}

/// For `-v`. Skips, losses and errors have messages of their own.
pub fn tell_event(event: &Event) {
    let Event { name, .. } = event;
    let holder = event.holder.as_deref().unwrap_or_default();
    let elapsed = rounded(event.elapsed.unwrap_or_default());
    match event.kind {
        EventKind::Acquired => tell(format_args!("acquired {name:?} as {holder} in {elapsed}")),
        EventKind::Renewed => tell(format_args!("renewed {name:?}")),
        EventKind::Released => tell(format_args!("released {name:?} after {elapsed}")),
        _ => {}
    }
}
