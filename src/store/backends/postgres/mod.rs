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

use std::sync::Arc;

use crate::Result;
use crate::rules::Instant;
use crate::store::api::shorten;
use crate::store::api::{Capabilities, Connection, Kind, one_at_a_time};
use crate::store::api::{Failure, Key, Risk, Store};
use crate::store::url::Address;
use session::Session;
use settings::Settings;

const LONGEST_NAME: usize = 64;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    Ok(Arc::new(Postgres { settings: Settings::from_address(address)? }))
}

struct Postgres {
    settings: Settings,
}

impl Store for Postgres {
    fn servers(&self) -> Vec<String> {
        vec![format!("PostgreSQL at {}", self.settings.endpoint)]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { has_slow_writes: true, ..Capabilities::default() }
    }

    fn key(&self, kind: Kind, env: &str, name: &str) -> Result<Key> {
        // ShedLock's rows have no env.
        let text = if env == "default" { name.to_owned() } else { [env, ":", name].concat() };
        Ok(Key::new(kind, name, shorten(text, LONGEST_NAME, |_| 1)))
    }

    fn connect(&self, _server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        let mut session = Session::open(&self.settings, deadline)?;
        Ok(one_at_a_time(move |request, deadline| session.run(request, deadline)))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Vec<Risk> {
        let find = |mut session| risks::find(&mut session, &self.settings.table);
        Session::open(&self.settings, deadline).and_then(find).unwrap_or_default()
    }

    fn silence_hint(&self, _server: usize) -> Option<&'static str> {
        Some(refusal::BLOCKED)
    }
}
