//! DNS records of any kind, by a deadline. The system's resolver gives only addresses.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use hickory_proto::op::{Message, MessageType, OpCode, Query, ResponseCode};
pub use hickory_proto::rr::{Name, RData, RecordType};
use tslock_rules::{Instant, Result};
use tslock_runtime::os::places;

use super::endpoint::{Endpoint, first_that_answers};
use crate::api::Failure;
use crate::url::{Address, invalid};

/// The server to ask in place of the system's, if any.
pub struct Resolver(Option<SocketAddr>);

impl Resolver {
    /// Takes the `nameserver` parameter.
    pub fn from_address(address: &mut Address) -> Result<Self> {
        let nameserver = address.take("nameserver").map(|text| {
            let (text, on_port_53) = (text.trim(), |ip| SocketAddr::new(ip, 53));
            let parsed = text.parse().or_else(|_| text.parse().map(on_port_53));
            parsed.map_err(|_| invalid("nameserver must be an IP address, with or without a port"))
        });
        nameserver.transpose().map(Self)
    }

    pub fn records(
        &self,
        name: &Name,
        kind: RecordType,
        deadline: Instant,
    ) -> Result<Vec<RData>, Failure> {
        let servers = self.0.map_or_else(system_nameservers, |it| Ok(vec![it]))?;
        // A lost datagram is sent again.
        first_that_answers(&servers.repeat(2), deadline, |&server, by| ask(server, name, kind, by))
    }
}

fn system_nameservers() -> Result<Vec<SocketAddr>, Failure> {
    let servers = places::nameservers().map_err(|why| {
        Failure::new(format!("can't be looked up: {why}")).hint("give one as ?nameserver=")
    })?;
    Ok(servers.into_iter().map(|ip| (ip, 53).into()).collect())
}

fn ask(
    server: SocketAddr,
    name: &Name,
    kind: RecordType,
    deadline: Instant,
) -> Result<Vec<RData>, Failure> {
    let failed = |why: &dyn std::fmt::Display| {
        Failure::new(format!("can't be looked up at the DNS server {server}: {why}"))
    };
    let mut id = [0; 2];
    aws_lc_rs::rand::fill(&mut id).map_err(|error| failed(&error))?;
    let mut query = Message::new(u16::from_be_bytes(id), MessageType::Query, OpCode::Query);
    query.metadata.recursion_desired = true;
    query.add_query(Query::query(name.clone(), kind));
    let question = query.to_vec().map_err(|error| failed(&error))?;
    let parse = |bytes: Vec<u8>| {
        let answer = Message::from_vec(&bytes).ok().filter(|_| bytes.starts_with(&id));
        answer.ok_or_else(|| failed(&"its answer makes no sense"))
    };
    let datagram = over_udp(server, &question, deadline).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => {
            Failure::timed_out().hint("looking up its name took all of that time")
        }
        _ => failed(&error),
    })?;
    // A truncated answer may end in the middle of a record, so its flag is read first.
    let is_truncated = datagram.get(2).is_some_and(|flags| flags & 2 != 0);
    let answer =
        parse(if is_truncated { over_tcp(server, &question, deadline)? } else { datagram })?;
    match answer.metadata.response_code {
        ResponseCode::NoError | ResponseCode::NXDomain => {
            Ok(answer.answers.into_iter().map(|record| record.data).collect())
        }
        code => Err(failed(&code)),
    }
}

fn over_udp(server: SocketAddr, question: &[u8], deadline: Instant) -> io::Result<Vec<u8>> {
    let any: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let (socket, mut answer) = (UdpSocket::bind((any, 0))?, vec![0; 4096]);
    socket.connect(server)?;
    socket.send(question)?;
    loop {
        let time_left = tslock_runtime::now().until(deadline).max(Duration::from_millis(1));
        socket.set_read_timeout(Some(time_left))?;
        match socket.recv(&mut answer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            length => return Ok(answer[..length?].to_vec()),
        }
    }
}

fn over_tcp(server: SocketAddr, question: &[u8], deadline: Instant) -> Result<Vec<u8>, Failure> {
    let endpoint = Endpoint::Tcp { host: server.ip().to_string(), port: server.port(), tls: None };
    let (mut stream, mut length) = (endpoint.connect(deadline)?, [0; 2]);
    stream.write_all(&[&(question.len() as u16).to_be_bytes(), question].concat())?;
    stream.read_exact(&mut length)?;
    let mut answer = vec![0; u16::from_be_bytes(length).into()];
    stream.read_exact(&mut answer)?;
    Ok(answer)
}
