//! The kit itself: its clock, its rivals and its faults.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use futures_lite::future::{block_on, poll_once};
use tslock::testing::Store;
use tslock::{CheckOptions, Client, ErrorKind, EventKind, JobState, Options, Reason, RunResult};

use crate::{MINUTE, SECOND, pair, since};

#[test]
fn a_daily_job_fails_crashes_is_taken_over_and_falls_overdue() {
    let store = Store::new();
    let ((a, b), c) = (pair(&store), store.connect("c").unwrap());
    let daily = Options::new().schedule("0 9 * * *").timezone("UTC").attempts(3);
    let state = || a.check(None, &CheckOptions::new()).unwrap()[0].state;
    store.advance(9 * 60 * MINUTE).unwrap();

    assert_eq!(a.run("report", &daily, |_| Err::<(), _>("no")).unwrap().value, Some(Err("no")));
    assert_eq!(state(), JobState::Failed);
    let start = store.now();
    b.run("report", &daily, |_| store.crash("report")).unwrap().value.unwrap().unwrap();
    let third = c.run("report", &daily, |lock| Ok::<_, ()>(lock.occurrence().map(str::to_owned)));
    assert_eq!(third.unwrap().value, Some(Ok(Some("2026-01-01T09:00:00Z".to_owned()))));
    assert!((40 * SECOND..=45 * SECOND).contains(&since(&store, start)));

    let results: Vec<_> = a.history("report").unwrap().iter().map(|run| run.result).collect();
    assert_eq!(results, [RunResult::Succeeded, RunResult::Crashed, RunResult::Failed]);
    assert_eq!(a.run("report", &daily, |_| Ok::<_, ()>(())).unwrap().reason, Some(Reason::Done));
    assert_eq!(b.try_lock("other", &Options::new()).unwrap_err().kind(), ErrorKind::Closed);
    assert_eq!(state(), JobState::Ok);
    store.advance(25 * 60 * MINUTE).unwrap();
    assert_eq!(state(), JobState::Overdue);
}

#[test]
fn a_crash_is_seen_even_if_the_run_outlasted_keep_for() {
    let store = Store::new();
    let (leader, watcher) = pair(&store);
    let lead = |_: &_| store.advance(60 * MINUTE).and_then(|()| store.crash("leader"));
    leader.run("leader", &Options::new().keep_for(MINUTE), lead).unwrap().value.unwrap().unwrap();
    store.advance(MINUTE).unwrap();
    assert_eq!(watcher.check(None, &CheckOptions::new()).unwrap()[0].state, JobState::Failed);
}

#[test]
fn forgetting_a_job_does_not_make_its_fence_fall() {
    let store = Store::new();
    let client = store.connect("a").unwrap();
    let fence = || client.acquire("job", &Options::new().fence(true)).unwrap().fence();
    let before = fence();
    client.forget("job", None).unwrap();
    assert!(fence() > before, "the clock has stood still");
}

#[test]
fn a_lease_renews_until_an_outage_and_callbacks_have_run_by_then() {
    let (store, heard) = (Store::new(), Arc::new(Mutex::new(Vec::new())));
    let (events, losses) = (heard.clone(), heard.clone());
    let builder = Client::builder().url(store.url()).on_event(move |event| {
        thread::sleep(Duration::from_millis(1));
        events.lock().unwrap().push(Some(event.kind));
    });
    let client = builder.connect().unwrap();
    let lock = client.acquire("job", &Options::new()).unwrap();
    let inside = store.clone();
    lock.on_lost(move || {
        inside.advance(Duration::ZERO).unwrap();
        thread::sleep(Duration::from_millis(200));
        losses.lock().unwrap().push(None);
    });
    let count = |kind| heard.lock().unwrap().iter().filter(|it| **it == kind).count();

    store.advance(65 * SECOND).unwrap();
    assert_eq!((lock.is_held(), count(Some(EventKind::Renewed))), (true, 6));

    let outage = store.outage();
    assert_eq!(client.status("job").unwrap_err().kind(), ErrorKind::Store);
    store.advance(20 * SECOND).unwrap();
    assert!(lock.is_held());
    store.advance(10 * SECOND).unwrap();
    assert_eq!((count(Some(EventKind::Lost)), count(None)), (1, 1));
    drop(outage);
    store.advance(10 * SECOND).unwrap();
    assert!(client.status("job").unwrap().is_none());
}

#[test]
fn a_lost_lock_is_free_and_its_run_says_so() {
    let store = Store::new();
    let (a, b) = pair(&store);
    let outcome = a.run("job", &Options::new().keep_for(60 * MINUTE), |lock| {
        store.lose("job").unwrap();
        assert!(lock.is_lost());
        b.acquire("job", &Options::new()).map(drop)
    });
    assert!(outcome.unwrap().lock_lost);
    assert_eq!(a.history("job").unwrap()[0].result, RunResult::Lost);
    assert_eq!(store.lose("job").unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_wait_for_a_rival_takes_exactly_its_time_on_the_clock() {
    let store = Store::new();
    let client = Client::connect(&format!("{}?env=prod", store.url())).unwrap();
    store.hold("job").unwrap();
    for fair in [false, true] {
        let start = store.now();
        let error = client.acquire("job", &Options::new().wait(5 * MINUTE).fair(fair)).unwrap_err();
        assert_eq!((error.holder(), since(&store, start)), (Some("rival"), 5 * MINUTE));
    }
    store.release("job").unwrap();
    assert!(client.try_lock("job", &Options::new()).unwrap().is_some());
    assert_eq!(store.release("job").unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_waiter_keeps_up_with_advance_while_nobody_polls_it() {
    let store = Store::builder().auto_advance(false).build().unwrap();
    let (a, b) = pair(&store);
    let (b, start) = (b.to_async(), store.now());
    let _limited = a.acquire("job", &Options::new().lock_at_most_for(2 * MINUTE)).unwrap();
    let (short, long) = (Options::new().wait(MINUTE), Options::new().wait(10 * MINUTE));
    let mut calls = [&short, &long].map(|options| Box::pin(b.acquire("job", options)));
    for _ in 0..10 {
        assert!(calls.iter_mut().all(|call| block_on(poll_once(call)).is_none()));
        thread::sleep(Duration::from_millis(15));
    }
    assert_eq!(store.now(), start);

    store.advance(20 * MINUTE).unwrap();
    let [short, long] = calls.map(block_on);
    assert_eq!(short.unwrap_err().kind(), ErrorKind::Unavailable);
    assert!(long.as_ref().unwrap().is_held());
    let acquired_at = a.status("job").unwrap().unwrap().acquired_at.unwrap();
    assert!((start + 2 * MINUTE..start + 121 * SECOND).contains(&acquired_at));
}

#[test]
fn a_task_that_ends_in_an_outage_records_its_result_afterwards() {
    let store = Store::new();
    let client = store.connect("a").unwrap();
    let outcome = client.run("job", &Options::new().once("v1"), |_| Ok::<_, ()>(store.outage()));
    drop(outcome);
    store.advance(2 * SECOND).unwrap();
    assert_eq!(client.history("job").unwrap()[0].result, RunResult::Succeeded);
}

#[test]
fn async_calls_and_dropped_guards_need_no_time() {
    let store = Store::new();
    let (a, b) = pair(&store);
    let (a, start) = (a.to_async(), store.now());
    let lock = block_on(a.acquire("job", &Options::new())).unwrap();
    block_on(lock.extend(MINUTE)).unwrap();
    drop(lock);
    let _kept = b.acquire("job", &Options::new()).unwrap();
    block_on(a.close());
    assert_eq!(store.now(), start);
    b.drain(MINUTE);
    assert_eq!(since(&store, start), MINUTE);
}

#[test]
fn stores_share_nothing_with_each_other_or_with_real_clients() {
    let (one, other) = (Store::new(), Store::new());
    let limit = Options::new().lock_at_most_for(60 * MINUTE);
    let clients =
        [one.url(), other.url(), "memory:".into()].map(|it| Client::connect(&it).unwrap());
    let locks = clients.each_ref().map(|client| client.acquire("job", &limit).unwrap());
    let outage = one.outage();
    one.advance(61 * MINUTE).unwrap();
    assert_eq!(locks.each_ref().map(|lock| lock.is_held()), [false, true, true]);
    assert_eq!(clients.each_ref().map(|it| it.status("job").is_ok()), [false, true, true]);

    let url = one.url();
    drop((outage, one));
    assert!(Client::connect(&url).unwrap_err().to_string().contains("doesn't have"));
}
