//! A lock that makes a scheduled job run on one machine at a time.
//!
//! ```
//! use std::time::Duration;
//!
//! // In production: "memcached://cache:11211", "redis://…", "postgres://…" or "couchbase://…".
//! let client = tslock::Client::connect("memory:")?;
//! let options = tslock::Options::new().lock_at_most_for(Duration::from_secs(300));
//!
//! let outcome = client.execute_with_lock("report", &options, |_lock| 6 * 7)?;
//! assert_eq!(outcome.value, Some(42));
//! # Ok::<(), tslock::Error>(())
//! ```
//!
//! [`Client`] does its I/O on the calling thread. [`AsyncClient`] has the same calls and works on
//! any executor. [`Options`] says how long a lock lasts and whether to wait for it. Leases are
//! renewed on tslock's own threads. Loss and background failures go to the [`log`] crate.
//!
//! | Feature | Adds | Default |
//! |---|---|---|
//! | `cli` | the `tslock` command | yes |
//! | `memcached` | `memcached://` URLs | yes |
//! | `memcache-client` | `Client::from_memcache` | yes |
//! | `couchbase`, `redis`, `postgres`, `mysql`, `mongodb`, `dynamodb`, `etcd`, `kubernetes` | those stores' URLs | no |
//! | `testing` | `testing::Store`, for testing your jobs with no server | no |
//! | `full` | all of the above | no |

#![warn(missing_docs)]

mod asynchronous;
mod blocking;
mod builder;
mod calls;
mod catch_up;
mod hosted_task;
mod json;
#[cfg(all(any(test, fuzzing), feature = "memcached"))]
#[doc(hidden)]
pub mod properties;
#[cfg(feature = "testing")]
mod test_store;
#[cfg(feature = "testing")]
pub mod testing;

pub use asynchronous::{AsyncClient, AsyncLock};
pub use blocking::{Client, Lock};
pub use builder::Builder;
#[cfg(feature = "memcache-client")]
pub use memcache;
pub use tslock_rules::description::*;
pub use tslock_rules::due::When;
pub use tslock_rules::duration::parse_duration;
pub use tslock_rules::error::{Error, ErrorKind, Result};
pub use tslock_rules::event::{Event, EventKind};
pub use tslock_rules::history::{CheckOptions, Health, JobState, Listing, Run, RunResult, Word};
pub use tslock_rules::options::{OnLost, Options};
pub use tslock_rules::outcome::{Outcome, Status};
pub use tslock_rules::reason::Reason;
pub use tslock_rules::task_output::TaskOutput;
pub use tslock_rules::time::DueTime;

/// What the command and the C, Python and Node packages are built on. They are released with this
/// crate, so nothing here is public API: it may change in any release.
#[doc(hidden)]
pub mod binding {
    pub use tslock_backends::open::DEFAULT_STORE_LOG_TARGET;
    pub use tslock_engine::{Checkup, ClientHandle, LockHandle, Scope, Task, WeakClientHandle};
    pub use tslock_rules::default_grace;
    pub use tslock_rules::duration::{LONGEST, format_duration};
    pub use tslock_rules::error::spell;
    pub use tslock_rules::foreign_lease::{ForeignLease, ForeignRenewal};
    pub use tslock_rules::ledger::Ending;
    pub use tslock_rules::names::{check_name, quoted};
    pub use tslock_rules::options::{FOREVER, OPTIONS, OptionKind, OptionSpec, OptionValue};
    pub use tslock_rules::outcome::{Attempt, Cleared, Finished, Skip};
    pub use tslock_runtime::{
        PerProcess, block_on, block_on_checking, generation, os, without_signals,
    };
    pub use tslock_store::api::Risk;
    pub use tslock_store::dispatch::{do_local_io, has_local_io};

    pub use crate::calls::{ask_client, ask_lock};
    pub use crate::catch_up::Backlog;
    pub use crate::hosted_task::{HostedTask, OpenTask, Terms};
    pub use crate::json::{event_json, from_millis, lock_json, to_millis};
    #[cfg(feature = "testing")]
    pub use crate::test_store::TestStore;

    /// The client behind every surface.
    pub fn connect(builder: crate::Builder) -> crate::Result<ClientHandle> {
        builder.build()
    }

    /// Refuses options now as a task would later.
    pub fn check_options(options: &crate::Options) -> crate::Result<()> {
        options.check()?;
        let now_ms = || tslock_rules::time::unix_millis(std::time::SystemTime::now());
        tslock_rules::ledger::Call::new(options, now_ms).map(drop)
    }

    /// Refuses the options that make no sense for a task with no way to say that it failed.
    pub fn check_cannot_fail(options: &crate::Options) -> crate::Result<()> {
        options.check_cannot_fail()
    }
}

#[cfg(all(doctest, feature = "memcache-client"))]
#[doc = include_str!("../docs/memcached.md")]
struct MemcachedPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct RustPage;

#[cfg(all(doctest, feature = "testing"))]
#[doc = include_str!("../docs/testing.md")]
struct TestingPage;
