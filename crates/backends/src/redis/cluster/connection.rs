//! What dispatch takes for one connection: one to each node that it has had a key for.
//!
//! A node's trouble fails only that node's requests, and as `Busy`, so that the engine tries them
//! again while the map is refreshed.

use std::collections::VecDeque;
use std::sync::Arc;

use tslock_rules::Instant;
use tslock_store::api::{Answer, Connection, Failure, FailureKind, Op, Reply, Request, Ticket};
use tslock_store::net::MOST_IN_FLIGHT;
use tslock_store::url::HostPort;

use super::discovery::Cluster;
use super::node::{Node, Routed};
use super::slots::slot_of;
use crate::redis::refusal::Redirect;

/// Nodes can disagree for a moment while a slot moves.
const MOST_REDIRECTS: u8 = 4;

pub struct ClusterConnection {
    cluster: Arc<Cluster>,
    /// The one that was last waited for is last.
    nodes: Vec<Node>,
    answers: VecDeque<(Ticket, Answer)>,
    /// For each listing in flight, the number of its primary and whether that is the last.
    listings: Vec<(Ticket, usize, bool)>,
}

impl ClusterConnection {
    /// The cluster's map must be known.
    pub fn new(cluster: &Arc<Cluster>) -> Self {
        let (nodes, answers, listings) = Default::default();
        Self { cluster: cluster.clone(), nodes, answers, listings }
    }

    fn route(&mut self, address: &HostPort, ticket: Ticket, routed: Routed) {
        let known = self.nodes.iter().position(|node| node.address == *address);
        let index = known.unwrap_or_else(|| {
            self.nodes.push(Node::new(address.clone()));
            self.nodes.len() - 1
        });
        self.nodes[index].send(ticket, routed);
    }

    /// Takes one step on the node that is likeliest to have an answer.
    fn work(&mut self, deadline: Instant) -> Result<(), (usize, Failure)> {
        let index = match self.nodes.iter().position(Node::has_unread) {
            Some(index) => index,
            None => self.next_to_wait_for(deadline)?,
        };
        let received = self.nodes[index].receive(deadline).map_err(|failure| (index, failure))?;
        self.nodes[index..].rotate_left(1);
        let Some((ticket, routed, answer)) = received else { return Ok(()) };
        let redirect = answer.as_ref().err().and_then(Redirect::of);
        let Some(Redirect { is_ask, mut to }) = redirect else {
            if answer.as_ref().is_err_and(Failure::is_passing) {
                self.cluster.refresh_soon(self.nodes.last().map(|node| &node.address));
            }
            self.answers.push_back((ticket, answer));
            return Ok(());
        };
        if to.host.is_empty() {
            to.host.extend(self.nodes.last().map(|node| node.address.host.as_str()));
        }
        if !is_ask {
            self.cluster.refresh_soon(None);
        }
        if routed.redirects == MOST_REDIRECTS {
            self.answers.push_back((ticket, answer.map_err(|it| it.kind(FailureKind::Busy))));
        } else {
            self.route(
                &to,
                ticket,
                Routed { is_asking: is_ask, redirects: routed.redirects + 1, ..routed },
            );
        }
        Ok(())
    }

    fn next_to_wait_for(&mut self, deadline: Instant) -> Result<usize, (usize, Failure)> {
        let (now, mut busy) = (tslock_runtime::now(), Vec::new());
        for (index, node) in self.nodes.iter_mut().enumerate() {
            let Some(due) = node.requests.values().next().map(|it| it.deadline) else { continue };
            node.flush(&self.cluster, deadline).map_err(|failure| (index, failure))?;
            // A quarter of the time in silence: it may have been failed over.
            if node.silent_since.until(now) * 4 >= node.silent_since.until(due) {
                self.cluster.refresh_soon(Some(&node.address));
                let is_primary =
                    self.cluster.map().is_some_and(|it| it.primaries.contains(&node.address));
                if now >= due || !is_primary {
                    return Err((index, Failure::timed_out().in_doubt()));
                }
            }
            busy.push(index);
        }
        let has_arrived =
            |&index: &usize| self.nodes[index].is_open() && !self.nodes[index].is_alive();
        let arrived = if busy.len() > 1 { busy.iter().copied().find(has_arrived) } else { None };
        Ok(arrived.or(busy.first().copied()).unwrap_or_default())
    }

    fn drop_node(&mut self, index: usize, failure: Failure) {
        let node = self.nodes.remove(index);
        self.cluster.refresh_soon(Some(&node.address));
        let failure = Failure {
            kind: if failure.is_permanent() { failure.kind } else { FailureKind::Busy },
            message: format!("has a node, {}, that {}", node.address, failure.message),
            may_have_landed: node.is_open(),
            ..failure
        };
        self.answers.extend(node.requests.into_keys().map(|it| (it, Err(failure.clone()))));
    }

    /// A listing goes through the primaries in turn. Its cursor is a primary's number, `:`, and
    /// that primary's own cursor.
    fn with_cursor(&mut self, ticket: Ticket, mut answer: Answer) -> Answer {
        let listing = self.listings.extract_if(.., |listing| listing.0 == ticket).next();
        if let (Some((_, primary, is_last)), Ok(Reply::List { next, .. })) = (listing, &mut answer)
        {
            let next_primary = (!is_last).then(|| format!("{}:0", primary + 1));
            *next = next.take().map(|cursor| format!("{primary}:{cursor}")).or(next_primary);
        }
        answer
    }
}

impl Connection for ClusterConnection {
    fn has_room(&self, _op: &Op, in_flight: usize) -> bool {
        in_flight < MOST_IN_FLIGHT
    }

    fn send(&mut self, ticket: Ticket, mut request: Request, deadline: Instant) {
        let map = self.cluster.map().unwrap_or_default();
        let owner = if let Op::List { cursor, .. } = &mut request.op {
            if cursor.is_none() {
                // A listing meets no redirect that would tell it of a new primary.
                self.cluster.refresh_soon(None);
            }
            let given = cursor.take().unwrap_or_default();
            let (primary, own) = given.split_once(':').unwrap_or(("0", "0"));
            let primary = primary.parse().unwrap_or_default();
            *cursor = Some(own.to_owned());
            self.listings.push((ticket, primary, primary + 1 >= map.primaries.len()));
            map.primaries.get(primary).or(map.primaries.last())
        } else {
            // Any node will say where a slot has gone, or that it is not served.
            map.owner(slot_of(&request.key.text)).or(map.primaries.first())
        };
        let owner = owner.expect("a map has a primary");
        self.route(owner, ticket, Routed { request, deadline, is_asking: false, redirects: 0 });
    }

    fn receive(&mut self, deadline: Instant) -> Result<Option<(Ticket, Answer)>, Failure> {
        if self.answers.is_empty()
            && let Err((index, failure)) = self.work(deadline)
        {
            self.drop_node(index, failure);
        }
        Ok(self
            .answers
            .pop_front()
            .map(|(ticket, answer)| (ticket, self.with_cursor(ticket, answer))))
    }

    fn is_alive(&mut self) -> bool {
        self.nodes.retain_mut(Node::is_alive);
        true
    }
}
