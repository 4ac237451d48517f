//! Durations as text, and their range.

use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::error::{Argument, Error, Result};
use crate::names::quoted;

/// The longest duration that any option or call takes.
pub const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

const EXAMPLES: &str = "write it like 500ms, 30s, 5m, 1h30m, 1.5h, 2d or PT5M";

/// Reads a duration such as `500ms`, `1h30m`, `1.5h`, `2d`, `5 minutes` or `PT5M`, in any letter
/// case.
///
/// Text with no unit (`0` apart), `1M` and `1,500s` are refused as ambiguous, as is anything
/// negative or over 365 days.
///
/// ```
/// # use tslock_rules as tslock;
/// assert_eq!(tslock::parse_duration("1h30m")?.as_secs(), 5400);
/// assert!(tslock::parse_duration("30").is_err());
/// # Ok::<(), tslock::Error>(())
/// ```
pub fn parse_duration(text: &str) -> Result<Duration> {
    let text = text.trim();
    let refuse = |why: &str| Error::invalid(format!("invalid duration {}: {why}", quoted(text)));
    let is_number =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || c == '.');
    if text.len() > 200 {
        return Err(refuse("it is far too long").with_hint(EXAMPLES));
    }
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    if is_number(text) {
        return Err(refuse("it has no unit").with_hint(EXAMPLES));
    }
    if text.strip_suffix('M').is_some_and(|count| is_number(count.trim_end())) {
        return Err(refuse("M could mean minutes or months").with_hint("write m for minutes"));
    }
    if text.as_bytes().windows(2).any(|pair| pair[0].is_ascii_digit() && pair[1] == b',') {
        let hint = "write 3600s or 1.5h";
        return Err(refuse("a comma could mark thousands or a fraction").with_hint(hint));
    }
    let span: Span = (text.to_ascii_lowercase().parse())
        .map_err(|cause: jiff::Error| refuse(&cause.to_string()).with_hint(EXAMPLES))?;
    let signed = span
        .to_duration(SpanRelativeTo::days_are_24_hours())
        .map_err(|_| refuse("months and years vary in length").with_hint("write it in days"))?;
    match Duration::try_from(signed) {
        Err(_) => Err(refuse("it is negative")),
        Ok(duration) if duration > LONGEST => Err(refuse("it is over 365 days")),
        Ok(duration) => Ok(duration),
    }
}

/// A duration as people write it: `2s`, `1h 30m`.
pub fn format_duration(duration: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX))
}

/// Refuses a duration over the limit.
#[doc(hidden)]
pub fn check_range(what: &str, duration: Duration) -> Result<()> {
    if duration > LONGEST {
        let (what, given) = (Argument(what), format_duration(duration));
        return Err(Error::invalid(format!("{what} is {given}, over the limit of 365 days")));
    }
    Ok(())
}

/// Refuses zero too.
#[doc(hidden)]
pub fn check_positive(what: &str, duration: Duration) -> Result<()> {
    if duration.is_zero() {
        return Err(Error::invalid(format!("{} is 0, but must be more than zero", Argument(what))));
    }
    check_range(what, duration)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_type() {
        for (text, millis) in [
            ("0", 0),
            ("500ms", 500),
            ("500MS", 500),
            (" 30S\n", 30_000),
            ("5 Minutes", 300_000),
            ("1h30m", 5_400_000),
            ("1H30M", 5_400_000),
            ("1h 30m", 5_400_000),
            ("1 hour, 30 minutes", 5_400_000),
            ("1.5h", 5_400_000),
            ("2d", 172_800_000),
            ("PT5M", 300_000),
            ("pt5m", 300_000),
            ("P1DT1S", 86_401_000),
            ("365d", 31_536_000_000),
        ] {
            assert_eq!(parse_duration(text).unwrap().as_millis(), millis, "{text:?}");
        }
    }

    #[test]
    fn refusals_name_the_value_and_the_cause() {
        for (text, cause) in [
            ("30", "no unit"),
            ("1.5", "no unit"),
            ("1M", "minutes or months"),
            ("5 M", "minutes or months"),
            ("3,600s", "thousands or a fraction"),
            ("1mo", "vary in length"),
            ("P1M", "vary in length"),
            ("-5s", "negative"),
            ("366d", "365 days"),
            ("", "invalid duration"),
            ("NaN", "invalid duration"),
            ("5 parsecs", "invalid duration"),
        ] {
            let message = parse_duration(text).unwrap_err().to_string();
            assert!(message.contains(cause) && message.contains(text), "{message}");
        }
    }
}
