//! Cron expressions, and which due time a call is for.

use std::time::{Duration, SystemTime};

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::error::{Argument, Error, Result};
use crate::names::quoted;

/// A scheduler may fire this much before the time, or a tenth of the gap if that is less.
const EARLIEST: Duration = Duration::from_secs(60);
const LONGEST_EXPRESSION: usize = 1024;
const FIELDS: [&str; 6] = ["second", "minute", "hour", "day of the month", "month", "weekday"];
const EXAMPLE: &str =
    "write minute, hour, day of the month, month and weekday, as in \"0 9 * * *\"";

#[derive(Clone)]
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
    /// Whether it names times of day, where otherwise it follows real time.
    is_fixed: bool,
    /// In lower case, with one space between its fields.
    pub expression: String,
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
    /// With no `zone`, it is in the machine's.
    pub fn parse(text: &str, zone: Option<&str>) -> Result<Self> {
        let refuse = |why: &str| refusal(text, why);
        if text.len() > LONGEST_EXPRESSION {
            return Err(refuse("is far too long"));
        }
        let expression = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        if expression == "@reboot" {
            return Err(refuse("has no due times").with_hint("to run at start-up, use a once key"));
        }
        let plain = parser(FixedTimeRule::NoWildcard, false).parse(&expression);
        let plain = plain.map_err(|_| refuse(&find_mistake(&expression)).with_hint(EXAMPLE))?;

        // Vixie cron goes by whether a field starts with a star, so `*/2` counts as one.
        let starred = plain.as_str().split_whitespace().rev().map(|field| field.starts_with('*'));
        let [weekday, _, day, hour, minute, ..] = starred.collect::<Vec<_>>()[..] else {
            return Err(refuse("has too few fields"));
        };
        let is_fixed = !(hour || minute);
        let rule = if is_fixed { FixedTimeRule::All } else { FixedTimeRule::NoWildcard };
        let cron = parser(rule, day || weekday).parse(&expression).unwrap_or(plain);
        Ok(Self {
            cron,
            is_fixed,
            zone: zone.map_or_else(|| Ok(TimeZone::system()), find_zone)?,
            expression,
        })
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("local")
    }

    /// The latest due time.
    pub fn latest(&self, now: SystemTime) -> Result<Due> {
        let never = || refusal(&self.expression, "never comes due");
        let second = Timestamp::try_from(now).map_or(0, Timestamp::as_second);
        let now =
            Timestamp::from_second(second).unwrap_or_default().to_zoned_datetime(self.zone.clone());
        let next = self.cron.find_next_occurrence(&now, false).map_err(|_| never())?;
        let at = self.cron.find_previous_occurrence(&now, true).map_err(|_| never())?;
        let (mut at, mut next) = (at.timestamp(), next.timestamp());
        // The crate misses a skipped time whose gap ends on the next day, as Greenland's does.
        for change in self.zone.following(at).map(|change| change.timestamp()) {
            if change >= next {
                break;
            } else if self.is_skipped_at(change) {
                *(if change <= now.timestamp() { &mut at } else { &mut next }) = change;
            }
        }
        let [at, next] = [at, next].map(|time| time.as_millisecond().max(0) as u64);
        Ok(Due { at, next })
    }

    /// Whether the clocks jump over a fixed time at `change`.
    fn is_skipped_at(&self, change: Timestamp) -> bool {
        let from = self.zone.to_offset(change - Duration::from_secs(1)).to_datetime(change);
        let to = self.zone.to_offset(change).to_datetime(change);
        self.is_fixed && self.cron.find_next_occurrence(&from, true).is_ok_and(|time| time < to)
    }

    /// The due time that a scheduler which fires now means.
    pub fn meant(&self, now: SystemTime) -> Result<Due> {
        let latest = self.latest(now)?;
        let next = SystemTime::UNIX_EPOCH + Duration::from_millis(latest.next);
        if now + EARLIEST.min(latest.gap() / 10) >= next { self.latest(next) } else { Ok(latest) }
    }
}

fn parser(rule: FixedTimeRule, needs_both_days: bool) -> CronParser {
    let builder = CronParser::builder().year(Year::Disallowed).sloppy_ranges(true);
    builder.fixed_time_rule(rule).dom_and_dow(needs_both_days).build()
}

fn refusal(text: &str, why: &str) -> Error {
    Error::invalid(format!("{} {} {why}", Argument("schedule"), quoted(text)))
}

/// The parser's errors don't say which field is wrong, so each is tried by itself.
fn find_mistake(expression: &str) -> String {
    let fields: Vec<_> = expression.split_whitespace().collect();
    if expression.starts_with('@') {
        return "is none of @hourly, @daily, @midnight, @weekly, @monthly and @yearly".to_owned();
    }
    if !(5..=6).contains(&fields.len()) {
        return format!("has {} fields, but must have 5, or 6 with seconds first", fields.len());
    }
    let mut places = (FIELDS.len() - fields.len()..).zip(fields);
    let bad = places.find(|&(place, field)| {
        let mut alone = ["*"; FIELDS.len()];
        alone[place] = field;
        parser(FixedTimeRule::NoWildcard, false).parse(&alone.join(" ")).is_err()
    });
    bad.map_or("can't be read".to_owned(), |(place, field)| {
        format!("has {} for its {}, which is not valid there", quoted(field), FIELDS[place])
    })
}

fn find_zone(name: &str) -> Result<TimeZone> {
    let zone = TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| {
        Error::invalid(format!("{} {} is not a known zone", Argument("timezone"), quoted(name)))
            .with_hint("write an IANA name, such as Europe/Paris or UTC")
    })
}
