//! Schedules, and their due times.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::cron::{Pattern, refusal};
use crate::duration::parse_duration;
use crate::error::{Argument, Result};
use crate::names::quoted;
use crate::time::{self, MINUTE, find_zone, from_local, from_timestamp, timestamp, to_local};

const LONGEST_EXPRESSION: usize = 1024;

#[derive(Clone)]
pub struct Schedule {
    rule: Rule,
    pub zone: TimeZone,
    /// In lower case, with one space between its fields, and without a zone.
    pub expression: String,
}

#[derive(Clone)]
enum Rule {
    Cron(Arc<Pattern>),
    /// The multiples of this many milliseconds since the Unix epoch.
    Every(u64),
}

/// A due time and the one after it, in Unix milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    pub at: u64,
    pub next: u64,
}

impl Due {
    pub fn gap(&self) -> Duration {
        Duration::from_millis(self.next.saturating_sub(self.at))
    }
}

impl Schedule {
    /// With no `zone`, and none in front of `text`, it is in the machine's.
    pub fn parse(text: &str, zone: Option<&str>) -> Result<Self> {
        if text.len() > LONGEST_EXPRESSION {
            return Err(refusal(text, "is far too long"));
        }
        let (prefix, rest) = split_zone(text);
        let zone = match (prefix.map(find_zone).transpose()?, zone.map(find_zone).transpose()?) {
            (Some(own), Some(given)) if own.iana_name() != given.iana_name() => {
                let given = quoted(time::zone_name(&given));
                let why = format!("names a zone, but {} is {given}", Argument("timezone"));
                return Err(refusal(text, &why));
            }
            (own, given) => own.or(given).unwrap_or_else(TimeZone::system),
        };
        let expression = rest.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        let rule = match expression.strip_prefix("@every") {
            Some(period) => Rule::Every(read_period(text, period)?),
            None => Rule::Cron(Pattern::parse(text, &expression)?),
        };
        Ok(Self { rule, zone, expression })
    }

    /// Whether `text` starts with `CRON_TZ=` or `TZ=`.
    pub fn names_zone(text: &str) -> bool {
        split_zone(text).0.is_some()
    }

    pub fn zone_name(&self) -> &str {
        time::zone_name(&self.zone)
    }

    /// Whether a scheduler may call at any moment between two due times.
    pub fn is_interval(&self) -> bool {
        matches!(self.rule, Rule::Every(_))
    }

    /// Whether it means the same local times in every zone, where otherwise it means the same gaps.
    pub fn names_hours(&self) -> bool {
        matches!(&self.rule, Rule::Cron(pattern) if !pattern.covers_every_hour)
    }

    /// The latest due time.
    pub fn latest(&self, now_ms: u64) -> Result<Due> {
        let pattern = match &self.rule {
            Rule::Cron(pattern) => pattern,
            Rule::Every(period) => {
                let at = now_ms - now_ms % period;
                return Ok(Due { at, next: at.saturating_add(*period) });
            }
        };
        let never = |_| refusal(&self.expression, "never comes due");
        let now = timestamp(now_ms - now_ms % 1000).to_zoned_datetime(self.zone.clone());
        let next = pattern.cron.find_next_occurrence(&now, false).map_err(never)?;
        let at = pattern.cron.find_previous_occurrence(&now, true).map_err(never)?;
        let (mut at, mut next) = (at.timestamp(), next.timestamp());
        // The crate misses a skipped time whose gap ends on the next day, as Greenland's does.
        for change in self.zone.following(at).map(|change| change.timestamp()) {
            if change >= next {
                break;
            } else if self.is_skipped_at(pattern, change) {
                *(if change <= now.timestamp() { &mut at } else { &mut next }) = change;
            }
        }
        Ok(Due { at: from_timestamp(at), next: from_timestamp(next) })
    }

    /// Whether the clocks jump over a fixed time at `change`.
    fn is_skipped_at(&self, pattern: &Pattern, change: Timestamp) -> bool {
        let from = self.zone.to_offset(change - Duration::from_secs(1)).to_datetime(change);
        let to = self.zone.to_offset(change).to_datetime(change);
        pattern.is_fixed && pattern.cron.find_next_occurrence(&from, true).is_ok_and(|it| it < to)
    }

    /// The due time that a scheduler which fires now means. It may fire a little early.
    pub fn meant(&self, now_ms: u64) -> Result<Due> {
        let latest = self.latest(now_ms)?;
        let earliest = if self.is_interval() { 1000 } else { MINUTE };
        let is_early = now_ms + earliest.min(time::millis(latest.gap()) / 10) >= latest.next;
        if is_early { self.latest(latest.next) } else { Ok(latest) }
    }

    /// The due times from `from_ms` on.
    pub fn upcoming(&self, from_ms: u64) -> impl Iterator<Item = Due> {
        let after = |due: &Due| self.latest(due.next).ok().filter(|next| next.at > due.at);
        std::iter::successors(self.latest(from_ms).ok(), after)
            .skip_while(move |it| it.at < from_ms)
    }

    /// The due times up to `now_ms`, latest first.
    pub fn past(&self, now_ms: u64) -> impl Iterator<Item = Due> {
        let before =
            |due: &Due| self.latest(due.at.checked_sub(1)?).ok().filter(|it| it.at < due.at);
        std::iter::successors(self.latest(now_ms).ok(), before)
    }

    /// The due time that has the local date and time which `at_ms` has in `zone`.
    pub fn counterpart(&self, at_ms: u64, zone: &TimeZone) -> Result<Due> {
        self.latest(from_local(to_local(at_ms, zone), &self.zone))
    }
}

fn split_zone(text: &str) -> (Option<&str>, &str) {
    let (first, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    match first.split_once('=') {
        Some((name, zone)) if ["cron_tz", "tz"].iter().any(|it| name.eq_ignore_ascii_case(it)) => {
            (Some(zone), rest)
        }
        _ => (None, text),
    }
}

fn read_period(text: &str, period: &str) -> Result<u64> {
    let hint = "write a duration after it, as in \"@every 5m\"";
    match parse_duration(period).map(time::millis) {
        Ok(period @ 1..) => Ok(period),
        Ok(_) => Err(refusal(text, "has a period of zero").with_hint(hint)),
        Err(error) => {
            Err(refusal(text, &format!("has no period: {}", error.message())).with_hint(hint))
        }
    }
}
