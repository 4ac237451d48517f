//! One connection to Redis.

use std::io::{self, Read, Write};

use redis::{Cmd, Parser, Value, cmd};

use super::refusal;
use crate::rules::Instant;
use crate::store::api::{Failure, FailureKind};
use crate::store::net::Stream;
use crate::store::url::Login;

/// No lock's value is near this long, nor is the answer to `INFO`.
const LARGEST_REPLY: u64 = 64 * 1024;
const WRONG_PORT: &str = "check that Redis is on this port; if it serves TLS, use rediss://";

pub struct Wire {
    stream: Stream,
    parser: Parser,
    outgoing: Vec<u8>,
    has_answered: bool,
}

impl Wire {
    /// Waits for the login and the choice of database, so that no lock lands in the wrong one.
    pub fn open(stream: Stream, login: Option<&Login>, database: u32) -> Result<Self, Failure> {
        let mut wire =
            Self { stream, parser: Parser::new(), outgoing: Vec::new(), has_answered: false };
        if let Some(Login { user, password }) = login {
            let user = Some(user).filter(|user| !user.is_empty());
            if let Value::ServerError(error) = wire.ask(cmd("AUTH").arg(user).arg(password))? {
                return Err(refusal::of_login(&error));
            }
        }
        if database != 0
            && let Value::ServerError(error) = wire.ask(cmd("SELECT").arg(database))?
        {
            return Err(refusal::of(&format!("database {database}"), &error));
        }
        Ok(wire)
    }

    pub fn set_deadline(&mut self, deadline: Instant) {
        self.stream.set_deadline(deadline);
    }

    pub fn ask(&mut self, command: &Cmd) -> Result<Value, Failure> {
        self.queue(command);
        self.send()?;
        self.read()
    }

    pub fn queue(&mut self, command: &Cmd) {
        command.write_packed_command(&mut self.outgoing);
    }

    /// Sends what is queued in one piece.
    pub fn send(&mut self) -> Result<(), Failure> {
        self.stream.write_all(&self.outgoing)?;
        self.outgoing.clear();
        Ok(self.stream.flush()?)
    }

    /// The next reply, which may be the server's refusal. The parser bounds its depth.
    pub fn read(&mut self) -> Result<Value, Failure> {
        let mut bounded = (&mut self.stream).take(LARGEST_REPLY);
        let failure = match self.parser.parse_value(&mut bounded) {
            Ok(value) => {
                self.has_answered = true;
                return Ok(value);
            }
            Err(_) if bounded.limit() == 0 => {
                Failure::new("sent a reply too large to be a lock").kind(FailureKind::Damaged)
            }
            Err(error) if error.is_timeout() => return Err(Failure::timed_out().in_doubt()),
            Err(error) if error.is_io_error() => io::Error::other(error).into(),
            Err(_) => Failure::new("sent a reply that is not in Redis's protocol"),
        };
        Err(if self.has_answered { failure } else { failure.hint(WRONG_PORT) }.in_doubt())
    }
}
