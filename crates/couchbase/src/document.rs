//! A lock's document.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tslock_store::api::{Entry, Record};

/// Tells every SDK that the document is JSON.
pub const JSON_FLAGS: u32 = 0x0200_0000;

pub fn write(name: &str, record: &Record) -> String {
    let time = Timestamp::try_from(record.acquired_at).unwrap_or_default();
    let document = json!({
        "name": name,
        "holder": &*record.holder,
        "requestedDateTime": time.as_millisecond(),
        "token": record.token,
    });
    document.to_string()
}

/// Reads what we or any version of the .NET library wrote. Anything else is an unknown holder's.
pub fn read(document: &[u8]) -> Entry {
    let fields: Map<String, Value> = serde_json::from_slice(document).unwrap_or_default();
    let field = |wanted| {
        fields.iter().find_map(|(name, value)| name.eq_ignore_ascii_case(wanted).then_some(value))
    };
    let text = |name| field(name).and_then(Value::as_str).unwrap_or_default();
    Entry {
        token: text("token").parse().ok(),
        acquired_at: field("requestedDateTime").and_then(time),
        ..Entry::held_by(text("holder").as_bytes())
    }
}

fn time(value: &Value) -> Option<SystemTime> {
    let time = match value {
        Value::String(text) => text.parse().ok()?,
        // Whole microseconds, since an f64 has no room for finer parts of a date.
        _ => Timestamp::from_microsecond((value.as_f64()? * 1000.0).round() as i64).ok()?,
    };
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from(time.as_duration()).ok()?)
}
