//! One connection to PostgreSQL, ready for locks.

use tokio_postgres::Client;

use super::link::Link;
use super::login::log_in;
use super::settings::Settings;
use super::statements::Statements;
use crate::rules::Instant;
use crate::store::api::{Answer, Failure, Request};

pub struct Session {
    pub link: Link,
    pub client: Client,
    statements: Statements,
}

impl Session {
    pub fn open(settings: &Settings, deadline: Instant) -> Result<Self, Failure> {
        let (mut link, client) = log_in(settings, deadline)?;
        link.set_deadline(deadline);
        let survey = settings.table.prepare(&mut link, &client)?;
        Ok(Self { link, client, statements: Statements::new(&settings.table, &survey) })
    }

    pub fn run(&mut self, request: &Request, deadline: Instant) -> Answer {
        self.link.set_deadline(deadline);
        self.link.wait(self.statements.run(&self.client, request))?
    }
}
