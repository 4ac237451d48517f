//! Checks that each server can hold a lock.

use std::sync::Arc;
use std::time::Duration;

use super::acquire::Purpose;
use super::{Attempt, Engine, Io};
use crate::runtime::block_on;
use crate::store::api::Risk;
use crate::{Error, Options, Result};

/// One server's result.
#[derive(Debug)]
pub struct Checkup {
    pub server: String,
    /// How long an extension took, or why the server can't hold a lock.
    pub probe: Result<Duration>,
    pub risks: Vec<Risk>,
}

impl Engine {
    pub(super) fn doctor(self: &Arc<Self>) -> Vec<Checkup> {
        let check = |(server, label)| Checkup {
            server: label,
            probe: block_on(self.probe(server)),
            risks: self.settings.store.risks(server, self.deadline()),
        };
        self.settings.store.servers().into_iter().enumerate().map(check).collect()
    }

    /// Takes a real lock, is refused a second, extends it, and gives it back.
    async fn probe(self: &Arc<Self>, server: usize) -> Result<Duration> {
        let broken = |what| Error::store(format!("{} {what}", self.servers[server].label));
        // The same names every time, since a store may keep a row for each.
        let name = (0..100_000)
            .map(|number| format!("tslock-doctor-{number}"))
            .find(|name| self.key(name).is_ok_and(|key| key.server == server))
            .ok_or_else(|| broken("is given no locks"))?;
        let limit = self.settings.timeout * 3;
        let options = Options::new().lock_at_most_for(limit);
        let take =
            async |options| self.acquire(Io::Blocking, &name, &options, Purpose::Handle).await;

        let lock = match take(options.clone().wait(limit * 2)).await? {
            Attempt::Won(lock) => lock,
            Attempt::HeldBy(holder) => return Err(Error::unavailable(&name, holder)),
        };
        let extension = async {
            if let Attempt::Won(second) = take(options).await? {
                second.leave(Io::Blocking).await;
                return Err(broken("granted one lock twice"));
            }
            let started = self.host.now();
            lock.extend(Io::Blocking, limit).await?;
            Ok(started.until(self.host.now()))
        }
        .await;
        let kept = lock.unlock(Io::Blocking).await;
        let took = extension?;
        if kept? { Ok(took) } else { Err(broken("forgot a lock while it was held")) }
    }
}
