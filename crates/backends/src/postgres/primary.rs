//! Finds the server that takes writes, among those that the URL lists.
//!
//! Each new connection asks them all at once, so a silent one costs little. A promotion starts a
//! new timeline, which tells the true primary from an old one that has come back unaware.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::ThreadPool;
use tslock_store::api::{Failure, FailureKind};

use super::hosts::Host;
use super::login::log_in;
use super::settings::Settings;
use super::wire::Wire;

/// Once one host has claimed to be the primary, the longest wait for the others to contradict it.
const GRACE: Duration = Duration::from_millis(500);
const THREADS_PER_HOST: usize = 16;

const ROLE: &str = "SELECT pg_is_in_recovery() OR current_setting('transaction_read_only')::bool, \
    date_part('epoch', pg_postmaster_start_time())";
/// A WAL file's name starts with its timeline, in hexadecimal.
const TIMELINE: &str =
    "CASE WHEN NOT pg_is_in_recovery() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END";

pub struct Cluster {
    pub settings: Arc<Settings>,
    /// The newest timeline that this client has seen.
    newest: Arc<AtomicU32>,
}

pub enum Role {
    Primary(Box<Primary>),
    Standby,
}

pub struct Primary {
    wire: Wire,
    timeline: u32,
    /// The same for two addresses of one server.
    pub started_at: String,
}

/// The timeline that a connection's server is on.
#[derive(Default)]
pub struct Timeline {
    own: u32,
    newest: Arc<AtomicU32>,
}

impl Timeline {
    /// Whether this client has since found a newer primary.
    pub fn is_superseded(&self) -> bool {
        self.own < self.newest.load(Ordering::Relaxed)
    }
}

impl Cluster {
    pub fn new(settings: Settings) -> Self {
        Self { settings: Arc::new(settings), newest: Arc::default() }
    }

    pub fn connect(&self, deadline: Instant) -> Result<(Wire, Timeline), Failure> {
        if let [only] = &self.settings.hosts[..] {
            return Ok((log_in(&self.settings, only, deadline)?, Timeline::default()));
        }
        let known = self.newest.load(Ordering::Relaxed);
        let roles = self.survey(deadline);
        let best = primaries(&roles).map(|primary| primary.timeline).max().unwrap_or_default();
        // If every host has answered, an older timeline is all there is: a restored backup, say.
        if roles.iter().all(Result::is_ok) && primaries(&roles).next().is_some() {
            let _ = self.newest.compare_exchange(known, best, Ordering::Relaxed, Ordering::Relaxed);
        }
        let newest = self.newest.fetch_max(best, Ordering::Relaxed).max(best);
        let starts = primaries(&roles).filter(|primary| primary.timeline == newest);
        let starts: Vec<_> = starts.map(|primary| &primary.started_at).collect();
        if starts.is_empty() {
            return Err(self.no_primary(&roles));
        }
        if starts.iter().any(|&start| start != starts[0]) {
            return Err(Failure::new("has two servers that take writes, and neither is the newer")
                .hint("list only a primary and its own standbys"));
        }
        let mut primaries = roles.into_iter().filter_map(|role| match role {
            Ok(Role::Primary(primary)) if primary.timeline == newest => Some(primary.wire),
            _ => None,
        });
        let wire = primaries.next().ok_or_else(Failure::dropped)?;
        Ok((wire, Timeline { own: newest, newest: self.newest.clone() }))
    }

    /// What each host is, in the URL's order.
    pub fn survey(&self, deadline: Instant) -> Vec<Result<Role, Failure>> {
        let (sender, receiver) = mpsc::channel();
        let mut roles = Vec::new();
        for (place, host) in self.settings.hosts.iter().enumerate() {
            let (settings, sender) = (self.settings.clone(), sender.clone());
            let ask = move || {
                drop(sender.send((place, role(&settings, &settings.hosts[place], deadline))))
            };
            let threads = ThreadPool::named(&format!("ask {}", host.endpoint), THREADS_PER_HOST);
            roles.push(Err(match threads.run(ask) {
                Ok(()) => Failure::timed_out(),
                Err(error) => Failure::new(format!("can't be asked with no thread: {error}")),
            }));
        }
        drop(sender);
        let mut patience = deadline;
        while let Ok((place, role)) = receiver.recv_timeout(tslock_runtime::now().until(patience)) {
            if let Ok(Role::Primary(primary)) = &role
                && primary.timeline >= self.newest.load(Ordering::Relaxed)
            {
                let now = tslock_runtime::now();
                patience = patience.min(now + GRACE.min(now.until(deadline) / 4));
            }
            roles[place] = role;
        }
        roles
    }

    /// A line for each host.
    pub fn describe(&self, roles: &[Result<Role, Failure>]) -> Vec<String> {
        let best = primaries(roles).map(|primary| primary.timeline).max().unwrap_or_default();
        let newest = self.newest.load(Ordering::Relaxed).max(best);
        let describe = |(host, role): (&Host, &Result<Role, Failure>)| {
            let what = match role {
                Ok(Role::Primary(primary)) if primary.timeline == newest => "is the primary",
                Ok(Role::Primary(_)) => "is a former primary that still takes writes",
                Ok(Role::Standby) => "is a standby",
                Err(failure) => &failure.message,
            };
            format!("{} {what}", host.endpoint)
        };
        self.settings.hosts.iter().zip(roles).map(describe).collect()
    }

    fn no_primary(&self, roles: &[Result<Role, Failure>]) -> Failure {
        let none = Failure::new(format!("has no primary: {}", self.describe(roles).join("; ")));
        let failures = || roles.iter().filter_map(|role| role.as_ref().err());
        // A login that a standby accepts is right, so waiting for a promotion may still help.
        let is_denied = failures().count() == roles.len();
        let telling = failures().find(|failure| match failure.kind {
            FailureKind::Denied => is_denied,
            kind => kind == FailureKind::Full,
        });
        match telling {
            Some(failure) => Failure { message: none.message, ..failure.clone() },
            None => none.hint("if a failover is under way, try again; if not, list every server"),
        }
    }
}

pub fn primaries(roles: &[Result<Role, Failure>]) -> impl Iterator<Item = &Primary> {
    roles.iter().filter_map(|role| match role {
        Ok(Role::Primary(primary)) => Some(&**primary),
        _ => None,
    })
}

fn role(settings: &Settings, host: &Host, deadline: Instant) -> Result<Role, Failure> {
    let mut wire = log_in(settings, host, deadline)?;
    let rows = match wire.query(&format!("{ROLE}, {TIMELINE}"), &[])? {
        Ok(rows) => rows,
        // Some hosted services keep their WAL to themselves.
        Err(_) => wire.query(ROLE, &[])??,
    };
    let Some(row) = rows.first().filter(|row| !row.is_true(0)) else { return Ok(Role::Standby) };
    let timeline = row.text(2).and_then(|hex| u32::from_str_radix(hex, 16).ok());
    let started_at = row.text(1).unwrap_or_default().to_owned();
    Ok(Role::Primary(Box::new(Primary { wire, timeline: timeline.unwrap_or(0), started_at })))
}
