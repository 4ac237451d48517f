//! Wall-clock times, which records hold as Unix milliseconds.

use std::fmt;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use serde::{Serialize, Serializer};

use crate::error::{Argument, Error, Result};
use crate::names::quoted;

pub const MINUTE: u64 = 60 * 1000;
pub const HOUR: u64 = 60 * MINUTE;
/// How far ahead of ours another machine's time may be: the clocks' 10 minutes, and a call that
/// was early. One beyond that is from a wrong clock.
pub const MOST_AHEAD: u64 = 11 * MINUTE;
/// A call that comes more than this after a due time was not made by a scheduler firing for it.
pub const LATE_AFTER: u64 = 5 * MINUTE;

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

pub fn unix_millis(time: SystemTime) -> u64 {
    millis(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

/// A stored time. One that no calendar could show becomes 1970.
pub fn timestamp(millis: u64) -> Timestamp {
    let valid = i64::try_from(millis).ok().and_then(|it| Timestamp::from_millisecond(it).ok());
    valid.unwrap_or_default()
}

pub fn from_timestamp(time: Timestamp) -> u64 {
    time.as_millisecond().max(0) as u64
}

pub fn from_unix_millis(millis: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(from_timestamp(timestamp(millis)))
}

/// As in `2026-03-03T08:00:00Z`.
pub fn label(millis: u64) -> String {
    timestamp(millis).to_string()
}

pub fn to_local(millis: u64, zone: &TimeZone) -> DateTime {
    zone.to_datetime(timestamp(millis))
}

pub fn from_local(time: DateTime, zone: &TimeZone) -> u64 {
    zone.to_timestamp(time).map_or(0, from_timestamp)
}

pub fn find_zone(name: &str) -> Result<TimeZone> {
    let zone = TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| {
        Error::invalid(format!("{} {} is not a known zone", Argument("timezone"), quoted(name)))
            .with_hint("write an IANA name, such as Europe/Paris or UTC")
    })
}

pub fn zone_name(zone: &TimeZone) -> &str {
    zone.iana_name().unwrap_or("local")
}

/// A due time in its schedule's zone. It displays in RFC 3339, as in `2026-03-03T09:00:00+01:00`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DueTime {
    at: Timestamp,
    offset: Offset,
    timezone: Option<String>,
}

impl DueTime {
    #[doc(hidden)]
    pub fn new(millis: u64, zone: &TimeZone) -> Self {
        let at = timestamp(millis);
        Self { at, offset: zone.to_offset(at), timezone: zone.iana_name().map(str::to_owned) }
    }

    /// The instant.
    pub fn time(&self) -> SystemTime {
        from_unix_millis(from_timestamp(self.at))
    }

    /// The local date, as in `2026-03-03`.
    pub fn date(&self) -> String {
        self.offset.to_datetime(self.at).date().to_string()
    }

    /// The zone's IANA name, unless it is a machine's zone that has none.
    pub fn timezone(&self) -> Option<&str> {
        self.timezone.as_deref()
    }

    /// How many seconds the zone is ahead of UTC at that instant.
    pub fn offset_seconds(&self) -> i32 {
        self.offset.seconds()
    }
}

impl fmt::Display for DueTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.at.display_with_offset(self.offset).to_string())
    }
}

/// Serializes a time, or an optional one, in RFC 3339.
pub fn serialize<S: Serializer>(
    time: &(impl Into<Option<SystemTime>> + Copy),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let time = (*time).into().and_then(|time| Timestamp::try_from(time).ok());
    time.map(|time| format!("{time:.3}")).serialize(serializer)
}
