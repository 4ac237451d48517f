//! Checks a call, and gets it a lock: one of its own, or a share of an outer task's.

use std::sync::Arc;
use std::time::Duration;

use tslock_rules::error::{Argument, Error, Result};
use tslock_rules::ledger::Waiter;
use tslock_rules::names::check_name;
use tslock_rules::options::Options;
use tslock_rules::outcome::Attempt;

use super::acquire::{acquire, announce_skip};
use super::grant::Grant;
use super::handle::LockHandle;
use super::locker::Locker;
use super::scope::Scope;
use crate::job::Job;
use crate::link::Link;

#[derive(Clone)]
pub enum Purpose {
    /// `try_lock` and `acquire`, whose caller ends the lock itself.
    Handle,
    /// A task, for code that runs in this scope.
    Task(Scope),
}

pub async fn begin(
    locker: &Arc<Locker>,
    name: &str,
    options: &Options,
    purpose: Purpose,
) -> Result<Attempt<Grant>> {
    let outer = match &purpose {
        Purpose::Handle => options.check_for_handle().map(|()| None)?,
        Purpose::Task(outer) => options.check().map(|()| Some(outer))?,
    };
    check_name(name)?;
    let job = Job::new(&locker.link, name, options, outer.is_some())?;
    match outer.and_then(|outer| outer.locks().find(|lock| join(locker, lock, name))) {
        Some(lock) => Box::pin(nest(&locker.link, Grant::new(lock.clone()), options, job)).await,
        None => acquire(locker, name, options, job).await,
    }
}

/// Takes a share of an outer task's lock, if it is this one and is still running and held.
fn join(locker: &Arc<Locker>, outer: &LockHandle, name: &str) -> bool {
    Arc::ptr_eq(&outer.held.locker, locker)
        && outer.name() == name
        && outer.held.update(|state, _| {
            let joins = state.shares > 0 && state.lease.is_held();
            state.shares += usize::from(joins);
            joins
        })
}

/// A nested task just runs, as part of the outer one. But a due time or `once` key of its own
/// still counts, or nesting could repeat a migration.
async fn nest(
    link: &Link,
    mut grant: Grant,
    options: &Options,
    job: Option<Box<Job>>,
) -> Result<Attempt<Grant>> {
    let is_named = options.has_occurrence() && options.tick.is_none();
    let mut job = job.filter(|job| is_named && job.label().as_deref() != grant.lock.occurrence());
    job.iter_mut().for_each(|job| job.call.is_nested = true);
    if job.is_some() && options.once.is_none() && grant.lock.held.has_siblings {
        // The holder of another slot would take this run for one that had crashed.
        let name = Argument(if options.due.is_some() { "due" } else { "schedule" });
        let message = format!("{name} can't be used inside a task that has {}", Argument("slots"));
        return Err(Error::invalid(message).with_hint("give the inner task a name of its own"));
    }
    let Some(mut skip) = grant.prepare(options, job.clone()).await? else {
        return Ok(Attempt::Won(grant));
    };
    let waiter = Waiter::new(options, None, link.host.now());
    announce_skip(link, grant.lock.name(), &waiter, job.as_deref(), &mut skip, Duration::ZERO);
    grant.end().await;
    Ok(Attempt::Skipped(skip))
}
