//! The table of options. To add one, add an entry here, its rule, and each language's declaration.

use std::time::Duration;

use super::value::{FOREVER, Field, OnLost, OptionKind, OptionValue};
use crate::due::When;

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
        /// With no options, a lock is held while its process lives and is free about 40 seconds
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

            /// The rows of the options that are set.
            pub(super) fn given(&self) -> impl Iterator<Item = &'static OptionSpec> + Clone {
                let are_set = [$(self.$name.is_some()),*];
                let mut bits = are_set.iter().rfold(0_u64, |bits, &is_set| bits << 1 | u64::from(is_set));
                std::iter::from_fn(move || {
                    let spec = OPTIONS.get(bits.trailing_zeros() as usize)?;
                    bits &= bits - 1;
                    Some(spec)
                })
            }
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
    /// On a plain lock it turns the default [`lease`](Self::lease) off, so that a crash blocks the
    /// lock for all of this time. With `schedule`, `once` or `attempts`, the lease stays.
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
    /// until unlock or the limit. The default is 30 seconds, or up to 2 minutes for a scheduled run
    /// that nobody could take over.
    lease(lease: Duration) -> Duration {
        summary: "Free the lock this long after a crash",
        default: "30s; up to 2m for the last attempt at a due time",
    }

    /// Keeps trying for this long while the lock is held or the occurrence is running. See also
    /// [`wait_forever`](Self::wait_forever) and [`retry_errors`](Self::retry_errors).
    ///
    /// Without it, a `once` call waits until its key is done or out of attempts, a scheduled call
    /// until the next due time, and a plain lock not at all.
    wait(wait: Duration) -> Duration {
        summary: "Keep trying for this long, or forever, while the lock is held",
        default: "until done with once, until the next due time with schedule, else 0",
        may_be_zero: true,
        may_be_forever: true,
    }

    /// The longest pause between attempts while waiting. The default is 500 ms, which a long wait
    /// for an occurrence slows down to 5 seconds.
    retry_interval(ceiling: Duration) -> Duration {
        summary: "The longest pause between tries",
        default: "500ms, rising to 5s for an occurrence",
    }

    /// Runs the job once per tick of its schedule, given the shortest gap in that schedule.
    ///
    /// A call that starts less than half of `period` after the last winner did, each by its own
    /// wall clock, is skipped at once. This holds with clocks up to 10 minutes apart.
    tick(period: Duration) -> Duration {
        summary: "Run once per tick of a schedule whose shortest gap is this",
        conflicts: &["schedule", "once", "due"],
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

    /// Names the due time that the call is for, in place of the clock: an instant, or a local date
    /// that has just one. The job's stored schedule applies if the call gives none.
    due(time: impl Into<When>) -> When {
        summary: "Run for this due time or date, instead of the latest",
        conflicts: &["once"],
        tasks_only: true,
    }

    /// The due time after [`due`](Self::due). A scheduler that gives both needs no `schedule`.
    next_due(time: impl Into<When>) -> When {
        summary: "The due time after that one, for a job with no cron expression",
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

    /// How long a call that was already waiting pauses before it takes over a run that failed. The
    /// default is 10 seconds, and it doubles with each attempt.
    attempt_delay(delay: Duration) -> Duration {
        summary: "How long a waiting call pauses before it takes over a failed run",
        default: "10s, doubling with each attempt",
        tasks_only: true,
        may_be_zero: true,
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

    /// Whether a wait goes on while the store is failing. The default is true with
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
        conflicts: &["fence", "tick", "schedule", "due"],
    }

    /// Serves the waiters that ask for it in their order of arrival.
    fair(fair: bool) -> bool {
        summary: "Wait in a queue, and be served in order of arrival",
        default: "false",
    }

    /// Has the store keep the lock this much longer than the holder counts on, so that a holder
    /// whose lease ran out has time to stop before a rival starts. With a lease, the default is a
    /// third of it, and at most 10 seconds.
    grace(grace: Duration) -> Duration {
        summary: "After a lease runs out, keep rivals out for this long",
        default: "a third of the lease, at most 10s",
        may_be_zero: true,
    }

    /// What becomes of an async task when its lock is lost. By default it is cancelled.
    on_lost(choice: OnLost) -> String {
        summary: "Whether a job that loses its lock is stopped (terminate) or runs on (continue)",
        default: "terminate",
        tasks_only: true,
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
        self.has_occurrence() && (self.tick.is_none() || self.attempts.is_some())
    }

    #[doc(hidden)]
    pub fn has_occurrence(&self) -> bool {
        self.schedule.is_some() || self.once.is_some() || self.due.is_some() || self.tick.is_some()
    }

    /// Whether a task that can be cancelled is, when its lock is lost.
    #[doc(hidden)]
    pub fn cancels_on_loss(&self) -> bool {
        !self.on_lost.as_ref().is_some_and(|it| it.trim().eq_ignore_ascii_case("continue"))
    }

    #[doc(hidden)]
    pub fn slot_count(&self) -> u32 {
        self.slots.unwrap_or(1) as u32
    }
}
