//! `due`, `catch_up`, `pause`, `resume`, `stop` and `describe`.

use std::time::Duration;

use tslock::RunResult::{Failed, Missed, Paused, Succeeded};
use tslock::testing::Store;
use tslock::{CheckOptions, Client, ErrorKind, JobState, Options, Reason, RunResult};

use crate::{Call, DAY, HOUR, MINUTE, SECOND, fail, on, once, pair, state, still, succeed, time};

/// Due at 02:00 UTC, and run on 1 January.
fn nightly(store: &Store) -> (Client, Options) {
    let (client, options) = (store.connect("a").unwrap(), on("0 3 * * *").timezone("Europe/Paris"));
    store.advance(2 * HOUR).unwrap();
    assert_eq!(succeed(&client, &options), None);
    (client, options)
}

fn due_states(client: &Client) -> Vec<RunResult> {
    client.describe("job", None).unwrap().due.iter().map(|due| due.state).collect()
}

/// Gives the dates that it ran for. It fails on the one that `bad` names.
fn catch_up(
    client: &Client,
    options: &Options,
    within: Duration,
    each: bool,
    bad: &str,
) -> Vec<String> {
    let task = |lock: &tslock::Lock| {
        let date = lock.due().unwrap().date();
        if date == bad { Err(date) } else { Ok(date) }
    };
    let outcomes = client.catch_up("job", options, within, each, task).unwrap();
    outcomes.into_iter().filter_map(|it| it.value).map(|(Ok(date) | Err(date))| date).collect()
}

#[test]
fn a_date_or_an_instant_names_a_due_time_of_the_stored_schedule() {
    let store = Store::new();
    let (client, _) = nightly(&store);
    store.advance(4 * DAY).unwrap();
    for (due, date) in [(" 2026-01-02\n", 2), ("2026-01-03T02:00:00Z", 3), ("2026-01-04 03:00", 4)]
    {
        let task = |lock: &tslock::Lock| lock.due().unwrap().to_string();
        let outcome = client.execute_with_lock("job", &Options::new().due(due), task).unwrap();
        assert_eq!(outcome.value, Some(format!("2026-01-0{date}T03:00:00+01:00")));
    }
    assert_eq!(
        succeed(&client, &Options::new().due(time("2026-01-02T02:00Z"))),
        Some(Reason::Done)
    );
}

#[test]
fn bad_input_is_refused_by_its_cause_and_changes_nothing() {
    let store = Store::new();
    let (client, _) = nightly(&store);
    store.advance(3 * DAY).unwrap();
    let (before, new) = (client.describe("job", None).unwrap(), Options::new);
    let run = |name, options| client.run(name, &options, |_| Ok::<_, ()>(())).unwrap_err();
    let window = |options| {
        client.catch_up("job", &options, 12 * DAY, true, |_| Ok::<_, ()>(())).unwrap_err()
    };
    for (error, cause) in [
        (run("job", new().due("2026-01-02T04:00+01")), "not one of the job's due times"),
        (run("job", on("@hourly").due("2026-01-02")), "more than one due time"),
        (run("job", new().due("2026-02-01")), "in the future"),
        (run("job", new().due("yesterday")), "not a date or a time"),
        (run("job", new().next_due("2026-01-02T00:00Z")), "needs due"),
        (run("job", new().due("2026-01-02T00:00Z").next_due("2026-01-01T00:00Z")), "not after due"),
        (run("unknown", new().due("2026-01-02")), "no stored schedule"),
        (window(on("* * * * * *")), "more than 10000 due times"),
        (window(once("v1")), "can't be used with catch_up"),
        (client.pause("unknown", HOUR, None).unwrap_err(), "has no history"),
        (client.pause("job", Duration::ZERO, None).unwrap_err(), "duration"),
        (client.resume("unknown").unwrap_err(), "has no history"),
        (client.stop("unknown").unwrap_err(), "has no history"),
    ] {
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.message().contains(cause),
            "{error}"
        );
    }
    assert_eq!(client.describe("job", None).unwrap(), before);
    assert_eq!(client.list("").unwrap().len(), 1);
}

#[tokio::test]
async fn an_async_catch_up_can_be_spawned_and_stops_at_a_failure() {
    let store = Store::new();
    let (client, options) = nightly(&store);
    store.advance(3 * DAY).unwrap();
    let task = |lock: tslock::AsyncLock| async move {
        let date = lock.due().unwrap().date();
        if date == "2026-01-03" { Err(date) } else { Ok(date) }
    };
    let call =
        async move { client.to_async().catch_up("job", &options, 7 * DAY, true, task).await };
    let values =
        Vec::from_iter(tokio::spawn(call).await.unwrap().unwrap().into_iter().map(|it| it.value));
    assert_eq!(values, [Some(Ok("2026-01-02".into())), Some(Err("2026-01-03".into()))]);
}

#[test]
fn catch_up_runs_what_is_owed_in_order_and_stops_at_a_failure() {
    let store = Store::new();
    let (client, options) = nightly(&store);
    let (options, week) = (options.attempts(2), 7 * DAY);
    assert!(client.catch_up("new", &options, week, true, |_| Ok::<_, ()>(())).unwrap().is_empty());
    assert!(
        catch_up(&client, &options, week, true, "").is_empty(),
        "nothing precedes the first run"
    );

    store.advance(4 * DAY + 2 * HOUR).unwrap();
    assert_eq!(due_states(&client), [Missed, Missed, Missed, Missed, Succeeded]);
    assert!(catch_up(&client, &options, HOUR, false, "").is_empty());
    assert_eq!(catch_up(&client, &options, week, false, ""), ["2026-01-05"]);
    assert_eq!(catch_up(&client, &options, week, true, "2026-01-03"), ["2026-01-02", "2026-01-03"]);
    assert_eq!(due_states(&client), [Succeeded, Missed, Failed, Succeeded, Succeeded]);
    let stored = Options::new().attempts(2);
    assert_eq!(catch_up(&client, &stored, week, true, ""), ["2026-01-03", "2026-01-04"]);
    assert!(catch_up(&client, &options, week, true, "").is_empty());
    assert_eq!(client.check(None, &CheckOptions::new()).unwrap()[0].missed_total, 3);
}

#[test]
fn catch_up_leaves_paused_due_times_and_those_from_before_a_change() {
    let store = Store::new();
    let (client, options) = nightly(&store);
    client.pause("job", DAY + HOUR, None).unwrap();
    store.advance(2 * DAY + HOUR).unwrap();
    assert_eq!(catch_up(&client, &options, 7 * DAY, true, ""), ["2026-01-03"]);

    store.advance(2 * DAY).unwrap();
    assert!(catch_up(&client, &on("@daily"), 7 * DAY, true, "").is_empty());
    store.advance(DAY).unwrap();
    assert_eq!(catch_up(&client, &on("@daily"), 7 * DAY, true, ""), ["2026-01-06"]);
}

#[test]
fn a_scheduler_that_gives_its_own_due_times_is_checked_paused_and_caught_up() {
    let store = Store::new();
    let (client, start) = (store.connect("a").unwrap(), store.now());
    let firing = |day, next| {
        Options::new().due(start + day * DAY).next_due(start + next * DAY).timezone("UTC")
    };
    assert!(catch_up(&client, &firing(0, 1), HOUR, false, "").is_empty());
    assert_eq!([(); 2].map(|()| succeed(&client, &firing(0, 1))), [None, Some(Reason::Done)]);
    store.advance(DAY + 10 * MINUTE).unwrap();
    assert_eq!(state(&client), JobState::Overdue);
    assert_eq!(catch_up(&client, &firing(1, 2), HOUR, false, ""), ["2026-01-02"]);

    client.pause("job", 2 * DAY, None).unwrap();
    store.advance(DAY).unwrap();
    assert_eq!(succeed(&client, &firing(2, 5)), Some(Reason::Paused));
    store.advance(2 * DAY).unwrap();
    assert_eq!(
        (state(&client), due_states(&client)),
        (JobState::Ok, vec![Paused, Succeeded, Succeeded])
    );
    // Its message has waited in a queue past the next due time.
    store.advance(3 * DAY).unwrap();
    assert_eq!(succeed(&client, &firing(5, 6)), None);
    assert_eq!(succeed(&client, &Options::new().due("2026-01-06").again(true)), None);
}

#[test]
fn a_pause_holds_every_start_until_it_ends_and_is_healthy() {
    let store = still();
    let (client, options) = nightly(&store);
    let pause = client.pause("job", 2 * DAY + HOUR, Some(" moving the database\n")).unwrap();
    assert_eq!(
        (pause.until, pause.reason.as_deref()),
        (time("2026-01-03T03:00Z"), Some("moving the database"))
    );
    store.advance(DAY).unwrap();
    let skipped = Call::quick(&client, &options).outcome();
    assert_eq!(
        (skipped.reason, skipped.is_failure, state(&client)),
        (Some(Reason::Paused), false, JobState::Paused)
    );
    let shown = client.describe("job", None).unwrap();
    assert_eq!((shown.pause, shown.next_due_at), (Some(pause), Some(time("2026-01-04T02:00Z"))));

    store.advance(DAY + 2 * HOUR).unwrap();
    assert_eq!(
        (state(&client), due_states(&client)),
        (JobState::Ok, vec![Paused, Paused, Succeeded])
    );
    store.advance(DAY).unwrap();
    assert_eq!(state(&client), JobState::Overdue);

    client.pause("job", DAY, None).unwrap();
    assert_eq!(succeed(&client, &options.again(true)), None);
    let mut key = Call::quick(&client, &once("v1"));
    store.advance(MINUTE).unwrap();
    assert!(key.ended().is_none());
    assert_eq!([(); 2].map(|()| client.resume("job").unwrap()), [true, false]);
    store.advance(5 * SECOND).unwrap();
    assert!(key.outcome().executed);
}

#[test]
fn a_stopped_run_keeps_its_lock_until_it_ends_and_nobody_takes_over() {
    for options in [
        on("@daily").attempts(3),
        once("v1"),
        once("v1").slots(2),
        Options::new().tick(DAY).attempts(3),
    ] {
        let store = still();
        let (a, b) = pair(&store);
        let mut waiter = None;
        let outcome = a.run("job", &options, |lock| {
            waiter = Some(Call::quick(&b, &options));
            assert!(b.stop("job")? && !lock.is_lost());
            store.advance(10 * SECOND)?;
            assert!(lock.is_lost());
            store.advance(10 * MINUTE)?;
            assert_eq!(b.describe("job", None)?.holder.as_deref(), Some("a"));
            Ok::<_, tslock::Error>(())
        });
        let outcome = outcome.unwrap();
        assert_eq!((outcome.is_failure, outcome.lock_lost), (true, false));
        store.advance(MINUTE).unwrap();
        assert!(!waiter.unwrap().outcome().executed);
        assert_eq!(succeed(&b, &options), Some(Reason::Exhausted));
        let runs = b.history("job").unwrap();
        assert_eq!(
            (runs.len(), runs[0].result, runs[0].detail.as_deref()),
            (1, Failed, Some("stopped"))
        );
        assert!(!b.stop("job").unwrap());
        assert_eq!(succeed(&b, &options.again(true)), None);
    }
}

#[test]
fn describe_says_what_became_of_a_key() {
    let store = Store::new();
    let client = store.connect("a").unwrap();
    succeed(&client, &once("done"));
    fail(&client, &once("failed"));
    let key_state = |key| client.describe("job", Some(key)).unwrap().key_state;
    assert_eq!(["done", "failed", "new"].map(key_state), [Some(Succeeded), Some(Failed), None]);
    assert_eq!(client.describe("unknown", None).unwrap().state, JobState::Unknown);
}
