//! With no option but the occurrence, work is neither dropped nor repeated.

use tslock::testing::Store;
use tslock::{ErrorKind, EventKind, OnLost, Options, Reason, RunResult};

use crate::{
    Call, DAY, HOUR, MINUTE, SECOND, fail, on, once, pair, since, still, succeed, warnings,
};

#[test]
fn a_key_waits_for_another_key_and_for_its_own_result() {
    let store = still();
    let (a, b) = pair(&store);
    let (mut first, end) = Call::slow(&a, &once("c1"));
    let (mut other, mut same) = (Call::quick(&b, &once("c2")), Call::quick(&b, &once("c1")));
    store.advance(HOUR).unwrap();
    assert!(other.ended().is_none() && same.ended().is_none());

    end.send(Ok(())).unwrap();
    assert!(first.outcome().executed);
    store.advance(5 * SECOND).unwrap();
    assert!(other.outcome().executed);
    assert_eq!((same.outcome().reason, same.outcome().is_failure), (Some(Reason::Done), false));
}

#[test]
fn with_no_wait_only_a_skip_that_leaves_the_work_with_somebody_is_no_failure() {
    let tick = Options::new().tick(DAY);
    for (running, asked, reason, is_failure) in [
        (once("c1"), once("c2"), Reason::Held, true),
        (once("c1"), once("c1"), Reason::Running, true),
        (Options::new(), on("@daily"), Reason::Held, true),
        (on("@daily"), on("@daily"), Reason::Running, false),
        (tick.clone(), tick, Reason::Running, false),
        (Options::new(), Options::new(), Reason::Held, false),
    ] {
        let store = still();
        let (a, b) = pair(&store);
        let _running = Call::hung(&a, &running);
        let outcome = Call::quick(&b, &asked.wait(std::time::Duration::ZERO)).outcome();
        assert_eq!((outcome.reason, outcome.is_failure), (Some(reason), is_failure), "{running:?}");
    }
}

#[test]
fn a_redelivered_key_outwaits_a_dead_workers_lease() {
    let store = Store::new();
    let (a, b) = pair(&store);
    let _ = a.run("job", &once("invoice-7"), |_| store.crash("job")).unwrap();
    assert_eq!(succeed(&b, &once("invoice-7")), None);
}

#[test]
fn a_failing_store_is_ridden_out_for_two_minutes_with_one_warning() {
    for options in [on("@daily"), once("v1")] {
        let store = still();
        let client = store.connect("a").unwrap();
        let outage = store.outage();
        let mut call = Call::quick(&client, &options);
        store.advance(115 * SECOND).unwrap();
        drop(outage);
        store.advance(5 * SECOND).unwrap();
        assert!(call.outcome().executed);
    }
    let store = Store::new();
    let (client, start, _outage) = (store.connect("a").unwrap(), store.now(), store.outage());
    warnings(&store, "ridden");
    let error = client.run("ridden", &once("v1"), |_| Ok::<_, ()>(())).unwrap_err();
    assert_eq!((error.kind(), since(&store, start)), (ErrorKind::Store, 2 * MINUTE));
    assert_eq!(warnings(&store, "ridden").len(), 1);
}

#[test]
fn a_due_time_runs_when_the_way_is_clear_or_shows_as_missed() {
    let store = Store::new();
    let (a, b) = pair(&store);
    let run = || b.run("blocked", &on("@hourly"), |_| Ok::<_, ()>(())).unwrap();
    let _in_the_way = a.acquire("blocked", &Options::new().lock_at_most_for(20 * MINUTE)).unwrap();
    assert!(run().executed);

    store.advance(40 * MINUTE).unwrap();
    warnings(&store, "blocked");
    store.hold("blocked").unwrap();
    let outcome = run();
    assert_eq!((outcome.reason, outcome.is_failure), (Some(Reason::Missed), false));
    assert!(warnings(&store, "blocked")[0].contains("missed its run for 2026-01-01T01:00:00Z"));
    store.release("blocked").unwrap();
    assert!(run().executed);
    let recent = a.list("blocked").unwrap().remove(0).recent;
    assert_eq!(recent, [RunResult::Succeeded, RunResult::Missed, RunResult::Succeeded]);
    assert_eq!(a.check(None, &Default::default()).unwrap()[0].missed_total, 1);
}

#[test]
fn a_waiter_takes_over_a_failed_run_after_a_pause_that_doubles_and_a_fresh_call_at_once() {
    let (store, options) = (still(), on("@daily").attempts(4));
    let (a, b) = pair(&store);
    let (mut failing, mut end) = Call::slow(&a, &options);
    for delay in [10, 20] {
        let (mut waiter, its_end) = Call::slow(&b, &options);
        end.send(Err(())).unwrap();
        assert!(failing.outcome().is_failure);
        let runs = a.history("job").unwrap().len();
        store.advance((delay - 1) * SECOND).unwrap();
        assert_eq!(a.history("job").unwrap().len(), runs);
        store.advance(2 * SECOND).unwrap();
        assert!(waiter.ended().is_none() && a.history("job").unwrap().len() == runs + 1);
        (failing, end) = (waiter, its_end);
    }
    end.send(Err(())).unwrap();
    assert!(failing.outcome().is_failure && Call::quick(&b, &options).outcome().executed);
}

#[test]
fn a_call_stays_for_a_running_due_time_only_if_it_could_take_over() {
    let store = still();
    let (a, b) = pair(&store);
    let _running = Call::hung(&a, &on("@hourly"));
    assert_eq!(Call::quick(&b, &on("@hourly")).outcome().reason, Some(Reason::Running));
    let mut standby = Call::quick(&b, &on("@hourly").attempts(2));
    store.advance(HOUR - SECOND).unwrap();
    assert!(standby.ended().is_none());
    store.advance(SECOND).unwrap();
    assert_eq!(
        (standby.outcome().reason, standby.outcome().is_failure),
        (Some(Reason::Running), false)
    );
}

#[test]
fn a_time_limit_leaves_the_lease_on_for_an_occurrence() {
    let store = Store::new();
    let ((a, b), start) = (pair(&store), store.now());
    let options = on("@daily").attempts(3).lock_at_most_for(6 * HOUR);
    let _ = a.run("job", &options, |_| store.crash("job")).unwrap();
    assert!(succeed(&b, &options).is_none() && since(&store, start) < MINUTE);
}

#[test]
fn a_last_attempt_outlasts_a_long_outage_and_one_with_a_successor_does_not() {
    for (options, is_lost) in
        [(on("@daily"), false), (on("@daily").attempts(2), true), (on("* * * * *"), true)]
    {
        let store = Store::new();
        let outcome = store.connect("a").unwrap().run("job", &options, |_| {
            store.advance(45 * SECOND)?;
            let _outage = store.outage();
            store.advance(100 * SECOND)
        });
        assert_eq!(outcome.unwrap().lock_lost, is_lost, "{options:?}");
    }
}

#[test]
fn a_result_that_the_store_was_away_for_beats_the_waiters() {
    let store = still();
    let (a, b) = pair(&store);
    let (mut holder, end) = Call::slow(&a, &once("v1").on_lost(OnLost::Continue));
    let mut waiter = Call::quick(&b, &once("v1").retry_interval(SECOND / 10));
    let outage = store.outage();
    store.advance(50 * SECOND).unwrap();
    drop(outage);
    // The lease is over, and the holder has yet to get through.
    store.advance(9 * SECOND).unwrap();
    assert_eq!(a.history("job").unwrap().len(), 1);
    end.send(Ok(())).unwrap();
    assert!(holder.outcome().lock_lost);
    store.advance(2 * SECOND).unwrap();
    assert_eq!(waiter.outcome().reason, Some(Reason::Done));
}

#[test]
fn a_task_has_done_its_occurrence_after_a_loss_only_if_it_was_never_told() {
    type Look = fn(&tslock::Lock);
    let looks: [(Look, bool); 5] = [
        (|_| (), true),
        (|lock| assert!(lock.is_lost()), false),
        (|lock| assert!(!lock.is_held()), false),
        (|lock| lock.on_lost(|| ()), false),
        (|lock| assert!(lock.extend(MINUTE).is_err()), false),
    ];
    for (look, is_done) in looks {
        let store = Store::new();
        let client = store.connect("a").unwrap();
        let task = |lock: &tslock::Lock| {
            assert!(!lock.is_lost());
            store.lose("job").map(|()| look(lock))
        };
        let outcome = client.run("job", &once("v1"), task).unwrap();
        assert_eq!((outcome.lock_lost, outcome.is_failure), (true, !is_done));
        assert_eq!(succeed(&client, &once("v1")), is_done.then_some(Reason::Done));
    }
}

#[test]
fn a_future_is_cancelled_when_its_lock_is_lost_unless_it_opts_out() {
    let (store, limited) = (still(), Options::new().lock_at_most_for(MINUTE));
    let client = store.connect("a").unwrap();
    let mut cancelled = Call::hung(&client, &limited.clone().once("v1"));
    store.advance(2 * MINUTE).unwrap();
    assert_eq!(cancelled.ended().unwrap().clone().unwrap_err().kind(), ErrorKind::Lost);
    assert_eq!(client.describe("job", None).unwrap().unfinished_keys, ["v1"]);

    let (mut running_on, end) = Call::slow(&client, &limited.once("v1").on_lost(OnLost::Continue));
    store.advance(2 * MINUTE).unwrap();
    assert!(running_on.ended().is_none());
    end.send(Ok(())).unwrap();
    assert!(running_on.outcome().lock_lost && !running_on.outcome().is_failure);
}

#[test]
fn keys_run_in_parallel_up_to_the_slots_and_one_key_never_twice() {
    let store = still();
    let (a, b) = pair(&store);
    let key = |key| once(key).slots(2);
    let (_first, (mut second, end)) = (Call::hung(&a, &key("k1")), Call::slow(&a, &key("k2")));
    let (mut third, mut twin) = (Call::quick(&b, &key("k3")), Call::quick(&b, &key("k2").slots(3)));
    store.advance(MINUTE).unwrap();
    assert!(third.ended().is_none() && twin.ended().is_none());
    end.send(Ok(())).unwrap();
    assert!(second.outcome().executed);
    store.advance(5 * SECOND).unwrap();
    assert_eq!((third.outcome().reason, twin.outcome().reason), (None, Some(Reason::Done)));
    assert_eq!(a.history("job").unwrap().len(), 3);
}

#[test]
fn two_hundred_holders_in_slots_are_all_recorded() {
    let (store, options) = (still(), Options::new().slots(200).keep_for(HOUR));
    let client = store.connect("a").unwrap();
    let calls = Vec::from_iter((0..200).map(|_| Call::slow(&client, &options)));
    for (mut call, end) in calls {
        end.send(Err(())).unwrap();
        assert!(call.outcome().executed);
    }
    assert_eq!(client.check(None, &Default::default()).unwrap()[0].consecutive_failures, 200);
}

#[test]
fn a_task_that_returns_an_error_has_failed_under_either_call_and_its_events_say_so() {
    let (store, (sender, events)) = (Store::new(), std::sync::mpsc::channel());
    let builder = tslock::Client::builder().url(store.url());
    let client =
        builder.on_event(move |event| sender.send(event.clone()).unwrap()).connect().unwrap();
    fail(&client, &once("v1"));
    assert!(client.execute_with_lock("job", &once("v1"), |_| Err::<(), _>(())).unwrap().is_failure);
    assert_eq!(client.history("job").unwrap()[0].result, RunResult::Failed);
    client.close();
    let finished =
        events.try_iter().filter(|it| it.kind == EventKind::TaskFinished).last().unwrap();
    assert_eq!(
        (finished.occurrence.as_deref(), finished.attempt, finished.result),
        (Some("v1"), Some(2), Some(RunResult::Failed))
    );
}
