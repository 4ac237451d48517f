//! Servers and networks on a bad day.

use std::thread::sleep;
use std::time::Instant;

use futures_lite::future::{block_on, poll_once};
use serde_json::json;
use tslock::{Client, ErrorKind, Options};

use crate::Subject;
use crate::support::{PATIENCE, at_most, eventually, leased, ms, secs};

/// Long enough that only a release frees the lock while a test waits.
fn long() -> Options {
    at_most(secs(3600))
}

/// For a client whose timeout is so short that a busy machine can use it up.
fn insistent() -> Options {
    long().wait(PATIENCE).retry_errors(true)
}

fn is_free(client: &Client) -> bool {
    client.status("job").is_ok_and(|status| status.is_none())
}

fn is_taken(client: &Client) -> bool {
    client.status("job").is_ok_and(|status| status.is_some())
}

pub fn a_dead_or_frozen_server_is_an_error_and_the_task_does_not_run(subject: &Subject) {
    let builder = Client::builder().url(&subject.remote().url).timeout(ms(500));
    let connected = builder.clone().connect().unwrap();
    eventually("the server answers", || is_free(&connected));
    let options = long().wait(secs(60));
    for fault in ["freeze", "kill"] {
        subject.remote().tell(fault);
        for client in [&connected, &builder.clone().connect().unwrap()] {
            let started = Instant::now();
            let blocking = client.execute_with_lock("job", &options, |_| panic!("it ran"));
            let awaited = block_on(client.to_async().try_lock("job", &options));
            let errors =
                [blocking.unwrap_err(), awaited.unwrap_err(), client.status("job").unwrap_err()];
            assert!(started.elapsed() < 3 * ms(500) + secs(3), "{fault}: {:?}", started.elapsed());
            for error in errors {
                assert_eq!(error.kind(), ErrorKind::Store, "{fault}: {error}");
                assert!(!format!("{error} {error:?} {client:?}").contains("s3cr"), "{error}");
            }
        }
    }
}

pub fn a_restart_between_runs_goes_unnoticed(subject: &Subject) {
    let client = subject.client("a");
    for _ in 0..2 {
        assert!(client.acquire("job", &long()).unwrap().unlock().unwrap());
        subject.remote().tell("restart");
    }
    assert!(block_on(client.to_async().try_lock("job", &long())).unwrap().is_some());
}

// Each is the first write to a new server, so memcached gives both the same CAS.
pub fn a_holder_from_before_a_restart_cannot_harm_its_successor(subject: &Subject) {
    let (a, b) = subject.rivals();
    let before = a.acquire("job", &long()).unwrap();
    subject.remote().tell("restart");
    // A proxy or an SDK hides the restart, and then only time shows that a CAS is stale.
    sleep(ms(if subject.hides_restarts() { 110 } else { 0 }));
    let after = b.try_lock("job", &long()).unwrap();
    assert_eq!(after.is_none(), subject.survives_restarts());
    assert_eq!(before.unlock().unwrap(), subject.survives_restarts());
    assert!(after.is_none_or(|after| after.unlock().unwrap()));
}

pub fn a_connection_that_died_while_idle_is_replaced(subject: &Subject) {
    // Couchbase's SDK never answers a request that is sent just as its connection closes.
    let after_drop = if subject.kind.starts_with("couchbase") { 1100 } else { 0 };
    for (fault, idle) in
        [("relay.forget_connections", 1100), ("relay.drop_connections", after_drop)]
    {
        // A fault can leave a sweep behind, which would keep the old client's connection busy.
        let client = subject.relayed(secs(10));
        subject.remote().tell(fault);
        sleep(ms(idle));
        assert!(client.acquire("job", &long()).expect(fault).unlock().expect(fault));
    }
}

pub fn a_lost_reply_is_settled_by_the_token(subject: &Subject) {
    let (client, witness) = (subject.relayed(secs(10)), subject.client("b"));
    for fault in ["relay.lose_next_reply", "relay.lose_next_request"] {
        subject.remote().tell(fault);
        let lock = client.acquire("job", &long()).unwrap();
        subject.remote().tell(fault);
        lock.extend(secs(3600)).unwrap();
        assert!(is_taken(&witness));
        subject.remote().tell(fault);
        assert!(lock.unlock().unwrap(), "{fault}");
        assert!(is_free(&witness));
    }
}

pub fn a_take_that_gave_up_leaves_no_orphan(subject: &Subject) {
    let (client, witness) = (subject.relayed(ms(700)), subject.client("b"));
    subject.remote().tell("relay.mute");
    assert_eq!(client.try_lock("job", &long()).unwrap_err().kind(), ErrorKind::Store);
    drop(client);
    sleep(ms(700));
    subject.remote().tell("relay.heal");
    eventually("the orphan is removed", || is_free(&witness));
}

pub fn a_take_that_lands_late_leaves_no_orphan(subject: &Subject) {
    let (client, witness) = (subject.relayed(ms(700)), subject.client("b"));
    subject.remote().send(json!(["relay.delay_next_request", 1.5]));
    // A store may get a second try in, and win. The first must not land after the unlock.
    drop(client.try_lock("job", &long()));
    sleep(secs(2));
    eventually("the orphan is removed", || is_free(&witness));
}

pub fn an_extension_that_lands_after_the_unlock_does_not_prolong_the_minimum(subject: &Subject) {
    let (client, witness) = (subject.relayed(secs(1)), subject.client("b"));
    let lock = client.acquire("job", &insistent().lock_at_least_for(secs(3))).unwrap();
    subject.remote().send(json!(["relay.delay_next_request", 2]));
    drop(lock.extend(secs(3600)));
    drop(lock);
    eventually("the minimum is over", || is_free(&witness));
}

pub fn a_cancelled_take_leaves_no_orphan(subject: &Subject) {
    let (client, witness) = (subject.relayed(secs(10)).to_async(), subject.client("b"));
    let options = long().lock_at_least_for(secs(3600));
    let mut take = Box::pin(client.try_lock("job", &options));
    subject.remote().send(json!(["relay.delay_replies", 0.2]));
    assert!(block_on(poll_once(&mut take)).is_none());
    eventually("the request lands", || is_taken(&witness));
    drop(take);
    subject.remote().tell("relay.heal");
    eventually("the orphan is removed", || is_free(&witness));
}

pub fn a_grant_that_arrives_after_its_deadline_is_an_error(subject: &Subject) {
    let client = subject.relayed(secs(10));
    subject.remote().send(json!(["relay.delay_replies", 0.4]));
    let late =
        client.execute_with_lock("job", &at_most(ms(200)), |_| panic!("it ran")).unwrap_err();
    assert_eq!(late.kind(), ErrorKind::Store);
    assert!(late.message().contains("only after its 200ms had passed"), "{late}");
}

pub fn a_dropped_renewal_is_retried(subject: &Subject) {
    let lock = subject.relayed(secs(10)).acquire("job", &leased(secs(9))).unwrap();
    for fault in ["relay.lose_next_request", "relay.lose_next_reply", "relay.forget_connections"] {
        subject.remote().tell(fault);
        sleep(ms(3400));
    }
    sleep(secs(7));
    assert!(lock.unlock().unwrap());
}

pub fn a_holder_cut_off_past_its_lease_is_told(subject: &Subject) {
    let lock = subject.relayed(secs(10)).acquire("job", &leased(secs(2))).unwrap();
    subject.remote().tell("relay.hold_requests");
    let rival = subject.client("b");
    let taken = rival.acquire("job", &long().wait(secs(30)).retry_interval(ms(25))).unwrap();
    assert!(lock.is_lost() && !lock.is_held());
    assert!(taken.unlock().unwrap());

    subject.remote().tell("relay.heal");
    sleep(ms(300));
    assert!(is_free(&rival), "a renewal that lands late takes nothing");
    assert!(!lock.unlock().unwrap());
}

pub fn a_failed_release_is_retried_in_the_background(subject: &Subject) {
    let (client, witness) = (subject.relayed(secs(1)), subject.client("b"));
    let lock = client.acquire("job", &insistent()).unwrap();
    subject.remote().tell("relay.mute");
    subject.remote().tell("relay.drop_connections");
    subject.remote().tell("relay.lose_next_request");
    assert_eq!(lock.unlock().unwrap_err().kind(), ErrorKind::Store);
    assert!(!lock.is_held());
    subject.remote().tell("relay.heal");
    eventually("the lock is released", || is_free(&witness));
    eventually("the answer is known", || lock.unlock().is_ok());
    assert!(lock.unlock().unwrap());
}

pub fn lock_and_unlock_are_two_round_trips(subject: &Subject) {
    let client = subject.relayed(secs(10));
    let trips = || subject.remote().tell("relay.round_trips").as_u64().unwrap();
    let pair = |_| {
        let before = trips();
        client.acquire("job", &long()).unwrap().unlock().unwrap();
        trips() - before
    };
    // A pause on a busy machine can make a CAS stale, which costs a third.
    assert_eq!((0..5).map(pair).min(), Some(2));
}
