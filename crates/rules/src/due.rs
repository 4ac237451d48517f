//! The `due` and `next_due` options: which instant a piece of text names.

use std::time::SystemTime;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use crate::error::{Argument, Error, Result};
use crate::names::quoted;
use crate::time::{DueTime, from_local, from_timestamp, label, unix_millis};

/// A time for [`Options::due`](crate::Options::due): a [`SystemTime`], or text such as
/// `2026-03-03T09:00:00+01:00`, `2026-03-03 09:00` or `2026-03-03`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct When(#[doc(hidden)] pub String);

impl From<&str> for When {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl From<String> for When {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<SystemTime> for When {
    fn from(time: SystemTime) -> Self {
        Self(label(unix_millis(time)))
    }
}

/// What a `When` says.
#[derive(Clone, Copy)]
enum Reading {
    Instant(Timestamp),
    Local(DateTime),
    Date(Date),
}

/// A `When` that has been read.
#[derive(Clone)]
pub struct Named {
    argument: &'static str,
    text: String,
    reading: Reading,
}

impl Named {
    pub fn parse(argument: &'static str, when: &When) -> Result<Self> {
        let text = when.0.trim();
        let reading = match text.parse() {
            Ok(instant) => Some(Reading::Instant(instant)),
            Err(_) if text.contains(':') => text.parse().ok().map(Reading::Local),
            Err(_) => text.parse().ok().map(Reading::Date),
        };
        let reading = reading.ok_or_else(|| {
            Error::invalid(format!(
                "{} {} is not a date or a time",
                Argument(argument),
                quoted(text)
            ))
            .with_hint("write it as 2026-03-03, or as 2026-03-03T09:00:00+01:00")
        })?;
        Ok(Self { argument, text: text.to_owned(), reading })
    }

    /// The first and the last millisecond that it covers.
    pub fn span(&self, zone: &TimeZone) -> (u64, u64) {
        let at = match self.reading {
            Reading::Instant(instant) => from_timestamp(instant),
            Reading::Local(time) => from_local(time, zone),
            Reading::Date(date) => {
                let midnight = |date: Date| from_local(date.into(), zone);
                return (midnight(date), date.tomorrow().map_or(0, midnight).saturating_sub(1));
            }
        };
        (at, at)
    }

    /// The instant, for where there is no schedule to find a date's due time in.
    pub fn instant(&self, zone: &TimeZone) -> Result<u64> {
        match self.span(zone) {
            (at, last) if at == last => Ok(at),
            _ => Err(self.refuse("is only a date").with_hint("give the time of day too")),
        }
    }

    /// The only one of `due_times` that it covers. They come in rising order.
    pub fn pick(&self, due_times: impl Iterator<Item = u64>, zone: &TimeZone) -> Result<u64> {
        let (first, last) = self.span(zone);
        let mut later = due_times.skip_while(|&at| at < first);
        let shown = |at| DueTime::new(at, zone);
        match (later.next(), later.next()) {
            (Some(at), Some(second)) if second <= last => Err(self
                .refuse("has more than one due time")
                .with_hint(format!("name one of them, such as {}", shown(at)))),
            (Some(at), _) if at <= last => Ok(at),
            (next, _) => {
                let error = self.refuse("is not one of the job's due times");
                Err(next.into_iter().fold(error, |error, at| {
                    error.with_hint(format!("the first one after it is {}", shown(at)))
                }))
            }
        }
    }

    pub fn refuse(&self, why: &str) -> Error {
        Error::invalid(format!("{} {} {why}", Argument(self.argument), quoted(&self.text)))
    }
}
