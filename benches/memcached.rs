//! Lock plus unlock on memcached, beside a bare socket doing add and delete.

mod rounds;
#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{Read, Write};
use std::net::TcpStream;

use futures_lite::future::block_on;
use futures_util::{StreamExt, stream};
use rounds::compare;
use support::{Server, at_most, leased, secs};
use tslock::{AsyncClient, AsyncLock, Client};

const KEY: &[u8] = b"shedlock:default:job";
const VALUE: &[u8] = b"ADDED:2024-01-02T03:04:05.678Z@web-1";

fn main() {
    // With one thread, neither side's connection lands on a better-placed one.
    let server = Server::start_with("memcached", &["-t", "1"]);
    let client = Client::builder().url(&server.url).timeout(secs(60)).connect().unwrap();
    let options = at_most(secs(60));

    let mut socket = TcpStream::connect(("127.0.0.1", server.ports[0])).unwrap();
    socket.set_nodelay(true).unwrap();
    let (add, delete) = (packet(0x02, &60_u64.to_be_bytes(), VALUE), packet(0x04, &[], &[]));
    compare(
        "Rust, memcached",
        "a bare socket",
        1,
        || assert!(client.acquire("job", &options).unwrap().unlock().unwrap()),
        || [&add, &delete].into_iter().for_each(|request| exchange(&mut socket, request)),
    );

    // Both sides do as many pairs, so a ratio of one means that time grows in proportion.
    let client = client.to_async();
    compare(
        "Rust, memcached, 100,000 leases held at once",
        "10,000 held at once",
        100_000,
        || hold_and_release(&client, 100_000),
        || (0..10).for_each(|_| hold_and_release(&client, 10_000)),
    );
}

fn packet(opcode: u8, extras: &[u8], value: &[u8]) -> Vec<u8> {
    let start = [0x80, opcode, 0, KEY.len() as u8, extras.len() as u8, 0, 0, 0];
    let length = (extras.len() + KEY.len() + value.len()) as u32;
    [&start, &length.to_be_bytes()[..], &[0; 12], extras, KEY, value].concat()
}

fn exchange(socket: &mut TcpStream, request: &[u8]) {
    let mut reply = [0; 24];
    socket.write_all(request).unwrap();
    socket.read_exact(&mut reply).unwrap();
    assert_eq!(reply[6..8], [0, 0], "the server refused");
}

fn hold_and_release(client: &AsyncClient, count: usize) {
    let options = leased(secs(60));
    let take = async |number| client.acquire(&format!("job-{number}"), &options).await.unwrap();
    let unlock = async |lock: AsyncLock| assert!(lock.unlock().await.unwrap());
    let locks: Vec<_> = block_on(stream::iter(0..count).map(take).buffered(256).collect());
    block_on(stream::iter(locks).for_each_concurrent(256, unlock));
}
