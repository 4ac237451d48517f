//! A replica set of three.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, sleep};
use std::time::Instant;

use serde_json::json;
use tslock::{Client, ErrorKind, Options, Reason};

use crate::database::{connect, doctor, fails_with, hour, locks};
use crate::support::{Server, ms, secs};

fn primary(server: &Server) -> usize {
    server.tell("mongodb.primary").as_u64().unwrap() as usize
}

fn signal(server: &Server, member: usize, signal: &str) {
    server.send(json!(["mongodb.signal", member, signal]));
}

/// The URL, with just this member in it.
fn url_of(server: &Server, member: usize) -> String {
    let (start, rest) = server.url.split_once('@').unwrap();
    format!("{start}@127.0.0.1:{}/{}", server.ports[member], rest.split_once('/').unwrap().1)
}

fn hasty(url: &str) -> Client {
    Client::builder().url(url).timeout(secs(2)).connect().unwrap()
}

/// An election on a busy machine can outlast the usual patience.
fn in_the_end(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < secs(180), "gave up waiting until {what}");
        sleep(ms(20));
    }
}

/// Steps the primary down, kills it and freezes it in turn, while three clients race for each of a
/// stream of `once` keys, and another lock stays held.
pub fn fail_over(server: &Server, count: usize) {
    let (runs, done) = (Mutex::new(BTreeMap::<usize, u32>::new()), AtomicUsize::new(0));
    let (is_over, holders, overlaps) =
        (AtomicBool::new(false), AtomicUsize::new(0), AtomicUsize::new(0));
    let race = |client: Client| {
        while !is_over.load(SeqCst) {
            let key = done.load(SeqCst);
            let task = |_: &tslock::Lock| {
                overlaps.fetch_add(holders.fetch_add(1, SeqCst), SeqCst);
                *runs.lock().unwrap().entry(key).or_default() += 1;
                sleep(ms(5));
                holders.fetch_sub(1, SeqCst);
                Ok::<_, ()>(())
            };
            let options = Options::new().once(key.to_string()).lease(secs(60)).wait(secs(0));
            match client.run("bill", &options, task) {
                Ok(outcome) if outcome.reason == Some(Reason::Done) => {
                    done.fetch_max(key + 1, SeqCst);
                }
                _ => sleep(ms(10)),
            }
        }
    };
    let keeper = connect(&server.url);
    let kept = keeper.acquire("kept", &hour()).unwrap();
    let progress = || {
        let before = done.load(SeqCst);
        in_the_end("more keys are done", || done.load(SeqCst) > before + 5);
    };
    let disturb = || {
        for round in 0..count {
            progress();
            let old = primary(server);
            match round % 3 {
                0 => drop(server.tell("mongodb.step_down")),
                1 => signal(server, old, "SIGKILL"),
                _ => signal(server, old, "SIGSTOP"),
            }
            progress();
            match round % 3 {
                1 => drop(server.send(json!(["mongodb.start", old]))),
                _ => signal(server, old, "SIGCONT"),
            }
            server.tell("mongodb.wait_for_all");
            let rival = connect(&server.url);
            let is_refused =
                || rival.try_lock("kept", &hour()).map(|it| assert!(it.is_none())).is_ok();
            in_the_end("a rival is refused", is_refused);
        }
    };
    thread::scope(|scope| {
        for member in 0..3 {
            // Each finds the other members from the one that it is given.
            let client = Client::builder().url(url_of(server, member)).timeout(secs(10));
            scope.spawn(|| race(client.connect().unwrap()));
        }
        let disturbed = scope.spawn(disturb).join();
        is_over.store(true, SeqCst);
        disturbed.unwrap();
    });
    in_the_end("the lock that was held throughout is extended", || kept.extend(secs(60)).is_ok());
    let (runs, done) = (runs.into_inner().unwrap(), done.into_inner());
    println!("{count} failovers, {done} keys");
    assert_eq!(overlaps.into_inner(), 0);
    assert_eq!(Vec::from_iter((0..done).filter(|key| runs.get(key) != Some(&1))), [0; 0]);
}

#[test]
#[ignore = "make test-mongodb"]
fn only_a_primary_with_a_majority_answers_and_an_election_is_followed() {
    let server = Server::start_with("mongodb", &["three"]);
    server.tell("mongodb.wait_for_all");
    let secondary = url_of(&server, (primary(&server) + 1) % 3);
    locks(&connect(&secondary));
    assert_eq!(doctor(&secondary), (true, vec!["unencrypted"]));
    let direct = hasty(&format!("{secondary}?directConnection=true&readPreference=secondary"));
    fails_with(&direct, "is not the primary");

    fail_over(&server, 1);

    let (first, client) = (primary(&server), hasty(&format!("{}?w=1", server.url)));
    let reader = hasty(&server.url);
    in_the_end("both connect", || client.status("job").is_ok() && reader.status("job").is_ok());
    (1..3).for_each(|next| signal(&server, (first + next) % 3, "SIGSTOP"));
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(reader.status("job").unwrap_err().kind(), ErrorKind::Store));
        assert_eq!(client.try_lock("job", &hour()).unwrap_err().kind(), ErrorKind::Store);
    });
}
