//! Sets a store up, and checks that each of its servers can hold a lock.

use std::sync::Arc;
use std::time::Duration;

use tslock_rules::error::{Error, Result};
use tslock_rules::options::Options;
use tslock_rules::outcome::Attempt;
use tslock_runtime::block_on;
use tslock_store::api::{Key, Kind, Op, Risk};

use super::state::Engine;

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

impl Engine {
    pub fn init(&self) -> Result<Vec<String>> {
        let key = self.probe_key(Kind::Lock, 0)?;
        self.settings.store.init(self.deadline()).map_err(|failure| self.explain(&key, failure))
    }

    pub fn doctor(self: &Arc<Self>) -> Vec<Checkup> {
        let store = &self.settings.store;
        let check = |(server, label)| {
            let probe = block_on(self.probe(server));
            let works = probe.as_ref().map(drop).map_err(Error::clone);
            Checkup {
                server: label,
                history: works.and_then(|()| block_on(self.probe_side_records(server))),
                details: if probe.is_ok() {
                    store.details(server, self.deadline())
                } else {
                    Vec::new()
                },
                risks: store.risks(server, self.deadline()),
                probe,
            }
        };
        store.servers().into_iter().enumerate().map(check).collect()
    }

    /// The same names every time, since a store may keep a row for each.
    fn probe_key(&self, kind: Kind, server: usize) -> Result<Arc<Key>> {
        let mut keys = (0..100_000)
            .filter_map(|number| self.key(kind, &format!("tslock-doctor-{number}")).ok());
        let label = self.dispatcher.label(server);
        keys.find(|key| key.server == server)
            .ok_or_else(|| Error::store(format!("{label} is given no locks")))
    }

    /// Does all that history needs: writes a side record, reads it, lists and removes it.
    async fn probe_side_records(&self, server: usize) -> Result<()> {
        let key = self.probe_key(Kind::Waiter, server)?;
        let write = Op::Replace {
            expected: None,
            value: Some("{}".into()),
            ttl: Some(self.settings.timeout * 3),
        };
        let namespace = key.kind.namespace(&self.settings.env).into_owned();
        let list = Op::List { namespace, prefix: key.name.clone(), cursor: None };
        let list = self.settings.store.capabilities().lists.then_some(list);
        for op in [write, Op::Read, Op::Clear].into_iter().chain(list) {
            self.ask(&key, op).await.map_err(|failure| self.explain(&key, failure))?;
        }
        Ok(())
    }

    /// Takes a real lock, is refused a second, extends it, and gives it back.
    async fn probe(self: &Arc<Self>, server: usize) -> Result<Duration> {
        let broken = |what| Error::store(format!("{} {what}", self.dispatcher.label(server)));
        let name = &self.probe_key(Kind::Lock, server)?.name;
        let limit = self.settings.timeout * 3;
        let options = Options::new().lock_at_most_for(limit);
        let take = async |options| self.acquire_handle(name, &options).await;

        let lock = match take(options.clone().wait(limit * 2)).await? {
            Attempt::Won(lock) => lock,
            Attempt::Skipped(skip) => return Err(skip.to_error(name)),
        };
        let extension = async {
            if let Attempt::Won(second) = take(options).await? {
                second.leave().await;
                return Err(broken("granted one lock twice"));
            }
            let started = self.host.now();
            lock.extend(limit).await?;
            Ok(started.until(self.host.now()))
        }
        .await;
        let kept = lock.unlock().await;
        let took = extension?;
        if kept? { Ok(took) } else { Err(broken("forgot a lock while it was held")) }
    }
}
