//! Sets a store up, and checks that each of its servers can hold a lock.

use std::sync::Arc;
use std::time::Duration;

use tslock_rules::error::{Error, Result};
use tslock_rules::options::Options;
use tslock_rules::outcome::Attempt;
use tslock_runtime::block_on;
use tslock_store::api::{Key, Kind, Op, Risk};

use crate::link::Link;
use crate::lock::{Locker, Purpose, begin};

/// One server's result.
#[derive(Debug)]
pub struct Checkup {
    pub server: String,
    /// How long an extension took, or why the server can't hold a lock.
    pub probe: Result<Duration>,
    /// Whether it keeps side records. If not, the hint says what to grant.
    pub history: Result<()>,
    /// Facts that are no risk, such as the table that is in use.
    pub details: Vec<String>,
    pub risks: Vec<Risk>,
}

pub fn init(link: &Link) -> Result<Vec<String>> {
    let key = probe_key(link, Kind::Lock, 0)?;
    link.store.init(link.deadline()).map_err(|failure| link.explain(&key, failure))
}

pub fn doctor(locker: &Arc<Locker>) -> Vec<Checkup> {
    let (link, store) = (&*locker.link, &locker.link.store);
    let check = |(server, label)| {
        let probe = block_on(probe(locker, server));
        let works = probe.as_ref().map(drop).map_err(Error::clone);
        let history = works.and_then(|()| block_on(probe_side_records(link, server)));
        let details =
            if probe.is_ok() { store.details(server, link.deadline()) } else { Vec::new() };
        let risks = store.risks(server, link.deadline());
        Checkup {
            server: label,
            history,
            details,
            risks: risks.unwrap_or_else(|failure| vec![Risk::unchecked("its settings", &failure)]),
            probe,
        }
    };
    store.servers().into_iter().enumerate().map(check).collect()
}

/// The same names every time, since a store may keep a row for each.
fn probe_key(link: &Link, kind: Kind, server: usize) -> Result<Arc<Key>> {
    let mut keys = (0..100_000)
        .filter_map(|number| link.keys.of(kind, &format!("tslock-doctor-{number}")).ok());
    let label = link.dispatcher.label(server);
    keys.find(|key| key.server == server)
        .ok_or_else(|| Error::store(format!("{label} is given no locks")))
}

/// Does all that history needs: writes a side record, reads it, lists and removes it.
async fn probe_side_records(link: &Link, server: usize) -> Result<()> {
    let key = probe_key(link, Kind::Waiter, server)?;
    let write =
        Op::Replace { expected: None, value: Some("{}".into()), ttl: Some(link.timeout * 3) };
    let namespace = link.keys.namespace(key.kind).into_owned();
    let list = Op::List { namespace, prefix: key.name.clone(), cursor: None };
    let list = link.store.capabilities().lists.then_some(list);
    for op in [write, Op::Read, Op::Clear].into_iter().chain(list) {
        link.ask(&key, op).await.map_err(|failure| link.explain(&key, failure))?;
    }
    Ok(())
}

/// Takes a real lock, is refused a second, extends it, and gives it back.
async fn probe(locker: &Arc<Locker>, server: usize) -> Result<Duration> {
    let link = &*locker.link;
    let broken = |what| Error::store(format!("{} {what}", link.dispatcher.label(server)));
    let name = &probe_key(link, Kind::Lock, server)?.name;
    let limit = link.timeout * 3;
    let options = Options::new().lock_at_most_for(limit);
    let take = async |options| begin(locker, name, &options, Purpose::Handle).await;

    let lock = match take(options.clone().wait(limit * 2)).await? {
        Attempt::Won(grant) => grant.into_handle()?,
        Attempt::Skipped(skip) => return Err(skip.to_error(name)),
    };
    let extension = async {
        if let Attempt::Won(second) = take(options).await? {
            second.into_handle()?.leave().await;
            return Err(broken("granted one lock twice"));
        }
        let started = link.host.now();
        lock.extend(limit).await?;
        Ok(started.until(link.host.now()))
    }
    .await;
    let kept = lock.unlock().await;
    let took = extension?;
    if kept? { Ok(took) } else { Err(broken("forgot a lock while it was held")) }
}
