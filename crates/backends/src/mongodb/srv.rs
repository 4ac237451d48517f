//! The DNS records behind a `mongodb+srv://` name. The system's resolver gives only addresses.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use hickory_proto::op::{Message, MessageType, OpCode, Query, ResponseCode};
use hickory_proto::rr::{Name, RData, RecordType};
use tslock_rules::{Instant, Result};
use tslock_runtime::os::places;
use tslock_store::api::{Failure, FailureKind, printable};
use tslock_store::net::{Endpoint, first_that_answers};
use tslock_store::url::{HostPort, invalid};
use url::form_urlencoded;

pub struct Lookup {
    name: Name,
    service: Name,
    /// In place of the system's.
    nameserver: Option<SocketAddr>,
}

#[derive(Clone, Default)]
pub struct Published {
    pub hosts: Vec<HostPort>,
    pub auth_source: Option<String>,
    pub replica_set: Option<String>,
}

impl Lookup {
    pub fn new(host: &str, service: &str, nameserver: Option<SocketAddr>) -> Result<Self> {
        let host = host.trim_end_matches('.');
        let parse = |text| Name::from_ascii(text).map_err(|_| invalid("its host is no DNS name"));
        let service = parse(format!("_{service}._tcp.{host}."))?;
        Ok(Self { name: parse(format!("{host}."))?, service, nameserver })
    }

    pub fn run(&self, deadline: Instant) -> Result<Published, Failure> {
        let servers = self.nameserver.map_or_else(system_nameservers, |it| Ok(vec![it]))?;
        let records = |name: &Name, kind| {
            // A lost datagram is sent again.
            let tries = [&servers[..], &servers].concat();
            let ask = |server: &SocketAddr, limit| ask(*server, name, kind, limit);
            first_that_answers(&tries, deadline, ask)
        };
        let mut published = Published::default();
        for record in records(&self.service, RecordType::SRV)? {
            if let RData::SRV(srv) = record {
                published.hosts.push(self.host(&srv.target, srv.port)?);
            }
        }
        if published.hosts.is_empty() {
            let failure = Failure::new(format!("has no SRV record {}", self.service));
            return Err(failure.hint("check the name, or write mongodb:// for a plain host"));
        }
        for record in records(&self.name, RecordType::TXT)? {
            let RData::TXT(txt) = record else { continue };
            for (name, value) in form_urlencoded::parse(&txt.txt_data.concat()) {
                match &*name.to_ascii_lowercase() {
                    "authsource" => published.auth_source = Some(value.into()),
                    "replicaset" => published.replica_set = Some(value.into()),
                    _ => {}
                }
            }
        }
        Ok(published)
    }

    /// Anyone can forge a DNS answer, and TLS then checks only the name that the answer gave.
    fn host(&self, target: &Name, port: u16) -> Result<HostPort, Failure> {
        let domain = if self.name.num_labels() > 2 { &self.name.base_name() } else { &self.name };
        let host = target.to_lowercase().to_ascii().trim_end_matches('.').to_owned();
        if !domain.zone_of(target) || target.num_labels() <= domain.num_labels() {
            let problem = format!("has an SRV record for {}, ", printable(host.as_bytes()));
            let failure = Failure::new(format!("{problem}which is outside {domain}"));
            return Err(failure.kind(FailureKind::Denied));
        }
        Ok(HostPort { host, port: Some(port) })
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
