//! A connection to whichever member works.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use tslock_rules::Instant;
use tslock_store::api::{Answer, Failure, FailureKind, Request};
use tslock_store::sequential::Exchange;

use super::gateway::{Empty, Gateway};
use super::messages::encode;
use super::settings::Settings;
use super::{errors, operations};

pub struct Cluster {
    pub settings: Settings,
    /// The member that connections go to, until it fails.
    current: AtomicUsize,
}

impl Cluster {
    pub fn new(settings: Settings) -> Self {
        Self { settings, current: AtomicUsize::new(0) }
    }

    fn current(&self) -> usize {
        self.current.load(Ordering::Relaxed)
    }

    /// Several connections may see one failure, and only the first moves on.
    fn move_on_from(&self, member: usize) {
        let next = (member + 1) % self.settings.members.len();
        let _ = self.current.compare_exchange(member, next, Ordering::Relaxed, Ordering::Relaxed);
    }

    fn has_spares(&self) -> bool {
        self.settings.members.len() > 1
    }

    fn reach(&self, member: usize, deadline: Instant) -> Result<Gateway, Failure> {
        let Settings { members, login, .. } = &self.settings;
        let mut gateway = Gateway::open(&members[member], login.as_ref(), deadline)?;
        // A member that is frozen or cut off still accepts connections. Reading takes a quorum.
        if self.has_spares() && (login.is_none() || gateway.has_unused_login) {
            gateway.call::<Empty>("kv/range", &json!({"key": encode("shedlock:")}))?;
        }
        Ok(gateway)
    }
}

pub struct EtcdConnection {
    pub gateway: Gateway,
    cluster: Arc<Cluster>,
    member: usize,
}

impl EtcdConnection {
    /// Each member gets its share of the time, so that a silent one leaves some for the next.
    pub fn open(cluster: &Arc<Cluster>, deadline: Instant) -> Result<Self, Failure> {
        let (first, count) = (cluster.current(), cluster.settings.members.len());
        let mut failures = Vec::new();
        for tried in 0..count {
            let (member, now) = ((first + tried) % count, tslock_runtime::now());
            match cluster.reach(member, now + now.until(deadline) / (count - tried) as u32) {
                Ok(gateway) => {
                    cluster.current.store(member, Ordering::Relaxed);
                    return Ok(Self { gateway, cluster: cluster.clone(), member });
                }
                Err(failure) if failure.is_permanent() => return Err(failure),
                Err(failure) => failures.push(Failure { may_have_landed: false, ..failure }),
            }
            cluster.move_on_from(member);
        }
        // A member that is up may be waiting for an election, and is worth another try.
        let is_up =
            |failure: &Failure| failure.is_passing() || failure.kind == FailureKind::TimedOut;
        let failure = failures.swap_remove(failures.iter().position(is_up).unwrap_or(0));
        Err(if is_up(&failure) && cluster.has_spares() { hurried(failure) } else { failure })
    }

    /// A request that went to a leader who then died is never answered, so half of the time is kept
    /// for another member. An outer failure ends the connection.
    fn attempt<T>(
        &mut self,
        deadline: Instant,
        work: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<Result<T, Failure>, Failure> {
        let (now, has_spares) = (tslock_runtime::now(), self.cluster.has_spares());
        let limit = if has_spares { now + now.until(deadline) / 2 } else { deadline };
        self.gateway.http.stream.set_deadline(limit);
        let failure = match work(self) {
            Err(failure) if self.gateway.unanswered > 0 || !failure.is_permanent() => failure,
            outcome => return Ok(outcome),
        };
        self.cluster.move_on_from(self.member);
        Err(if has_spares { hurried(failure) } else { failure })
    }
}

impl Exchange for EtcdConnection {
    // Each costs etcd three writes.
    const HAS_COSTLY_REFUSALS: bool = true;

    fn read(&mut self, requests: &[Request], deadline: Instant) -> Result<Vec<Answer>, Failure> {
        let outcome = self.attempt(deadline, |it| operations::read(&mut it.gateway, requests))?;
        Ok(outcome.unwrap_or_else(|failure| vec![Err(failure); requests.len()]))
    }

    fn carry_out(&mut self, request: &Request, deadline: Instant) -> Result<Answer, Failure> {
        self.attempt(deadline, |it| operations::carry_out(&mut it.gateway, request))
    }

    fn is_alive(&mut self) -> bool {
        self.member == self.cluster.current() && self.gateway.http.stream.is_quiet()
    }
}

/// A timeout that was only a share of the caller's time is no reason to give up.
fn hurried(failure: Failure) -> Failure {
    if failure.kind != FailureKind::TimedOut {
        return failure;
    }
    failure.kind(FailureKind::Busy).hint(errors::NO_QUORUM)
}
