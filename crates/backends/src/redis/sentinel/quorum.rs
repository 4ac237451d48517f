//! The sentinels' word that a server is still their primary.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tslock_store::api::{Failure, FailureKind};
use tslock_store::url::HostPort;

use super::view::{LATELY, View};
use crate::redis::connection::RedisConnection;
use crate::redis::replication::{Quorum, Shortfall, Witnesses};

const NO_MAJORITY: &str = "check that most sentinels are up and can be reached; SENTINEL RESET \
    makes one forget servers that are gone for good";

pub struct SentinelQuorum {
    pub primary: HostPort,
    pub service: String,
    /// Those in the URL.
    pub sentinels: Vec<HostPort>,
    pub favourite: Arc<AtomicUsize>,
    pub witnesses: Witnesses,
}

type Views = [(HostPort, View)];

impl Quorum for SentinelQuorum {
    fn confirm(&self, shortfall: Shortfall) -> Result<u32, Failure> {
        let (service, asked_at, mut views) = (self.service.clone(), tslock_runtime::now(), vec![]);
        let question = move |it: &mut RedisConnection, _: &HostPort| View::ask(it, &service);
        let question = Arc::new(question) as _;
        self.witnesses.ask(&self.sentinels, &question, &mut views, are_all_in);
        // The URL need not list them all.
        if let Some((_, view)) = views.first().filter(|_| !are_all_in(&views)) {
            let peers = view.peers.iter().filter(|peer| peer.has_answered_lately);
            let peers = peers.map(|peer| peer.address.clone());
            let peers: Vec<_> = peers.filter(|peer| !self.sentinels.contains(peer)).collect();
            self.witnesses.ask(&peers, &question, &mut views, are_all_in);
        }
        if let Some(sentinel) = successor_named_by(&views, &self.primary) {
            let listed = self.sentinels.iter().position(|it| it == sentinel);
            listed.inspect(|&index| self.favourite.store(index, Ordering::Relaxed));
            return Err(Failure::new("has a new primary").kind(FailureKind::Dropped));
        }
        let since = shortfall.fell_silent_at.map_or(LATELY, |at| at.until(asked_at).min(LATELY));
        count_votes(&views, &self.primary, since)
    }
}

fn distinct(views: &Views) -> impl Iterator<Item = &View> {
    let is_first = |at: usize| !views[..at].iter().any(|it| it.1.is_same_sentinel(&views[at].1));
    (0..views.len()).filter(move |&at| is_first(at)).map(|at| &views[at].1)
}

/// A majority is not enough, since only its leader knows of a planned failover.
fn are_all_in(views: &Views) -> bool {
    let expected = views.iter().map(|(_, view)| view.in_touch().max(view.half())).max();
    expected.is_some_and(|expected| distinct(views).count() >= expected)
}

fn successor_named_by<'a>(views: &'a Views, primary: &HostPort) -> Option<&'a HostPort> {
    let newest = views.iter().max_by_key(|(_, view)| (view.epoch, view.primary == *primary))?;
    (newest.1.primary != *primary).then_some(&newest.0)
}

/// A sentinel's vote counts if the primary has answered it within `since`.
fn count_votes(views: &Views, primary: &HostPort, since: Duration) -> Result<u32, Failure> {
    let busy = |message: String| Err(Failure::new(message).kind(FailureKind::Busy));
    let ours = || distinct(views).filter(|view| view.primary == *primary);
    if views.iter().any(|(_, view)| view.primary == *primary && view.is_failing_over) {
        return busy("is failing over".into());
    }
    let votes = ours().filter(|view| view.silence < since).count();
    let needed = views.iter().map(|(_, view)| view.half()).max().unwrap_or(1);
    if votes < needed {
        return busy(format!(
            "may be failing over: a replica lacks the write, and only {votes} of the {needed} \
             sentinels needed confirm the primary"
        ))
        .map_err(|failure| failure.hint(NO_MAJORITY));
    }
    Ok(ours().map(|view| view.replicas).max().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::super::view::Peer;
    use super::*;

    fn at(port: u16) -> HostPort {
        HostPort { host: "h".into(), port: Some(port) }
    }

    /// That of one of three sentinels, which has just heard from the primary at port 1.
    fn view(own: u16) -> (HostPort, View) {
        let peer =
            |id: u16| Peer { id: id.to_string(), address: at(id), has_answered_lately: true };
        let peers = (10..13).filter(|&id| id != own).map(peer).collect();
        let (silence, down_after) = Default::default();
        let is_failing_over = false;
        let view = View {
            primary: at(1),
            epoch: 5,
            is_failing_over,
            silence,
            down_after,
            replicas: 1,
            peers,
        };
        (at(own), view)
    }

    fn confirms(views: &Views) -> bool {
        successor_named_by(views, &at(1)).is_none() && count_votes(views, &at(1), LATELY).is_ok()
    }

    #[test]
    fn it_takes_two_different_sentinels_that_have_heard_from_the_primary() {
        assert!(confirms(&[view(10), view(11)]));
        assert!(!confirms(&[]) && !confirms(&[view(10), view(10)]));
        let mut views = [view(10), view(11)];
        views[1].1.silence = LATELY;
        assert!(!confirms(&views));
    }

    #[test]
    fn one_sentinel_that_leads_or_knows_of_a_failover_outweighs_the_rest() {
        let mut views = [view(10), view(11), view(12)];
        assert!(are_all_in(&views) && !are_all_in(&views[..2]));
        views[2].1.is_failing_over = true;
        assert!(!confirms(&views));
        (views[2].1.primary, views[2].1.epoch) = (at(2), 6);
        assert_eq!(successor_named_by(&views, &at(1)), Some(&at(12)));
        views[2].1.epoch = 4;
        assert!(confirms(&views), "it is only out of date");
    }
}
