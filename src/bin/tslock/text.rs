//! Times and other people's text, made fit to show.

use std::time::Duration;

use tslock::binding::format_duration;

/// The most characters of a user's input that a message repeats.
const LONGEST_QUOTE: usize = 100;

/// Whether a terminal would act on it, or reorder the text around it, instead of showing it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out control characters, since anyone who can write to the store chooses its text.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_control(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

pub fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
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
