//! The table of the calls that neither take a lock nor give one back.
//!
//! Each entry becomes a blocking method, an async one, and a request that a binding can make.
//! `make declarations` writes Python's and Node's methods from the same entries, with their docs.
//! There an `Option` may be left out, and so may a parameter with `= default`. With `= ..` it may be
//! left out but not be null, so that a key which is missing by mistake can't stand for every key.

mod argument;
mod expand;

use std::time::Duration;

use tslock_engine::{ClientHandle, LockHandle};
use tslock_rules::description::{Description, Pause};
use tslock_rules::history::{CheckOptions, Health, Listing, Run};
use tslock_rules::outcome::Status;

use self::expand::calls;
use crate::asynchronous::{AsyncClient, AsyncLock};
use crate::blocking::{Client, Lock};
use crate::json::with_is_healthy;

calls! {
    impl Client, AsyncClient, ask_client with (client: ClientHandle = self.0);

    /// Who holds the lock, or `None` if it is free. Other libraries' locks show too.
    fn status(name: &str) -> Option<Status> {
        client.status(name).await
    }

    /// Frees the lock whoever holds it, and forgets its last tick. True if it was held.
    ///
    /// This is for operators: a holder that is still running finds out only at its next renewal.
    fn force_unlock(name: &str) -> bool {
        Ok(client.force_unlock(name).await?.was_held)
    }

    /// The job's last 20 runs, newest first.
    fn history(name: &str) -> Vec<Run> {
        client.history(name).await
    }

    /// Each held lock and each job with a history whose name starts with `prefix`, by name. On
    /// memcached and Couchbase, which can't list their keys, it has only the jobs.
    fn list(prefix: &str = "") -> Vec<Listing> {
        client.list(prefix).await
    }

    /// Whether each of these jobs is getting done, or with `None`, each job that has a history.
    fn check(names: Option<&[&str]>, options: &CheckOptions) -> Vec<Health> {
        let names = names.map(|names| Vec::from_iter(names.iter().map(ToString::to_string)));
        client.check(names.as_deref(), options).await
    } => with_is_healthy

    /// Why a job did or didn't run: its schedule, its pause, its recent due times and its unfinished
    /// keys. With `once`, it also says what became of that key.
    fn describe(name: &str, once: Option<&str>) -> Description {
        client.describe(name, once).await
    }

    /// Lets no run of the job start, on any replica, for `duration`. A run in progress goes on.
    fn pause(name: &str, duration: Duration = "1d", reason: Option<&str>) -> Pause {
        client.pause(name, Some(duration), reason).await
    }

    /// Ends a pause. True if the job was paused.
    fn resume(name: &str) -> bool {
        client.resume(name).await
    }

    /// Asks the job's current run to stop, wherever it is. Its lost signal fires within 10 seconds,
    /// it keeps its lock until it ends, and nobody takes over. True if there was a run to ask.
    fn stop(name: &str) -> bool {
        client.stop(name).await
    }

    /// Erases a retired job's records, or only one `once` key, so that what was done can run again.
    /// It never touches a held lock. True if there was something to erase.
    fn forget(name: &str, once: Option<&str> = ..) -> bool {
        client.forget(name, once).await
    }

    /// Deletes tslock's own expired rows and files where the store doesn't, and gives their number.
    fn prune() -> u64 {
        client.prune().await
    }
}

calls! {
    impl Lock, AsyncLock, ask_lock with (lock: LockHandle = self.handle);

    /// Moves the limit to `duration` from now, never below the minimum. A lease goes on renewing
    /// up to it, and a lock with no limit is only confirmed. Fails with
    /// [`Lost`](crate::ErrorKind::Lost) if the lock ran out, changed hands or was unlocked.
    fn extend(duration: Duration) -> () {
        lock.extend(duration).await
    }

    /// Like [`extend`](Self::extend), but takes the lock again if it ran out and is free. Fails
    /// with [`Unavailable`](crate::ErrorKind::Unavailable) if another holds it.
    fn renew(duration: Duration) -> () {
        lock.renew(duration).await
    }

    /// Renews the lock in the background, every `interval` until `max_lifetime` from now. Each time
    /// it gets the duration that was last asked for, which must be longer than the interval. This
    /// replaces any earlier lease.
    fn auto_renew(interval: Duration, max_lifetime: Duration) -> () {
        lock.auto_renew(interval, max_lifetime).await
    }
}
