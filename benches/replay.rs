//! Lock plus unlock on MySQL and etcd, beside a bare socket that sends the very same bytes.
//! With the argument `kubernetes`, `mongodb` or `dynamodb`, it measures that store instead.

mod kubernetes;
mod rounds;
#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use support::{Server, at_most, secs};
use tslock::Client;

/// Whether the reply so far is whole, given an earlier reply to the same request.
type IsWhole = fn(&[u8], &[u8]) -> bool;
/// A request and its reply.
type RoundTrip = (Vec<u8>, Vec<u8>);

fn main() {
    let is_asked_for = |store| std::env::args().any(|argument| argument == store);
    if is_asked_for("kubernetes") {
        return kubernetes::measure();
    }
    let same_length: IsWhole = |reply, earlier| reply.len() >= earlier.len();
    if is_asked_for("mongodb") {
        return measure("Rust, MongoDB", "mongodb", "", same_length);
    }
    if is_asked_for("dynamodb") {
        return measure("Rust, DynamoDB's stand-in", "dynamodb", "", same_length);
    }
    measure("Rust, MariaDB", "mysql", "?ssl-mode=DISABLED", same_length);
    // Revisions gain digits, but the braces stay the same.
    let same_braces: IsWhole = |reply, earlier| {
        let braces = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'}').count();
        braces(reply) >= braces(earlier)
    };
    measure("Rust, etcd", "etcd", "", same_braces);
}

fn connect(url: &str) -> Client {
    Client::builder().url(url).timeout(secs(60)).connect().unwrap()
}

fn pair(client: &Client, name: &str) {
    assert!(client.acquire(name, &at_most(secs(60))).unwrap().unlock().unwrap());
}

fn measure(case: &str, kind: &str, parameters: &str, is_whole: IsWhole) {
    let server = Server::start(kind);
    let url = server.url.clone() + parameters;
    let (mut socket, exchanges) = record(&url, server.ports[0]);
    let mut buffer = [0; 8192];
    let bare = || {
        for (request, earlier) in &exchanges[exchanges.len() - 2..] {
            socket.write_all(request).unwrap();
            let mut length = 0;
            while !is_whole(&buffer[..length], earlier) {
                length += socket.read(&mut buffer[length..]).unwrap();
            }
        }
    };
    let client = connect(&url);
    rounds::compare(case, "a bare socket", 1, || pair(&client, "ours"), bare);
}

/// Relays a client's pairs. Gives the connection, still logged in, and what went over it.
fn record(url: &str, port: u16) -> (TcpStream, Vec<RoundTrip>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let relayed =
        url.replace(&format!("127.0.0.1:{port}"), &listener.local_addr().unwrap().to_string());
    let pairs = thread::spawn(move || {
        let client = connect(&relayed);
        (0..2).for_each(|_| pair(&client, "bare"));
    });
    let mut client = listener.accept().unwrap().0;
    let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let mut exchanges = vec![(Vec::new(), Vec::new())];
    while !pairs.is_finished() {
        let request = pass(&mut client, &mut server);
        if !request.is_empty() {
            exchanges.push((request, Vec::new()));
        }
        exchanges.last_mut().unwrap().1.extend(pass(&mut server, &mut client));
    }
    pairs.join().unwrap();
    server.set_read_timeout(None).and(server.set_nodelay(true)).unwrap();
    (server, exchanges)
}

fn pass(from: &mut TcpStream, to: &mut TcpStream) -> Vec<u8> {
    let mut bytes = vec![0; 8192];
    from.set_read_timeout(Some(secs(1) / 100)).unwrap();
    let count = from.read(&mut bytes).unwrap_or(0);
    bytes.truncate(count);
    to.write_all(&bytes).unwrap();
    bytes
}
