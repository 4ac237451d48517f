//! What a Rust task's return value says about its work.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::description::Description;
use crate::error::{Error, ErrorKind};
use crate::history::{Health, Listing, Run};
use crate::ledger::Ending;
use crate::outcome::{Outcome, Status};
use crate::reason::Reason;

/// What a task under `execute_with_lock` may return. An `Err` is a failure, and all else a success.
///
/// To return a type of your own, wrap it in `Ok`, or write `impl tslock::TaskOutput for Report {}`.
#[diagnostic::on_unimplemented(
    message = "tslock can't tell whether a task that returns `{Self}` has succeeded",
    note = "return a `Result`, or write `impl tslock::TaskOutput for {Self} {{}}`"
)]
pub trait TaskOutput {
    /// Whether a value can say that the task failed.
    const CAN_FAIL: bool = false;

    /// If it does, the detail for the job's history. That should hold no secret.
    fn failure(&self) -> Option<String> {
        None
    }
}

impl<T, E> TaskOutput for Result<T, E> {
    const CAN_FAIL: bool = true;

    fn failure(&self) -> Option<String> {
        self.as_ref().err().map(|_| std::any::type_name::<E>().to_owned())
    }
}

impl Ending {
    /// For a Rust task's value, which it gives back.
    pub fn of<T: TaskOutput>(value: T) -> (T, Self) {
        let ending = value.failure().map_or(Self::Succeeded(None), Self::Failed);
        (value, ending)
    }
}

/// Names the type of a task that only panics, which stable Rust has no other way to write.
pub trait Returning {
    type Output;
}

impl<T> Returning for fn() -> T {
    type Output = T;
}

macro_rules! succeeding {
    ($($(<$($parameter:ident),*>)? $name:ident $(<$($argument:ident),*>)?),*) => {
        $(impl $(<$($parameter),*>)? TaskOutput for $name $(<$($argument),*>)? {})*
    };
}

succeeding!(bool, char, f32, f64, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
succeeding!(String, Duration, SystemTime, Description, Health, Listing, Run, Status);
succeeding!(Error, ErrorKind, Reason, PathBuf);
succeeding!(<T> Option<T>, <T> Vec<T>, <T> Box<T>, <T> Arc<T>, <T> Outcome<T>, <T> BTreeSet<T>);
succeeding!(<T, S> HashSet<T, S>, <K, V> BTreeMap<K, V>, <K, V, S> HashMap<K, V, S>);
impl TaskOutput for () {}
impl TaskOutput for <fn() -> ! as Returning>::Output {}
impl<T: ?Sized> TaskOutput for &T {}
impl<T, const N: usize> TaskOutput for [T; N] {}
impl<A, B> TaskOutput for (A, B) {}
impl<A, B, C> TaskOutput for (A, B, C) {}
impl<A, B, C, D> TaskOutput for (A, B, C, D) {}
