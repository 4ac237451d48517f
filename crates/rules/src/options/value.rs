//! The types that an option can have.

use std::time::Duration;

/// The `wait` that has no end. No arithmetic gives it by accident, as it might `Duration::MAX`.
pub const FOREVER: Duration = Duration::new(u64::MAX, 1);

/// What an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionKind {
    /// A length of time.
    Duration,
    /// A number from 1 to 1,000.
    Count,
    /// On or off.
    Flag,
    /// A string.
    Text,
}

/// A value of each [`OptionKind`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "see `OptionKind`")]
pub enum OptionValue {
    Duration(Duration),
    Count(i64),
    Flag(bool),
    Text(String),
}

/// The type of a field of `Options`.
pub trait Field: Sized {
    const KIND: OptionKind;
    fn from_value(value: OptionValue) -> Option<Self>;
    fn to_value(&self) -> OptionValue;
}

macro_rules! fields {
    ($($kind:ident: $type:ty),*) => {$(
        impl Field for $type {
            const KIND: OptionKind = OptionKind::$kind;

            fn from_value(value: OptionValue) -> Option<Self> {
                if let OptionValue::$kind(value) = value { Some(value) } else { None }
            }

            fn to_value(&self) -> OptionValue {
                OptionValue::$kind(self.to_owned())
            }
        }
    )*};
}

fields!(Duration: Duration, Count: i64, Flag: bool, Text: String);
