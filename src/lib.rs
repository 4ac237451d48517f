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
//! | `couchbase`, `redis`, `postgres`, `mysql`, `etcd`, `kubernetes` | those stores' URLs | no |
//! | `testing` | `testing::Store`, for testing your jobs with no server | no |
//! | `full` | all of the above | no |

// Helpers that the network stores share go unused when some of those stores are left out.
#![cfg_attr(not(feature = "_packaged"), allow(dead_code, unused_imports))]

#[cfg(not(unix))]
compile_error!("tslock needs a Unix system");

mod asynchronous;
mod blocking;
mod builder;
mod duration;
#[allow(missing_docs, reason = "the calls are documented on `Client` and `Lock`")]
mod engine;
mod error;
mod event;
mod foreign_lease;
mod history;
mod names;
mod options;
mod outcome;
#[cfg(all(any(test, fuzzing), feature = "memcached"))]
#[doc(hidden)]
pub mod properties;
mod reason;
mod rules;
mod runtime;
#[cfg(test)]
mod simulation;
mod store;
#[cfg(feature = "testing")]
mod test_store;
#[cfg(feature = "testing")]
pub mod testing;

pub use asynchronous::{AsyncClient, AsyncLock};
pub use blocking::{Client, Lock};
pub use builder::Builder;
pub use duration::parse_duration;
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, EventKind};
pub use history::{CheckOptions, Health, JobState, Listing, Run, RunResult};
#[cfg(feature = "memcache-client")]
pub use memcache;
pub use options::Options;
pub use outcome::{Outcome, Status};
pub use reason::Reason;

/// What the command and the C, Python and Node packages are built on. They are released with this
/// crate, so nothing here is public API: it may change in any release.
#[doc(hidden)]
pub mod binding {
    pub use crate::duration::{LONGEST, format_duration};
    pub use crate::engine::{Checkup, ClientHandle, Io, LockHandle, Scope, Task, WeakClientHandle};
    pub use crate::error::spell;
    pub use crate::foreign_lease::{ForeignLease, ForeignRenewal};
    pub use crate::names::{check_name, quoted};
    pub use crate::options::{FOREVER, OPTIONS, OptionKind, OptionSpec, OptionValue};
    pub use crate::outcome::{Attempt, Cleared, Skip};
    pub use crate::rules::tally::Ending;
    pub use crate::runtime::{
        PerProcess, block_on, block_on_checking, generation, without_signals,
    };
    pub use crate::store::api::Risk;
    pub use crate::store::dispatch::{do_local_io, has_local_io};
    pub use crate::store::open::DEFAULT_STORE_LOG_TARGET;
    #[cfg(feature = "testing")]
    pub use crate::test_store::TestStore;

    /// The client behind every surface.
    pub fn connect(builder: crate::Builder) -> crate::Result<ClientHandle> {
        builder.build()
    }

    /// Refuses options now as a task would later.
    pub fn check_options(options: &crate::Options) -> crate::Result<()> {
        options.check()?;
        crate::rules::occurrence::Occurrence::of(options, std::time::SystemTime::now).map(drop)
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
