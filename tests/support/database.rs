//! What the tests of Redis and of PostgreSQL share.

#![allow(dead_code, reason = "each test program uses its own part")]

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use futures_lite::future::block_on;
use futures_util::future::join_all;
use tslock::{Client, ErrorKind, Options, binding};

use crate::support::{Server, at_most, secs};

pub fn hour() -> Options {
    at_most(secs(3600))
}

/// A client with the holder `me`, and a timeout that a busy machine won't meet.
pub fn connect(url: &str) -> Client {
    Client::builder().url(url).holder("me").timeout(secs(10)).connect().unwrap()
}

#[track_caller]
pub fn locks(client: &Client) {
    assert!(client.acquire("job", &hour()).unwrap().unlock().unwrap());
}

/// Gives the whole message.
#[track_caller]
pub fn fails_with(client: &Client, cause: &str) -> String {
    let error = client.execute_with_lock("job", &hour(), |_| panic!("it ran")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store);
    assert!(error.to_string().contains(cause), "{error}");
    assert!(!format!("{error:?}").contains("s3cr"), "{error}");
    error.to_string()
}

#[track_caller]
pub fn is_refused(url: &str, cause: &str) {
    let error = Client::connect(url).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains(cause), "{url}: {error}");
    assert!(!format!("{error:?}").contains("s3cr"), "{error}");
}

/// Whether the server holds a lock, and the codes of its risks.
pub fn doctor(url: &str) -> (bool, Vec<&'static str>) {
    let core = binding::connect(Client::builder().url(url).timeout(secs(10))).unwrap();
    let checkup = core.doctor().unwrap().remove(0);
    (checkup.probe.is_ok(), checkup.risks.iter().map(|risk| risk.code).collect())
}

/// The port of a server that gives each connection the next of these replies, then the last again.
pub fn canned(replies: Vec<Vec<u8>>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for (count, mut client) in listener.incoming().flatten().enumerate() {
            let reply = replies[count.min(replies.len() - 1)].clone();
            thread::spawn(move || {
                while client.read(&mut [0; 4096]).is_ok_and(|count| count > 0) {
                    let _ = client.write_all(&reply);
                }
            });
        }
    });
    port
}

/// The blocks of a manual page that are in this language.
pub fn examples<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[cfg(unix)]
pub fn a_forked_child_leaves_its_parents_connection_alone(server: &Server) {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    let client = connect(&server.relay_url());
    let parents = client.acquire("parent", &hour()).unwrap();
    // SAFETY: the child uses only the client, which is made to survive a fork, and then exits.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            assert!(client.try_lock("parent", &hour()).unwrap().is_none());
            (0..20).for_each(|_| locks(&client));
            client.close();
        }));
        // SAFETY: it ends the child without running the test program's exit handlers.
        unsafe { libc::_exit(outcome.is_err().into()) };
    }
    for _ in 0..20 {
        parents.extend(secs(3600)).unwrap();
    }
    let mut status = -1;
    // SAFETY: `status` outlives the call.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0, "the child failed");
    assert!(parents.unlock().unwrap());
    assert_eq!(server.tell("relay.connections"), 2, "one each, and the parent's was never ended");
}

pub fn calls_work_inside_a_tokio_runtime(server: &Server) {
    let client = connect(&server.url);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        // More calls than tokio lets a task make before its own primitives force it to yield.
        (0..200).for_each(|_| locks(&client));
        let lock = client.to_async().acquire("job", &hour()).await.unwrap();
        assert!(lock.unlock().await.unwrap());
    });
}

/// Takes 100 locks at once, of which every tenth is held. Gives the round trips that it took.
pub fn take_many_at_once(server: &Server) -> u64 {
    take_many_at_once_with(server, "")
}

/// The same, with this added to the URL.
pub fn take_many_at_once_with(server: &Server, parameters: &str) -> u64 {
    let names: Vec<_> = (0..100).map(|number| format!("job-{number}")).collect();
    let rival = |name: &String| {
        let builder = Client::builder().url(&server.url).timeout(secs(10));
        let client = builder.holder(format!("rival of {name}")).connect().unwrap();
        let lock = client.acquire(name, &hour()).unwrap();
        std::mem::forget(lock);
        client
    };
    let _rivals: Vec<_> = names.iter().step_by(10).map(rival).collect();

    let client = connect(&(server.relay_url() + parameters)).to_async();
    server.send(serde_json::json!(["relay.delay_replies", 0.005]));
    let options = hour();
    let results = block_on(join_all(names.iter().map(|name| client.acquire(name, &options))));
    for (number, result) in results.iter().enumerate() {
        match result {
            Ok(lock) => assert!(number % 10 != 0 && lock.is_held()),
            Err(error) => assert_eq!(error.holder(), Some(&*format!("rival of job-{number}"))),
        }
    }
    server.tell("relay.round_trips").as_u64().unwrap()
}
