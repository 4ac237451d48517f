//! Answers go to stdout, and everything else to stderr. Neither panics when it is closed.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use log::{Level, LevelFilter, Log, Metadata, Record};
use serde::Serialize;
use tslock::binding::{DEFAULT_STORE_LOG_TARGET, format_duration};
use tslock::{Event, EventKind};

use crate::failure::{FAILED, Failure};

pub fn answer(text: impl Display) -> Result<(), Failure> {
    match writeln!(io::stdout(), "{text}") {
        // A reader that has gone, like `head`, has seen all that it wants.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(FAILED, format!("can't write the answer: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn answer_in_json(report: &impl Serialize) -> Result<(), Failure> {
    answer(serde_json::to_string(report).expect("a report has only text for keys"))
}

pub fn tell(message: impl Display) {
    write_to_stderr(&format!("tslock: {message}\n"));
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

/// A measured time, with no more digits than a person reads.
pub fn rounded(duration: Duration) -> String {
    format_duration(match duration.as_micros() {
        micros @ ..1_000 => Duration::from_micros(micros as u64),
        ..1_000_000 => Duration::from_millis(duration.subsec_millis().into()),
        _ => Duration::from_secs(duration.as_secs()),
    })
}
