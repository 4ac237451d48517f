//! Lock plus unlock on memcached, beside a bare socket doing add and delete.

#[path = "../tests/support/distance.rs"]
mod distance;
mod rounds;
#[path = "../tests/support/mod.rs"]
mod support;

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use futures_lite::future::block_on;
use futures_util::{StreamExt, stream};
use rounds::compare;
use support::{Server, at_most, leased, ms, secs};
use tslock::{AsyncClient, AsyncLock, Client, Options};

const KEY: &[u8] = b"shedlock:default:job";
const VALUE: &[u8] = b"ADDED:2024-01-02T03:04:05.678Z@web-1";
/// Each lock stays held while this many others are taken.
const HELD_MEANWHILE: usize = 20_000;

fn main() {
    // With one thread, neither side's connection lands on a better-placed one.
    let server = Server::start_with("memcached", &["-t", "1"]);
    short_holds("Rust, memcached", &server.url);
    short_holds("Rust, memcached, 1 ms away", &distance::url_at(&server, ms(1)));
    long_holds(&server.url);
    schedules(&server.url);

    // Both sides do as many pairs, so a ratio of one means that time grows in proportion.
    let client = connect(&server.url).to_async();
    compare(
        "Rust, memcached, 100,000 leases held at once",
        "10,000 held at once",
        100_000,
        || hold_and_release(&client, 100_000),
        || (0..10).for_each(|_| hold_and_release(&client, 10_000)),
    );
}

fn short_holds(case: &str, url: &str) {
    let (client, options, mut socket) = (connect(url), at_most(secs(60)), bare_socket(url));
    let requests = add_and_delete();
    compare(
        case,
        "a bare socket",
        1,
        || assert!(client.acquire("job", &options).unwrap().unlock().unwrap()),
        || requests.iter().for_each(|request| exchange(&mut socket, request)),
    );
}

/// Each call takes a new lock and releases the oldest, so that nobody sleeps through a hold.
fn long_holds(url: &str) {
    let (client, options, mut socket) = (connect(url), at_most(secs(600)), bare_socket(url));
    let mut names = (0..).map(|number| format!("held-{number}"));
    let mut take = || (client.acquire(&names.next().unwrap(), &options).unwrap(), Instant::now());
    let mut held: VecDeque<_> = (0..HELD_MEANWHILE).map(|_| take()).collect();
    let requests = add_and_delete();
    compare(
        "Rust, memcached, held for over 100 ms",
        "a bare socket",
        1,
        || {
            held.push_back(take());
            let (oldest, since) = held.pop_front().unwrap();
            assert!(since.elapsed() > ms(100) && oldest.unlock().unwrap());
        },
        || requests.iter().for_each(|request| exchange(&mut socket, request)),
    );
}

fn schedules(url: &str) {
    let client = connect(url);
    let runs = |name, options: &Options| {
        client.run(name, options, |_| Ok::<_, std::fmt::Error>(())).unwrap().executed
    };
    let (plain, yearly) = (Options::new(), Options::new().schedule("0 9 1 1 *").timezone("UTC"));
    // With `again`, each call is a whole run, of a job whose history is full.
    let again = yearly.clone().again(true);
    for (case, options, is_run) in [("run", &again, true), ("skip", &yearly, false)] {
        compare(
            &format!("Rust, memcached, a scheduled job's {case}"),
            "a task under a plain lock",
            1,
            || assert_eq!(runs("report", options), is_run),
            || assert!(runs("plain", &plain)),
        );
    }
}

fn connect(url: &str) -> Client {
    Client::builder().url(url).timeout(secs(60)).connect().unwrap()
}

fn bare_socket(url: &str) -> TcpStream {
    let socket = TcpStream::connect(url.trim_start_matches("memcached://")).unwrap();
    socket.set_nodelay(true).unwrap();
    socket
}

fn add_and_delete() -> [Vec<u8>; 2] {
    let packet = |opcode: u8, extras: &[u8], value: &[u8]| {
        let start = [0x80, opcode, 0, KEY.len() as u8, extras.len() as u8, 0, 0, 0];
        let length = (extras.len() + KEY.len() + value.len()) as u32;
        [&start, &length.to_be_bytes()[..], &[0; 12], extras, KEY, value].concat()
    };
    [packet(0x02, &60_u64.to_be_bytes(), VALUE), packet(0x04, &[], &[])]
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
