//! The types that a call's parameter can have, and how a binding's JSON gives each.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tslock_rules::history::CheckOptions;

use crate::json::from_millis;

pub const MISFIT: &str = "a package and its native half agree on each request";

pub trait Argument<'a> {
    /// What is kept during the call, for the argument to borrow from.
    type Kept;
    fn read(value: &'a Value) -> Option<Self::Kept>;
    fn lend(kept: &'a Self::Kept) -> Self;
}

impl<'a> Argument<'a> for &'a str {
    type Kept = Self;

    fn read(value: &'a Value) -> Option<Self> {
        value.as_str()
    }

    fn lend(kept: &Self) -> Self {
        kept
    }
}

impl<'a> Argument<'a> for &'a [&'a str] {
    type Kept = Vec<&'a str>;

    fn read(value: &'a Value) -> Option<Self::Kept> {
        Vec::deserialize(value).ok()
    }

    fn lend(kept: &'a Self::Kept) -> Self {
        kept
    }
}

impl Argument<'_> for Duration {
    type Kept = Self;

    fn read(value: &Value) -> Option<Self> {
        value.as_f64().map(from_millis)
    }

    fn lend(kept: &Self) -> Self {
        *kept
    }
}

impl<'a> Argument<'a> for &'a CheckOptions {
    type Kept = CheckOptions;

    fn read(value: &Value) -> Option<CheckOptions> {
        let mut options = CheckOptions::new();
        let given = |name: &str| Duration::read(&value[name]);
        options.late_after = given("late_after").unwrap_or(options.late_after);
        options.max_age = given("max_age");
        Some(options)
    }

    fn lend(kept: &'a CheckOptions) -> Self {
        kept
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    type Kept = Option<T::Kept>;

    fn read(value: &'a Value) -> Option<Self::Kept> {
        if value.is_null() { Some(None) } else { T::read(value).map(Some) }
    }

    fn lend(kept: &'a Self::Kept) -> Self {
        kept.as_ref().map(T::lend)
    }
}
