//! `check` judges each occurrence by its own result.

use tslock::testing::Store;
use tslock::{CheckOptions, JobState, Options, RunResult};

use crate::{Call, DAY, HOUR, MINUTE, fail, on, once, state, still, succeed};

#[test]
fn a_failed_key_keeps_its_job_failed_until_it_is_done_or_forgotten() {
    for slots in [1, 3] {
        let store = still();
        let client = store.connect("a").unwrap();
        let key = |key: &str| once(key).slots(slots);
        let first_slot = (slots > 1).then(|| client.acquire("job", &Options::new()).unwrap());
        fail(&client, &key("a"));
        fail(&client, &key("b"));
        drop(first_slot);
        for number in 0..30 {
            assert_eq!(succeed(&client, &key(&number.to_string())), None);
        }
        store.advance(90 * DAY).unwrap();
        assert_eq!(client.check(None, &CheckOptions::new()).unwrap()[0].state, JobState::Failed);
        assert_eq!(client.describe("job", None).unwrap().unfinished_keys, ["a", "b"]);

        let (mut retry, end) = Call::slow(&client, &key("a"));
        assert!(client.forget("job", Some("b")).unwrap());
        assert_eq!(state(&client), JobState::Failed);
        end.send(Ok(())).unwrap();
        assert!(retry.outcome().executed);
        assert_eq!(state(&client), JobState::Ok);
    }
}

#[test]
fn a_crashed_key_and_a_nested_one_count_too() {
    let store = Store::new();
    let _ =
        store.connect("a").unwrap().run("job", &once("crashes"), |_| store.crash("job")).unwrap();
    let client = store.connect("b").unwrap();
    let _ =
        client.execute_with_lock("job", &on("@daily"), |_| fail(&client, &once("inner"))).unwrap();
    let shown = client.describe("job", Some("crashes")).unwrap();
    assert_eq!((shown.state, shown.key_state), (JobState::Failed, Some(RunResult::Crashed)));
    assert_eq!(shown.unfinished_keys, ["crashes", "inner"]);
}

#[test]
fn a_job_stays_failed_while_its_next_run_is_going() {
    let store = still();
    let client = store.connect("a").unwrap();
    for _ in 0..25 {
        fail(&client, &on("* * * * *"));
        store.advance(MINUTE).unwrap();
    }
    let (mut next, end) = Call::slow(&client, &on("* * * * *"));
    let health = || client.check(None, &CheckOptions::new()).unwrap().remove(0);
    assert_eq!((health().state, health().consecutive_failures), (JobState::Failed, 25));
    end.send(Ok(())).unwrap();
    assert!(next.outcome().executed);
    assert_eq!((health().state, health().consecutive_failures), (JobState::Ok, 0));
}

#[test]
fn the_success_of_an_older_due_time_does_not_hide_that_the_latest_failed() {
    let store = Store::new();
    let client = store.connect("a").unwrap();
    succeed(&client, &on("@daily"));
    store.advance(2 * DAY).unwrap();
    fail(&client, &on("@daily"));
    assert_eq!(succeed(&client, &Options::new().due("2026-01-02")), None);
    assert_eq!(state(&client), JobState::Failed);
}

#[test]
fn a_job_that_moves_from_schedule_to_tick_is_not_overdue() {
    let store = Store::new();
    let client = store.connect("a").unwrap();
    succeed(&client, &on("@hourly"));
    store.advance(5 * HOUR).unwrap();
    assert_eq!(state(&client), JobState::Overdue);
    succeed(&client, &Options::new().tick(HOUR));
    assert_eq!(state(&client), JobState::Ok);
}

#[test]
fn an_unlock_inside_a_tick_task_is_no_crash() {
    let store = Store::new();
    let client = store.connect("a").unwrap();
    let task = |lock: &tslock::Lock| lock.unlock().map(|_| state(&client));
    let outcome = client.run("job", &Options::new().tick(HOUR), task).unwrap();
    assert_eq!(
        (outcome.value.unwrap().unwrap(), state(&client)),
        (JobState::Running, JobState::Ok)
    );
    assert_eq!(client.status("job").unwrap(), None);
}

#[test]
fn a_failure_in_one_slot_is_not_hidden_by_a_run_that_started_later_and_ended_sooner() {
    let (store, options) = (still(), Options::new().slots(2).keep_for(HOUR));
    let client = store.connect("a").unwrap();
    let (mut long, end) = Call::slow(&client, &options);
    store.advance(MINUTE).unwrap();
    assert_eq!(succeed(&client, &options), None);
    store.advance(MINUTE).unwrap();
    end.send(Err(())).unwrap();
    assert!(long.outcome().is_failure);
    assert_eq!(state(&client), JobState::Failed);
}
