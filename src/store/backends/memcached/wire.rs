//! One connection to memcached, in either protocol.

use std::io::{BufReader, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use super::session::{Command, Response, Session, Stats};
use super::{binary, text};
use crate::rules::Instant;
use crate::store::api::Failure;
use crate::store::net::Stream;
use crate::store::url::Login;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Binary,
    Text,
}

impl Protocol {
    pub fn hint_at_the_other(self) -> &'static str {
        match self {
            Self::Binary => binary::WRONG_PROTOCOL,
            Self::Text => text::WRONG_PROTOCOL,
        }
    }
}

pub struct Wire {
    stream: BufReader<Stream>,
    protocol: Protocol,
    outgoing: Vec<u8>,
    id: u64,
    is_winning: bool,
}

impl Wire {
    pub fn open(
        stream: Stream,
        protocol: Protocol,
        login: Option<&Login>,
    ) -> Result<Self, Failure> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let stream = BufReader::new(stream);
        let mut wire = Self { stream, protocol, outgoing: Vec::new(), id, is_winning: false };
        match (login, protocol) {
            (None, _) => {}
            (Some(login), Protocol::Binary) => {
                binary::read_login(wire.send(|out| binary::write_login(out, login))?)?;
            }
            (Some(login), Protocol::Text) => {
                text::read_login(wire.send(|out| text::write_login(out, login))?)?;
            }
        }
        Ok(wire)
    }

    pub fn set_deadline(&mut self, deadline: Instant) {
        self.stream.get_mut().set_deadline(deadline);
    }

    /// `group` is empty for the general figures.
    pub fn stats(&mut self, group: &str) -> Result<Stats, Failure> {
        match self.protocol {
            Protocol::Binary => {
                binary::read_stats(self.send(|out| binary::write_stats(out, group))?)
            }
            Protocol::Text => text::read_stats(self.send(|out| text::write_stats(out, group))?),
        }
    }

    /// Sends what `fill` writes in one piece, and gives the reader for the reply.
    fn send(&mut self, fill: impl FnOnce(&mut Vec<u8>)) -> Result<&mut BufReader<Stream>, Failure> {
        self.outgoing.clear();
        fill(&mut self.outgoing);
        self.stream.get_mut().write_all(&self.outgoing)?;
        self.stream.get_mut().flush()?;
        Ok(&mut self.stream)
    }
}

impl Session for Wire {
    fn connection(&self) -> u64 {
        self.id
    }

    fn is_winning(&self) -> bool {
        self.is_winning
    }

    fn exchange(&mut self, commands: &[Command]) -> Result<Vec<Response>, Failure> {
        let protocol = self.protocol;
        let reader = self.send(|out| {
            commands.iter().for_each(|command| match protocol {
                Protocol::Binary => binary::write(out, command),
                Protocol::Text => text::write(out, command),
            });
        })?;
        let read = |command| match protocol {
            Protocol::Binary => binary::read(reader, command),
            Protocol::Text => text::read(reader, command),
        };
        let responses = commands.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        if let Some(add) = commands.iter().rposition(|it| matches!(it, Command::Add { .. })) {
            self.is_winning = matches!(responses[add], Response::Done { cas: Some(1..) });
        }
        Ok(responses)
    }
}
