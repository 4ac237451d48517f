//! Wakes waiters by NOTIFY and LISTEN.

use std::io::{BufRead, ErrorKind};
use std::time::Duration;

use postgres_protocol::escape::escape_identifier;
use postgres_protocol::message::backend::Message;
use tslock_rules::Instant;
use tslock_store::api::{Failure, Subscription, digest};

use super::errors::{ServerError, not_understood};
use super::wire::Wire;

/// For the rest of a message that has begun to arrive.
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(2);

struct Listener(Wire);

/// A channel's name is at most 63 bytes.
pub fn channel(namespace: &str, name: &str) -> String {
    format!("tslock:{}", digest(&format!("{namespace}\n{name}")))
}

/// Behind a pooler, LISTEN would stay with a backend that goes on to serve other clients, and they
/// would get our messages.
pub fn listen(mut wire: Wire, channel: &str) -> Result<Box<dyn Subscription>, Failure> {
    let rows = wire.query("SELECT pg_backend_pid()", &[])??;
    if rows.first().and_then(|row| row.number(0)) != Some(wire.announced_pid) {
        return Err(behind_a_pooler());
    }
    wire.script(&format!("LISTEN {}", escape_identifier(channel)))??;
    Ok(Box::new(Listener(wire)))
}

pub fn behind_a_pooler() -> Failure {
    Failure::new("has no notifications behind a connection pooler")
}

impl Subscription for Listener {
    fn next(&mut self, deadline: Instant) -> Result<Option<String>, Failure> {
        loop {
            self.0.stream.set_deadline(deadline);
            match self.0.stream.fill_buf() {
                Err(error) if error.kind() == ErrorKind::TimedOut => return Ok(None),
                arrived => arrived?,
            };
            self.0.stream.set_deadline(tslock_runtime::now() + MESSAGE_TIMEOUT);
            match self.0.read_message()? {
                Message::NotificationResponse(body) => {
                    return Ok(Some(body.message().map_err(not_understood)?.to_owned()));
                }
                Message::ErrorResponse(body) => return Err(ServerError::new(body.fields()).into()),
                _ => {}
            }
        }
    }
}
