//! Sharing connections, and replies that are not Redis's.

use crate::database::{self, connect, fails_with, locks};
use crate::support::Server;
use crate::{Peer, answering};

#[test]
fn a_full_server_is_quoted_and_shared() {
    let server = Server::start("redis");
    let (mut peer, early) = (Peer::of(&server), connect(&server.url));
    locks(&early);
    peer.run("CONFIG SET maxclients 2");
    for url in [server.url.clone(), server.url.replace("//", "//:s3cret@")] {
        fails_with(&connect(&url), "max number of clients reached");
        // Or else its connection could be closed as idle.
        locks(&early);
    }
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..50).for_each(|_| assert_eq!(early.status("job").unwrap(), None)));
        }
    });
}

#[test]
fn a_reply_outside_the_protocol_is_an_error() {
    let (deep, endless) = ("*1\r\n".repeat(10_000), format!("*{}\r\n", i64::MAX));
    for (reply, cause) in [
        ("HTTP/1.1 400 Bad Request\r\n\r\n", "not in Redis's protocol"),
        (":7\r\n", "does not fit the request"),
        (&deep, "not in Redis's protocol"),
        (&(endless + &format!("$60000\r\n{}\r\n", "x".repeat(60_000)).repeat(300)), "too large"),
    ] {
        fails_with(&answering(&[reply]), cause);
    }
}

#[test]
fn a_listing_that_never_ends_is_an_error() {
    let key = format!("tslock:default+runs:{}", "x".repeat(60_000));
    let keys = format!("${}\r\n{key}\r\n", key.len()).repeat(16);
    let client = answering(&[&format!("*2\r\n$1\r\n7\r\n*16\r\n{keys}:1\r\n")]);
    let error = client.check(None, &tslock::CheckOptions::new()).unwrap_err();
    assert!(error.message().contains("lists more names"), "{error}");
}

#[test]
fn a_reply_that_fits_no_request_is_left_behind_with_its_connection() {
    let client = answering(&[":7\r\n:7\r\n", "$-1\r\n:-2\r\n"]);
    assert_eq!(client.status("job").unwrap(), None);
}

#[test]
fn async_calls_share_round_trips_and_each_gets_its_own_answer() {
    let trips = database::take_many_at_once(&Server::start("redis"));
    assert!(trips < 60, "{trips}");
}

#[cfg(unix)]
#[test]
fn a_forked_child_leaves_its_parents_connection_alone() {
    database::a_forked_child_leaves_its_parents_connection_alone(&Server::start("redis-tls"));
}

#[test]
fn calls_work_inside_a_tokio_runtime() {
    database::calls_work_inside_a_tokio_runtime(&Server::start("redis"));
}
