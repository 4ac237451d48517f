//! Reading a cron expression, and saying what is wrong with one that can't be read.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::civil::date;

use crate::error::{Argument, Error, Result};
use crate::names::quoted;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// Each field's name, lowest and highest value, and the names of its values.
const FIELDS: [(&str, usize, usize, &[&str]); 6] = [
    ("second", 0, 59, &[]),
    ("minute", 0, 59, &[]),
    ("hour", 0, 23, &[]),
    ("day of the month", 1, 31, &[]),
    ("month", 1, 12, &MONTHS),
    ("weekday", 0, 6, &WEEKDAYS),
];
const EXAMPLE: &str =
    "write minute, hour, day of the month, month and weekday, as in \"0 9 * * *\"";

/// A call reads its own expression, and the stored one several times.
const MOST_REMEMBERED: usize = 8;

thread_local! {
    /// The last expressions that were read, newest first.
    static RECENT: RefCell<VecDeque<(String, Arc<Pattern>)>> = const { RefCell::new(VecDeque::new()) };
}

pub struct Pattern {
    pub cron: Cron,
    /// Whether it names times of day, where otherwise it follows real time.
    pub is_fixed: bool,
    pub covers_every_hour: bool,
}

impl Pattern {
    /// `expression` is `text` in lower case, with one space between its fields.
    pub fn parse(text: &str, expression: &str) -> Result<Arc<Self>> {
        let recall = |recent: &RefCell<VecDeque<(String, Arc<Self>)>>| {
            Some(recent.borrow().iter().find(|it| it.0 == expression)?.1.clone())
        };
        if let Ok(Some(known)) = RECENT.try_with(recall) {
            return Ok(known);
        }
        let pattern = Arc::new(Self::read(text, expression)?);
        let _ = RECENT.try_with(|recent| {
            let mut recent = recent.borrow_mut();
            recent.push_front((expression.to_owned(), pattern.clone()));
            recent.truncate(MOST_REMEMBERED);
        });
        Ok(pattern)
    }

    fn read(text: &str, expression: &str) -> Result<Self> {
        let fields: Vec<_> = expression.split_whitespace().collect();
        if let Some((why, hint)) = other_form(expression, &fields) {
            return Err(refusal(text, why).with_hint(hint));
        }
        let places = FIELDS.len().saturating_sub(fields.len())..;
        let unwrapped: Vec<_> = places.zip(&fields).map(|(at, it)| unwrap_ranges(at, it)).collect();
        let readable = unwrapped.join(" ");
        let plain = parser(FixedTimeRule::NoWildcard, false).parse(&readable);
        let plain = plain.map_err(|_| refusal(text, &find_mistake(&fields)).with_hint(EXAMPLE))?;

        // Vixie cron goes by whether a field starts with a star, so `*/2` counts as one.
        let [weekday, _, day, hour, minute, ..] =
            plain.as_str().split_whitespace().rev().collect::<Vec<_>>()[..]
        else {
            return Err(refusal(text, "has too few fields"));
        };
        let covers_every_hour =
            hour == "*" || (hour.contains(['-', '/', ',']) && covers_every_hour(hour));
        let is_fixed = !(covers_every_hour || hour.starts_with('*') || minute.starts_with('*'));
        let needs_both_days = day.starts_with('*') || weekday.starts_with('*');
        let mut fields: Vec<_> = readable.split(' ').collect();
        if let (true, [.., hour, _, _, _]) = (covers_every_hour, &mut fields[..]) {
            *hour = "*";
        }
        let rule = if is_fixed { FixedTimeRule::All } else { FixedTimeRule::NoWildcard };
        let cron = parser(rule, needs_both_days).parse(&fields.join(" ")).unwrap_or(plain);
        Ok(Self { cron, is_fixed, covers_every_hour })
    }
}

pub fn refusal(text: &str, why: &str) -> Error {
    Error::invalid(format!("{} {} {why}", Argument("schedule"), quoted(text)))
}

fn parser(rule: FixedTimeRule, needs_both_days: bool) -> CronParser {
    let builder = CronParser::builder().year(Year::Disallowed).sloppy_ranges(true);
    builder.fixed_time_rule(rule).dom_and_dow(needs_both_days).build()
}

fn parse_alone(place: usize, field: &str) -> Option<Cron> {
    let mut alone = ["*"; FIELDS.len()];
    alone[place] = field;
    parser(FixedTimeRule::NoWildcard, false).parse(&alone.join(" ")).ok()
}

fn covers_every_hour(field: &str) -> bool {
    let matches = |cron: &Cron, hour| cron.is_time_matching(&date(2001, 1, 1).at(hour, 0, 0, 0));
    parse_alone(2, field).is_some_and(|it| (0..24).all(|hour| matches(&it, hour).unwrap_or(false)))
}

/// Writes each range that wraps, such as `22-6` or `fri-mon`, as a list.
fn unwrap_ranges(place: usize, field: &str) -> String {
    let Some(&(_, lowest, highest, names)) = FIELDS.get(place) else { return field.to_owned() };
    let value = |text: &str| {
        let named = names.iter().position(|name| *name == text).map(|at| at + lowest);
        named.or(text.parse().ok()).filter(|value| (lowest..=highest).contains(value))
    };
    let unwrap = |item: &str| {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let (from, to) = range.split_once('-')?;
        let (from, to, step) = (value(from)?, value(to)?, step.parse().ok().filter(|&it| it > 0)?);
        let values = (from..=highest).chain(lowest..=to).step_by(step);
        (from > to).then(|| values.map(|it| it.to_string()).collect::<Vec<_>>().join(","))
    };
    let items = field.split(',').map(|item| unwrap(item).unwrap_or_else(|| item.to_owned()));
    items.collect::<Vec<_>>().join(",")
}

/// Names a form that another scheduler has, or one that schedulers read differently.
fn other_form(expression: &str, fields: &[&str]) -> Option<(&'static str, &'static str)> {
    let is_hash =
        |field: &&str| field == &"h" || ["h/", "h("].iter().any(|it| field.starts_with(it));
    let is_systemd = expression.contains(':')
        || expression.contains("*-*")
        || matches!(expression, "minutely" | "hourly" | "daily" | "weekly" | "monthly" | "yearly");
    // After a `/` or a `#`, a number is no weekday.
    let is_numeric = |weekday: &str| {
        let mut days = weekday.split(',').filter_map(|item| item.split(['/', '#']).next());
        days.any(|day| day.contains(|c: char| c.is_ascii_digit()))
    };
    Some(match fields {
        ["@reboot"] => ("has no due times", "to run at start-up, use a once key"),
        _ if expression.starts_with("rate(") => ("is an AWS rate", "write it as \"@every 5m\""),
        _ if expression.starts_with("cron(") => ("is in AWS's form", EXAMPLE),
        [_, _, _, _, "?", _] | [_, _, "?", _, _, _] => ("is in AWS's form, with a year", EXAMPLE),
        [_, _, _, _, _, _, _] => ("has 7 fields, as Quartz's form with a year does", EXAMPLE),
        _ if fields.iter().any(is_hash) => ("has an H, as in Jenkins's form", EXAMPLE),
        _ if is_systemd => ("is in systemd's form", EXAMPLE),
        [.., "?", _, weekday] if is_numeric(weekday) => (
            "has a numeric weekday beside a ?, and 1 is Sunday in Quartz but Monday in cron",
            "name the days, as in \"0 0 9 ? * mon-fri\"",
        ),
        _ => return None,
    })
}

/// The parser's errors don't say which field is wrong, so each is tried by itself.
fn find_mistake(fields: &[&str]) -> String {
    if fields.first().is_some_and(|first| first.starts_with('@')) {
        return "is none of @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @every"
            .into();
    }
    if !(5..=6).contains(&fields.len()) {
        return format!("has {} fields, but must have 5, or 6 with seconds first", fields.len());
    }
    let mut places = (FIELDS.len() - fields.len()..).zip(fields);
    let bad = places.find(|&(at, field)| parse_alone(at, &unwrap_ranges(at, field)).is_none());
    bad.map_or("can't be read".to_owned(), |(place, field)| {
        format!("has {} for its {}, which is not valid there", quoted(field), FIELDS[place].0)
    })
}
