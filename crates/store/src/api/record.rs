//! What is stored for a lock, in the forms that stores share.

use std::sync::Arc;
use std::time::SystemTime;

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

/// Room for the longest holder, a tick's reading before it and a token after it.
const LONGEST_TEXT: usize = 255;

/// What we store for one acquisition.
#[derive(Clone, Debug)]
pub struct Record {
    pub holder: Arc<str>,
    pub token: Uuid,
    pub acquired_at: SystemTime,
}

impl Record {
    /// `<holder>:<token>`, for a store that keeps the times apart.
    pub fn signature(&self) -> String {
        format!("{}:{}", self.holder, self.token)
    }

    /// `ADDED:<ISO time>@<holder>:<token>`, which is ShedLock's value with a token added.
    pub fn to_value(&self) -> String {
        const MILLISECONDS: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
        let time = Timestamp::try_from(self.acquired_at).unwrap_or_default();
        let mut token = [0; Hyphenated::LENGTH];
        let mut value = String::with_capacity(80 + self.holder.len());
        value.push_str("ADDED:");
        MILLISECONDS.print_timestamp(&time, &mut value).expect("a String takes any text");
        value.extend(["@", &self.holder, ":", self.token.hyphenated().encode_lower(&mut token)]);
        value
    }
}

/// What a store holds for a lock, whoever wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub holder: String,
    /// Only tslock writes one.
    pub token: Option<Uuid>,
    pub acquired_at: Option<SystemTime>,
    pub expires_at: Option<SystemTime>,
}

impl Entry {
    /// An entry with only its holder known. Another program wrote that, so it is made safe to show.
    pub fn held_by(holder: &[u8]) -> Self {
        let holder = if holder.is_empty() { "unknown".to_owned() } else { printable(holder) };
        Self { holder, token: None, acquired_at: None, expires_at: None }
    }

    /// Reads `<holder>:<token>`, or a holder alone.
    pub fn from_signature(signature: &str) -> Self {
        let signed = signature.rsplit_once(':').and_then(|(holder, token)| {
            Some((holder, token.parse::<Hyphenated>().ok()?.into_uuid()))
        });
        match signed {
            Some((holder, token)) => {
                Self { token: Some(token), ..Self::held_by(holder.as_bytes()) }
            }
            None => Self::held_by(signature.as_bytes()),
        }
    }

    /// Reads what `Record::to_value` or ShedLock wrote. Any other value is an unknown holder's.
    pub fn from_value(value: &[u8]) -> Self {
        let parts =
            str::from_utf8(value).ok().and_then(|v| v.strip_prefix("ADDED:")?.split_once('@'));
        let Some((time, signature)) = parts else { return Self::held_by(b"") };
        let acquired_at = time.parse::<Timestamp>().ok().and_then(|time| time.try_into().ok());
        Self { acquired_at, ..Self::from_signature(signature) }
    }

    pub fn from_record(record: &Record, expires_at: SystemTime) -> Self {
        Self {
            holder: record.holder.to_string(),
            token: Some(record.token),
            acquired_at: Some(record.acquired_at),
            expires_at: Some(expires_at),
        }
    }
}

/// Another program's bytes as one short line of text.
pub fn printable(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_TEXT)]);
    text.replace(char::is_control, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const VALUE: &str = "ADDED:2023-11-14T22:13:20.000Z@a@b:1:00000000-0000-0000-0000-000000000007";

    #[test]
    fn our_value_keeps_its_format() {
        let acquired_at = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
        let record = Record { holder: "a@b:1".into(), token: Uuid::from_u128(7), acquired_at };
        assert_eq!(record.to_value(), VALUE);
        let expected = Entry { expires_at: None, ..Entry::from_record(&record, acquired_at) };
        assert_eq!(Entry::from_value(VALUE.as_bytes()), expected);
    }

    #[test]
    fn other_programs_values_are_held_and_carry_no_token() {
        for (value, holder) in [
            (&b"ADDED:2024-01-02T03:04:05.678901Z@web-1"[..], "web-1"),
            (b"ADDED:soon@web-1:8080", "web-1:8080"),
            (b"ADDED:@\x1b[2J", "\u{fffd}[2J"),
            (b"\xff\x00", "unknown"),
            (b"", "unknown"),
        ] {
            let entry = Entry::from_value(value);
            assert_eq!((entry.holder.as_str(), entry.token), (holder, None));
        }
    }
}
