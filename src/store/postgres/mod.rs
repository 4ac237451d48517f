//! PostgreSQL, in ShedLock's table.

mod binding;
mod link;
mod login;
mod refusal;
mod risks;
mod session;
mod settings;
mod statements;
mod table;

use std::slice;
use std::sync::Arc;

use super::address::Address;
use super::net::{Pool, pipeline};
use super::record::shorten;
use super::{Answer, Failure, Key, Request, Risk, Store};
use crate::Result;
use crate::rules::Instant;
use session::Session;
use settings::Settings;

const LONGEST_NAME: usize = 64;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    Ok(Arc::new(Postgres { settings: Settings::from_address(address)?, pool: Pool::new() }))
}

struct Postgres {
    settings: Settings,
    pool: Pool<Session>,
}

impl Postgres {
    fn with_session<T>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&mut Session) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let connect = || Session::open(&self.settings, deadline);
        self.pool.with(deadline, connect, |session, deadline| {
            session.link.set_deadline(deadline);
            work(session)
        })
    }
}

impl Store for Postgres {
    fn servers(&self) -> Vec<String> {
        vec![format!("PostgreSQL at {}", self.settings.endpoint)]
    }

    fn key(&self, env: &str, name: &str) -> Result<Key> {
        // ShedLock's rows have no env.
        let text = if env == "default" { name.to_owned() } else { [env, ":", name].concat() };
        Ok(Key::new(name, shorten(text, LONGEST_NAME, |_| 1)))
    }

    fn call(&self, request: &Request, deadline: Instant) -> Answer {
        self.call_all(slice::from_ref(request), deadline).remove(0)
    }

    fn call_all(&self, requests: &[Request], deadline: Instant) -> Vec<Answer> {
        pipeline(requests, |answers| {
            self.with_session(deadline, |session| session.run(requests, answers))
        })
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Vec<Risk> {
        let find = |session: &mut Session| risks::find(session, &self.settings.table);
        self.with_session(deadline, find).unwrap_or_default()
    }

    fn silence_hint(&self, _server: usize) -> Option<&'static str> {
        Some(refusal::BLOCKED)
    }

    fn disconnect(&self) {
        self.pool.disconnect();
    }
}
