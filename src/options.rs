//! How long a lock lasts, and whether to wait for it.

use std::time::Duration;

use crate::duration::{check_positive, check_range, format_duration};
use crate::{Error, Result};

/// The terms of one call. They hold no timestamp, so one value serves any number of calls.
///
/// With no options, a lock is held while its process lives and is free about 30 seconds after a
/// crash. The call that uses the options checks them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(crate) lock_at_most_for: Option<Duration>,
    pub(crate) lock_at_least_for: Duration,
    pub(crate) lease: Option<Duration>,
    pub(crate) wait: Duration,
    pub(crate) retry_interval: Option<Duration>,
    pub(crate) tick: Option<Duration>,
}

impl Options {
    /// The defaults: a lease of 30 seconds, no limit, and one attempt.
    pub fn new() -> Self {
        Self::default()
    }

    /// The limit: the lock ends then, even if its holder is hung or dead. Reaching it is a loss.
    ///
    /// A crash blocks the lock for all of this time, unless there is a [`lease`](Self::lease) too.
    pub fn lock_at_most_for(self, limit: Duration) -> Self {
        Self { lock_at_most_for: Some(limit), ..self }
    }

    /// The minimum, counted from acquisition. An earlier unlock or crash leaves the lock taken
    /// until then.
    pub fn lock_at_least_for(self, minimum: Duration) -> Self {
        Self { lock_at_least_for: minimum, ..self }
    }

    /// Stores the lock for only this long, and extends it in the background every third of it,
    /// until unlock or the limit. The default is 30 seconds if there is no limit, else no lease.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: Some(lease), ..self }
    }

    /// Keeps trying for this long while the lock is held. A store error ends the wait.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// The longest pause between attempts while waiting. The default is 500 ms.
    pub fn retry_interval(self, ceiling: Duration) -> Self {
        Self { retry_interval: Some(ceiling), ..self }
    }

    /// Runs the job once per tick of its schedule, given the shortest gap in that schedule.
    ///
    /// A call that starts less than half of `period` after the last winner did, each by its own
    /// wall clock, is skipped at once. This holds with clocks up to 10 minutes apart.
    pub fn tick(self, period: Duration) -> Self {
        Self { tick: Some(period), ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_range("lock_at_least_for", self.lock_at_least_for)?;
        check_range("wait", self.wait)?;
        for (name, value) in [
            ("lock_at_most_for", self.lock_at_most_for),
            ("lease", self.lease),
            ("retry_interval", self.retry_interval),
            ("tick", self.tick),
        ] {
            value.map_or(Ok(()), |value| check_positive(name, value))?;
        }
        match self.lock_at_most_for {
            Some(limit) if self.lock_at_least_for > limit => Err(Error::invalid(format!(
                "lock_at_least_for ({}) is longer than lock_at_most_for ({})",
                format_duration(self.lock_at_least_for),
                format_duration(limit),
            ))),
            _ => Ok(()),
        }
    }
}
