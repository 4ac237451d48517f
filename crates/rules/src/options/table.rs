//! The table of options. To add one, add an entry here, its rule, and each language's declaration.

use std::time::Duration;

use super::value::{FOREVER, Field, OptionKind, OptionValue};

/// What is known of an option, for the surfaces that take options by name.
#[derive(Debug)]
pub struct OptionSpec {
    /// As Python and Rust spell it.
    pub name: &'static str,
    /// What it takes.
    pub kind: OptionKind,
    /// In words, for help.
    pub default: &'static str,
    /// One line, for help.
    pub summary: &'static str,
    /// The options that it can't be combined with. Each pair is listed once.
    pub conflicts: &'static [&'static str],
    /// Whether `try_lock` and `acquire` refuse it.
    pub tasks_only: bool,
    pub(super) may_be_zero: bool,
    pub(super) may_be_forever: bool,
    pub(super) get: fn(&Options) -> Option<OptionValue>,
    /// False if the value is of another kind.
    pub(super) put: fn(&mut Options, OptionValue) -> bool,
}

const USUAL: OptionSpec = OptionSpec {
    name: "",
    kind: OptionKind::Flag,
    default: "none",
    summary: "",
    conflicts: &[],
    tasks_only: false,
    may_be_zero: false,
    may_be_forever: false,
    get: |_| None,
    put: |_, _| false,
};

/// Makes each entry a field and a method of `Options`, and a row of `OPTIONS`.
macro_rules! options {
    ($($(#[$doc:meta])* $name:ident($argument:ident: $given:ty) -> $stored:ty { $($spec:tt)* })*) => {
        /// The terms of one call. They hold no timestamp, so one value serves any number of calls.
        ///
        /// With no options, a lock is held while its process lives and is free about 30 seconds
        /// after a crash. The call that uses the options checks them.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[must_use]
        pub struct Options {
            $(#[doc(hidden)] pub $name: Option<$stored>,)*
        }

        impl Options {
            $($(#[$doc])* pub fn $name(self, $argument: $given) -> Self {
                Self { $name: Some($argument.into()), ..self }
            })*
        }

        /// Every option.
        pub const OPTIONS: &[OptionSpec] = &[$(OptionSpec {
            name: stringify!($name),
            kind: <$stored>::KIND,
            get: |options| options.$name.as_ref().map(Field::to_value),
            put: |options, value| {
                options.$name = Field::from_value(value);
                options.$name.is_some()
            },
            $($spec)*
            ..USUAL
        }),*];
    };
}

options! {
    /// The limit: the lock ends then, even if its holder is hung or dead. Reaching it is a loss.
    ///
    /// A crash blocks the lock for all of this time, unless there is a [`lease`](Self::lease) too.
    lock_at_most_for(limit: Duration) -> Duration {
        summary: "End the lock after this long, even if the job is still running",
    }

    /// The minimum, counted from acquisition. An earlier unlock or crash leaves the lock taken
    /// until then.
    lock_at_least_for(minimum: Duration) -> Duration {
        summary: "Keep the lock for this long, even if the job ends sooner",
        may_be_zero: true,
    }

    /// Stores the lock for only this long, and extends it in the background every third of it,
    /// until unlock or the limit. The default is 30 seconds if there is no limit, else no lease.
    lease(lease: Duration) -> Duration {
        summary: "Free the lock this long after a crash",
        default: "30s, or none with a limit",
    }

    /// Keeps trying for this long while the lock is held or the occurrence is running. See also
    /// [`wait_forever`](Self::wait_forever) and [`retry_errors`](Self::retry_errors).
    wait(wait: Duration) -> Duration {
        summary: "Keep trying for this long, or forever, while the lock is held",
        may_be_zero: true,
        may_be_forever: true,
    }

    /// The longest pause between attempts while waiting. The default is 500 ms.
    retry_interval(ceiling: Duration) -> Duration {
        summary: "The longest pause between tries",
        default: "500ms",
    }

    /// Runs the job once per tick of its schedule, given the shortest gap in that schedule.
    ///
    /// A call that starts less than half of `period` after the last winner did, each by its own
    /// wall clock, is skipped at once. This holds with clocks up to 10 minutes apart.
    tick(period: Duration) -> Duration {
        summary: "Run once per tick of a schedule whose shortest gap is this",
        conflicts: &["schedule", "once"],
    }

    /// The job's cron expression, such as `0 9 * * *`. The call is for the latest due time, and is
    /// skipped if a run for that time has succeeded.
    schedule(expression: impl Into<String>) -> String {
        summary: "Run once for each due time of this cron expression",
        conflicts: &["once"],
        tasks_only: true,
    }

    /// The IANA zone of [`schedule`](Self::schedule), such as `Europe/Paris`. The default is the
    /// machine's.
    timezone(zone: impl Into<String>) -> String {
        summary: "The schedule's time zone, such as Europe/Paris",
        default: "the machine's",
        tasks_only: true,
    }

    /// Runs the task until it has succeeded once for this key, such as `v42`, and never after.
    once(key: impl Into<String>) -> String {
        summary: "Run until it has succeeded once for this key",
        tasks_only: true,
    }

    /// How many times an occurrence may be started before one run succeeds, from 1 to 1,000. Each
    /// attempt is a call of its own. The default is 1, or no limit with [`once`](Self::once).
    attempts(count: u32) -> i64 {
        summary: "How many times an occurrence may be started before one run succeeds",
        default: "1, or no limit with once",
        tasks_only: true,
    }

    /// Runs the task even if its occurrence is done or out of attempts. It still takes the lock,
    /// and it doesn't use up a later occurrence.
    again(again: bool) -> bool {
        summary: "Run even if the occurrence is done or out of attempts",
        default: "false",
        tasks_only: true,
    }

    /// Keeps the task's runs in the store for this long. With `tick`, `schedule` or `once` they
    /// are kept anyway: for 30 days or three gaps, and a `once` key until it is forgotten.
    keep_for(duration: Duration) -> Duration {
        summary: "How long runs are remembered",
        default: "30d or three gaps",
        tasks_only: true,
    }

    /// Whether a [`wait`](Self::wait) goes on while the store is failing. The default is true with
    /// `schedule`, `once`, `attempts` or an endless wait. A refused login always ends it.
    retry_errors(retry: bool) -> bool {
        summary: "Go on waiting while the store is failing",
        default: "true with schedule, once, attempts or an endless wait",
    }

    /// Gives the lock a fencing token, which is higher than every earlier holder's.
    fence(fence: bool) -> bool {
        summary: "Give the lock a number that is higher than every earlier holder's",
        default: "false",
    }

    /// Lets up to this many hold the lock at once, from 1 to 1,000, each in a slot of its own.
    slots(count: u32) -> i64 {
        summary: "How many may hold the lock at once",
        default: "1",
        conflicts: &["fence", "tick", "schedule", "once"],
    }

    /// Serves the waiters that ask for it in their order of arrival.
    fair(fair: bool) -> bool {
        summary: "Wait in a queue, and be served in order of arrival",
        default: "false",
    }

    /// Has the store keep the lock this much longer than the holder counts on, so that a holder
    /// whose lease ran out has time to stop before a rival starts.
    grace(grace: Duration) -> Duration {
        summary: "After a lease runs out, keep rivals out for this long",
        may_be_zero: true,
    }
}

impl Options {
    /// The defaults: a lease of 30 seconds, no limit, and one attempt.
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits with no end, as a standby does.
    pub fn wait_forever(self) -> Self {
        self.wait(FOREVER)
    }

    /// Whether the task's result decides what other callers do.
    #[doc(hidden)]
    pub fn tracks_results(&self) -> bool {
        self.schedule.is_some() || self.once.is_some() || self.attempts.is_some()
    }

    #[doc(hidden)]
    pub fn retries_errors(&self) -> bool {
        self.retry_errors.unwrap_or(self.tracks_results() || self.wait == Some(FOREVER))
    }

    #[doc(hidden)]
    pub fn slot_count(&self) -> u32 {
        self.slots.unwrap_or(1) as u32
    }
}
