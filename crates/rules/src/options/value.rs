//! The types that an option can have.

use std::time::Duration;

use crate::due::When;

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
    /// An instant or a date, which is given as text.
    Time,
}

/// A value of each [`OptionKind`]. That of a `Time` is `Text`.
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

impl Field for When {
    const KIND: OptionKind = OptionKind::Time;

    fn from_value(value: OptionValue) -> Option<Self> {
        String::from_value(value).map(Self)
    }

    fn to_value(&self) -> OptionValue {
        self.0.to_value()
    }
}

/// What becomes of an async task when its lock is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnLost {
    /// It is cancelled, and the call fails with [`Lost`](crate::error::ErrorKind::Lost).
    Terminate,
    /// It runs on.
    Continue,
}

impl From<OnLost> for String {
    fn from(choice: OnLost) -> Self {
        Self::from(if choice == OnLost::Continue { "continue" } else { "terminate" })
    }
}
