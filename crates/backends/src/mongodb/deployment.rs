//! The search for the server that takes writes: a primary, a lone server or a `mongos`.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use bson::{RawDocument, RawDocumentBuf, doc};
use tslock_rules::Instant;
use tslock_rules::names::quoted;
use tslock_runtime::{PerProcess, lock};
use tslock_store::api::{Failure, FailureKind};
use tslock_store::net::{Buffered, Endpoint};
use tslock_store::url::HostPort;

use super::errors::{NO_MAJORITY, garbled};
use super::login::{log_in, offered};
use super::settings::{DEFAULT_PORT, Settings};
use super::srv::Published;
use super::wire::{Wire, elements, number};

/// MongoDB 4.4's.
const OLDEST_WIRE_VERSION: i64 = 9;
/// A replica set's own limit.
const MOST_MEMBERS: usize = 50;
const LOOK_UP_AFTER: Duration = Duration::from_secs(60);

pub struct Deployment {
    pub settings: Settings,
    pub has_seen_marker: AtomicBool,
    known: PerProcess<Mutex<Known>>,
}

/// What earlier connections have learned.
#[derive(Default)]
struct Known {
    /// The likeliest primary comes first.
    members: Vec<HostPort>,
    replica_set: Option<String>,
    published: Option<(Published, Instant)>,
}

pub struct Primary {
    pub wire: Wire,
    pub member: HostPort,
    pub hello: RawDocumentBuf,
}

impl Deployment {
    pub fn new(settings: Settings) -> Self {
        Self { settings, has_seen_marker: false.into(), known: PerProcess::new() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        lock(self.known.get(|_| Mutex::default()))
    }

    /// False once another connection has found a newer primary, or seen this one fail.
    pub fn prefers(&self, member: &HostPort) -> bool {
        self.known().members.first() == Some(member)
    }

    /// The next search tries every other member first.
    pub fn move_on_from(&self, member: &HostPort) {
        self.known().members.sort_by_key(|it| it == member);
    }

    /// Connects and logs in.
    pub fn primary(&self, deadline: Instant) -> Result<Primary, Failure> {
        let Settings { auth_source, default_auth_source, login, mechanism, .. } = &self.settings;
        let mut published = self.published(deadline)?;
        let source = auth_source.clone().or(published.auth_source.take());
        let source = source.as_ref().unwrap_or(default_auth_source);
        let mut primary = self.search(&published, source, deadline)?;
        primary.wire.stream.set_deadline(deadline);
        if let Some(login) = login {
            let mechanism = mechanism.unwrap_or_else(|| offered(&primary.hello));
            log_in(&mut primary.wire, login, source, mechanism)?;
        }
        Ok(primary)
    }

    /// The last answer serves for as long as DNS fails.
    fn published(&self, deadline: Instant) -> Result<Published, Failure> {
        let Some(lookup) = &self.settings.srv else {
            return Ok(Published { hosts: self.settings.seeds.clone(), ..Published::default() });
        };
        let (now, last) = (tslock_runtime::now(), self.known().published.clone());
        let published = match last {
            Some((last, at)) if at.until(now) < LOOK_UP_AFTER => return Ok(last),
            Some((last, _)) => lookup.run(now + now.until(deadline) / 4).unwrap_or(last),
            None => lookup.run(deadline)?,
        };
        self.known().published = Some((published.clone(), now));
        Ok(published)
    }

    /// Each member gets a share of the time, so that a silent one leaves some for the next.
    fn search(
        &self,
        seeds: &Published,
        source: &str,
        deadline: Instant,
    ) -> Result<Primary, Failure> {
        let mut members = self.known().members.clone();
        add(&mut members, seeds.hosts.iter().cloned());
        let (mut tried, mut failures) = (0, Vec::new());
        while let Some(member) = members.get(tried).cloned() {
            let (now, shares) = (tslock_runtime::now(), (members.len() - tried).min(3) as u32);
            tried += 1;
            let greeted = self.greet(member.clone(), source, now + now.until(deadline) / shares);
            let failure = match greeted.and_then(|it| self.check(&it.hello, seeds).map(|()| it)) {
                Ok(primary) if primary.hello.get_bool("isWritablePrimary").is_ok_and(|it| it) => {
                    let mut current = vec![member];
                    add(&mut current, self.named(&primary.hello));
                    self.known().members = current;
                    return Ok(primary);
                }
                Ok(other) => {
                    let later = members.split_off(tried);
                    add(&mut members, self.named(&other.hello).into_iter().take(1).chain(later));
                    add(&mut members, self.named(&other.hello));
                    self.no_primary()
                }
                Err(failure) => failure,
            };
            failures.push(failure);
        }
        // A member that is up may be waiting for an election, and is worth another try.
        let is_silent = |it: &Failure| it.kind == FailureKind::TimedOut;
        let best = failures.iter().position(Failure::is_passing);
        let best = best.or_else(|| failures.iter().position(|it| !is_silent(it)));
        Err(failures.swap_remove(best.unwrap_or(0)))
    }

    fn greet(&self, member: HostPort, source: &str, limit: Instant) -> Result<Primary, Failure> {
        let endpoint = Endpoint::tcp(&member, DEFAULT_PORT, self.settings.tls.clone());
        let mut wire = Wire::new(Buffered::new(endpoint.connect(limit)?));
        let mut hello = doc! {"hello": 1};
        if let Some(login) = &self.settings.login {
            hello.insert("saslSupportedMechs", format!("{source}.{}", login.user));
        }
        let hello = wire.run("admin", hello).map_err(|failure| match failure.kind {
            FailureKind::Dropped | FailureKind::Other => {
                Failure { hint: garbled().hint, ..failure }
            }
            _ => failure,
        })?;
        if number(&hello, "maxWireVersion") < Some(OLDEST_WIRE_VERSION) {
            return Err(garbled());
        }
        Ok(Primary { wire, member, hello })
    }

    /// A member that is started alone for maintenance takes writes that the others never see.
    fn check(&self, hello: &RawDocument, seeds: &Published) -> Result<(), Failure> {
        let (name, mut known) = (hello.get_str("setName").ok(), self.known());
        let asked_for = self.settings.replica_set.as_ref().or(seeds.replica_set.as_ref());
        match asked_for.or(known.replica_set.as_ref()) {
            Some(wanted) if name != Some(wanted) => {
                Err(Failure::new(format!("is not in the replica set {}", quoted(wanted))))
            }
            None if name.is_none() && !is_mongos(hello) && seeds.hosts.len() > 1 => {
                let failure = Failure::new("is several servers, of which one is in no replica set");
                Err(failure.hint("name the members of one replica set, or just one server"))
            }
            _ => {
                known.replica_set = name.map(String::from);
                Ok(())
            }
        }
    }

    /// The members that a server knows of, with its primary first.
    fn named(&self, hello: &RawDocument) -> Vec<HostPort> {
        let hosts = elements(hello, "hosts").into_iter().filter_map(|it| it.as_str());
        let names = hello.get_str("primary").into_iter().chain(hosts);
        let parse = |name: &str| {
            let (host, port) = name.rsplit_once(':')?;
            let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
            Some(HostPort { host, port: Some(port.parse().ok()?) })
        };
        names.filter(|_| !self.settings.is_direct).filter_map(parse).collect()
    }

    fn no_primary(&self) -> Failure {
        let (problem, hint) = match self.settings.is_direct {
            true => ("is not the primary", "leave out directConnection, so that it is looked for"),
            false => ("has no primary that can be reached", NO_MAJORITY),
        };
        Failure::new(problem).kind(FailureKind::Busy).hint(hint)
    }
}

pub fn is_mongos(hello: &RawDocument) -> bool {
    hello.get_str("msg").is_ok_and(|it| it == "isdbgrid")
}

fn add(members: &mut Vec<HostPort>, more: impl IntoIterator<Item = HostPort>) {
    for member in more {
        if members.len() < MOST_MEMBERS && !members.contains(&member) {
            members.push(member);
        }
    }
}
