//! `mongodb+srv://`, against a DNS server of the test's own.
//!
//! The name `cluster.0.0.1` has `127.0.0.1` in its domain, so the system's resolver is never asked.

use std::io::{Read, Write};
use std::net::{TcpListener, UdpSocket};
use std::thread;

use crate::database::{connect, fails_with, locks};
use crate::database_of;
use crate::support::Server;

const SRV: u8 = 33;

#[derive(Clone, Default)]
struct Zone {
    targets: Vec<(&'static str, u16)>,
    text: String,
    /// Whether its answers come only over TCP.
    is_large: bool,
}

fn labels(name: &str) -> Vec<u8> {
    let label = |it: &str| [&[it.len() as u8], it.as_bytes()].concat();
    name.split('.').flat_map(label).chain([0]).collect()
}

impl Zone {
    fn answer(&self, query: &[u8], is_truncated: bool) -> Vec<u8> {
        let (name, kind) = (&query[12..query.len() - 4], query[query.len() - 3]);
        let srv = |&(host, port): &(&str, u16)| {
            [&[0; 4][..], &port.to_be_bytes(), &labels(host)].concat()
        };
        let records = match kind {
            _ if is_truncated => vec![],
            SRV if name == labels("_mongodb._tcp.cluster.0.0.1") => {
                self.targets.iter().map(srv).collect()
            }
            _ if name == labels("cluster.0.0.1") => {
                vec![[&[self.text.len() as u8], self.text.as_bytes()].concat()]
            }
            _ => vec![],
        };
        let mut answer = query.to_vec();
        (answer[2], answer[7]) = (0x81 | u8::from(is_truncated) << 1, records.len() as u8);
        for data in records {
            answer.extend([0xc0, 12, 0, kind, 0, 1, 0, 0, 0, 60, 0, data.len() as u8]);
            answer.extend(data);
        }
        answer
    }

    /// Gives a URL that leads to it.
    fn serve(self, login: &str, parameters: &str) -> String {
        let bind = |_| {
            let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
            Some((UdpSocket::bind(tcp.local_addr().unwrap()).ok()?, tcp))
        };
        let (udp, tcp) = (0..100).find_map(bind).unwrap();
        let (address, zone) = (udp.local_addr().unwrap(), self.clone());
        thread::spawn(move || {
            let mut query = [0; 512];
            while let Ok((length, client)) = udp.recv_from(&mut query) {
                udp.send_to(&zone.answer(&query[..length], zone.is_large), client).unwrap();
            }
        });
        thread::spawn(move || {
            for mut client in tcp.incoming().flatten() {
                let mut query = [0; 512];
                let length = client.read(&mut query).unwrap();
                let answer = self.answer(&query[2..length], false);
                client
                    .write_all(&[&(answer.len() as u16).to_be_bytes()[..], &answer].concat())
                    .unwrap();
            }
        });
        format!("mongodb+srv://{login}cluster.0.0.1/{parameters}&nameserver={address}")
    }
}

#[test]
fn a_name_with_no_record_or_one_outside_its_domain_is_an_error() {
    fails_with(&connect(&Zone::default().serve("", "?w=majority")), "has no SRV record");
    for is_large in [false, true] {
        let zone = Zone { targets: vec![("127.0.0.2", 1)], is_large, ..Zone::default() };
        fails_with(&connect(&zone.serve("", "?w=majority")), "which is outside 0.0.1");
    }
}

#[test]
#[ignore = "make test-mongodb"]
fn dns_gives_the_members_and_the_logins_database_and_tls_is_on() {
    let server = Server::start("mongodb");
    let (name, login) = (database_of(&server), "app:s3cr%40t%2Fpass@");
    let zone = |set: &str| Zone {
        targets: vec![("127.0.0.1", server.ports[0])],
        text: format!("authSource={name}&replicaSet={set}"),
        is_large: false,
    };
    let plain = format!("{name}?tls=false");
    locks(&connect(&zone("main").serve(login, &plain)));
    fails_with(&connect(&zone("other").serve(login, &plain)), "not in the replica set");
    fails_with(&connect(&zone("main").serve(login, "?w=majority")), "TLS handshake");
    // Only a user who has logged in is told this.
    fails_with(&connect(&zone("main").serve(login, "?tls=false")), "not authorized on test");
}
