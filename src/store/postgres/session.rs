//! One connection to PostgreSQL, ready for locks.

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use tokio_postgres::Client;

use super::link::Link;
use super::login::log_in;
use super::settings::Settings;
use super::statements::Statements;
use crate::rules::Instant;
use crate::store::net::{Answers, Connection};
use crate::store::{Failure, Request};

pub struct Session {
    pub link: Link,
    pub client: Client,
    statements: Statements,
    /// A pooler may hand a backend to another client between two replies, when part of the next
    /// statement has reached it already. So only a backend of our own is sent several at once.
    can_pipeline: bool,
}

impl Session {
    pub fn open(settings: &Settings, deadline: Instant) -> Result<Self, Failure> {
        let (mut link, client) = log_in(settings, deadline)?;
        link.set_deadline(deadline);
        let survey = settings.table.prepare(&mut link, &client)?;
        // A pooler announces a made-up process id.
        let can_pipeline = link.announced_pid(&client) == Some(survey.backend_pid);
        Ok(Self {
            link,
            client,
            statements: Statements::new(&settings.table, &survey),
            can_pipeline,
        })
    }

    pub fn run(&mut self, requests: &[Request], answers: &mut Answers) -> Result<(), Failure> {
        let calls = requests.iter().map(|request| self.statements.run(&self.client, request));
        if self.can_pipeline && requests.len() > 1 {
            let mut calls: FuturesOrdered<_> = calls.collect();
            while let Some(answer) = self.link.wait(calls.next())? {
                answers.push(answer);
            }
        } else {
            for call in calls {
                answers.push(self.link.wait(call)?);
            }
        }
        answers.check_connection()
    }
}

impl Connection for Session {
    fn is_quiet(&mut self) -> bool {
        self.link.is_quiet()
    }
}
