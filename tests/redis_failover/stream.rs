//! Three clients work through the same `once` keys, with the plain URL, while the primary changes.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;
use tslock::{Client, Event, Options, Reason};

use crate::support::{Server, eventually, ms, secs};
use crate::{KEY, nodes, primary};

#[derive(Default)]
struct Stream {
    /// The key of each run, in order.
    runs: Mutex<Vec<usize>>,
    holders: AtomicU32,
    overlaps: AtomicU32,
    is_over: AtomicBool,
    /// The clients' events, to explain a long pause.
    events: Arc<Mutex<Vec<(Instant, String)>>>,
}

impl Stream {
    fn count(&self) -> usize {
        self.runs.lock().unwrap().len()
    }

    /// False if the key may not be done yet.
    fn run(&self, client: &Client, key: usize) -> bool {
        let options = Options::new().once(key.to_string()).wait(secs(1)).retry_interval(ms(20));
        let outcome = client.run("job", &options, |_| {
            self.overlaps.fetch_add(self.holders.fetch_add(1, SeqCst), SeqCst);
            self.runs.lock().unwrap().push(key);
            thread::sleep(ms(5));
            self.holders.fetch_sub(1, SeqCst);
            Ok::<_, tslock::Error>(())
        });
        outcome.is_ok_and(|it| it.reason.is_none_or(|reason| reason == Reason::Done))
    }

    /// Each client has every key to do, as the replicas of a job have.
    fn work(&self, url: &str) {
        let (events, mut key) = (self.events.clone(), 0);
        let note =
            move |it: &Event| events.lock().unwrap().push((Instant::now(), format!("{it:?}")));
        let client = Client::builder().url(url).on_event(note).connect().unwrap();
        while !self.is_over.load(SeqCst) {
            if self.run(&client, key) { key += 1 } else { thread::sleep(ms(50)) }
        }
    }

    /// Gives how long it took for new keys to be run.
    fn await_progress(&self) -> Duration {
        let (started, before) = (Instant::now(), self.count());
        while self.count() < before + 2 {
            assert!(started.elapsed() < secs(60), "no lock is granted");
            thread::sleep(ms(10));
        }
        let events = std::mem::take(&mut *self.events.lock().unwrap());
        if started.elapsed() > secs(5) {
            let lately = events.iter().filter(|(at, _)| *at > started);
            lately.for_each(|(at, event)| println!("  after {:.1?}: {event}", *at - started));
        }
        started.elapsed()
    }
}

/// `make soak-redis` asks for more failovers than one of each kind.
fn failovers_repeat_no_key_and_give_no_second_holder(kind: &str) {
    let rounds = std::env::var("TSLOCK_FAILOVERS").map_or(1, |count| count.parse().unwrap());
    let (server, stream) = (Server::start_with(kind, &["failover"]), Stream::default());
    let fail_over = |fault: &str| {
        nodes(&server, "settle", json!([]));
        stream.await_progress();
        let (old, started) = (primary(&server), Instant::now());
        if fault == "hand_over" {
            nodes(&server, fault, json!([KEY]));
        } else {
            nodes(&server, fault, json!([old]));
            nodes(&server, "await_successor", json!([KEY, old]));
        }
        let (took, idle) = (started.elapsed(), stream.await_progress());
        println!("{kind}: {fault}: taken over in {took:.1?}, and granting {idle:.1?} later");
        if fault != "hand_over" {
            nodes(&server, "revive", json!([old]));
        }
    };
    thread::scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(|| stream.work(&server.url))));
        let faults = scope.spawn(|| {
            (0..rounds)
                .flat_map(|round| ["hand_over", ["kill", "freeze"][round % 2]])
                .for_each(fail_over);
        });
        let outcome = faults.join();
        stream.is_over.store(true, SeqCst);
        outcome.unwrap();
    });

    // A latecomer finds every key done.
    let client = Client::connect(&server.url).unwrap();
    let last = stream.runs.lock().unwrap().iter().copied().max().unwrap();
    (0..=last).for_each(|key| eventually("the key is done", || stream.run(&client, key)));
    let mut runs = stream.runs.into_inner().unwrap();
    runs.sort_unstable();
    let repeated: Vec<_> = runs.windows(2).filter(|it| it[0] == it[1]).map(|it| it[0]).collect();
    println!("{kind}: {} keys", last + 1);
    assert_eq!((repeated, stream.overlaps.into_inner(), runs.len()), (vec![], 0, last + 1));
}

crate::on_both!(failovers_repeat_no_key_and_give_no_second_holder);
