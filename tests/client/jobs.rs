//! The rules for tasks with an occurrence, where no particular store matters.

use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_lite::future::{block_on, or, pending};
use serde_json::Value;
use tslock::{CheckOptions, Client, ErrorKind, JobState, Options, Reason, RunResult};

use crate::memory;
use crate::support::{Server, eventually, ms, secs};

fn once(key: &str) -> Options {
    Options::new().once(key)
}

/// Why the task was skipped, or `None` if it ran.
fn succeed(client: &Client, options: &Options) -> Option<Reason> {
    client.run("job", options, |_| Ok::<_, ()>(())).unwrap().reason
}

fn endings(client: &Client) -> Vec<(RunResult, Option<String>)> {
    client.history("job").unwrap().into_iter().map(|run| (run.result, run.detail)).collect()
}

#[test]
fn options_that_make_no_sense_together_are_refused_by_name_before_any_io() {
    let server = Server::start("memcached");
    let (client, new) = (Client::connect(&server.relay_url()).unwrap(), Options::new);
    for (options, argument, cause) in [
        (once("v1").schedule("@daily"), "schedule", "can't be used with once"),
        (once("v1").tick(secs(1)), "tick", "can't be used with once"),
        (new().slots(2).fence(true), "slots", "can't be used with fence"),
        (new().slots(1001), "slots", "from 1 to 1000"),
        (once("v1").attempts(0), "attempts", "from 1 to 1000"),
        (new().attempts(2), "attempts", "needs schedule, once or tick"),
        (new().timezone("UTC"), "timezone", "needs schedule"),
        (new().schedule("0 0 31 4 *"), "schedule", "never comes due"),
        (once("v1\n"), "once", "control character"),
        (once(""), "once", "is empty"),
    ] {
        let error = client.run("job", &options, |_| Ok::<_, ()>(())).unwrap_err();
        assert_eq!((error.kind(), error.argument()), (ErrorKind::InvalidInput, Some(argument)));
        assert!(error.message().contains(cause), "{error}");
    }
    let by_handle = client.try_lock("job", &new().schedule("@daily")).unwrap_err();
    assert!(by_handle.message().contains("use execute_with_lock"), "{by_handle}");
    let infallible = client.execute_with_lock("job", &once("v1"), |_| ()).unwrap_err();
    assert!(infallible.message().contains("use run"), "{infallible}");
    assert_eq!(server.tell("relay.connections"), 0);
}

#[test]
fn a_panic_and_a_cancellation_are_failures() {
    let client = memory();
    let panics = || client.run("job", &once("v1"), |_| -> Result<(), ()> { panic!("a secret") });
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());

    let (started, has_started) = futures_channel::oneshot::channel();
    let hang = async |_| {
        started.send(()).unwrap();
        pending::<Result<(), ()>>().await
    };
    let (awaited, options) = (client.to_async(), once("v1"));
    block_on(or(async { drop(awaited.run("job", &options, hang).await) }, async {
        has_started.await.unwrap()
    }));
    eventually("it is released", || client.status("job").unwrap().is_none());
    let failed = |detail: &str| (RunResult::Failed, Some(detail.to_owned()));
    assert_eq!(endings(&client), [failed("cancelled"), failed("panic")]);
}

#[test]
fn a_nested_task_keeps_its_own_once_key_and_an_unlock_waits_for_the_result() {
    let client = memory();
    let outer = client.run("job", &once("v1"), |lock| {
        assert_eq!(succeed(&client, &once("v1")), None, "the same occurrence just runs");
        assert_eq!([(); 2].map(|()| succeed(&client, &once("v2"))), [None, Some(Reason::Done)]);
        assert!(lock.unlock().unwrap() && client.status("job").unwrap().is_some());
        Err::<(), _>(())
    });
    assert!(outer.unwrap().executed && client.status("job").unwrap().is_none());
    assert_eq!(succeed(&client, &once("v1")), None, "the outer task's failure is what counts");
}

#[test]
fn a_task_in_one_of_several_slots_can_nest_a_key_but_not_a_due_time() {
    let client = memory();
    let nest = |_: &_| {
        assert_eq!(succeed(&client, &once("v1")), None);
        client.run("job", &Options::new().schedule("@daily"), |_| Ok::<_, ()>(())).unwrap_err()
    };
    let outcome = client.execute_with_lock("job", &Options::new().slots(2), nest).unwrap();
    let error = outcome.value.unwrap();
    assert_eq!((error.kind(), error.argument()), (ErrorKind::InvalidInput, Some("schedule")));
    assert_eq!(succeed(&client, &once("v1")), Some(Reason::Done));
}

#[test]
fn a_run_by_hand_does_not_spend_a_tick_and_force_unlock_erases_no_history() {
    let (client, daily) = (memory(), Options::new().tick(secs(24 * 3600)));
    assert_eq!(succeed(&client, &daily.clone().again(true)), None);
    assert_eq!([(); 2].map(|()| succeed(&client, &daily)), [None, Some(Reason::Done)]);
    assert_eq!(succeed(&client, &once("v1")), None);
    client.force_unlock("job").unwrap();
    assert_eq!(
        (succeed(&client, &daily), succeed(&client, &once("v1"))),
        (None, Some(Reason::Done))
    );
    assert_eq!(endings(&client).len(), 4);
}

#[test]
fn a_wait_outlasts_an_outage_or_ends_in_a_store_error() {
    let server = Server::start("memcached");
    let client = Client::builder().url(&server.url).timeout(secs(1)).connect().unwrap();
    server.tell("kill");
    for options in [once("v1").wait(ms(300)), once("v1").wait(secs(3600)).retry_errors(false)] {
        let error = client.run("job", &options, |_| Ok::<_, ()>(())).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Store);
    }
    std::thread::scope(|scope| {
        let standby = scope.spawn(|| client.acquire("job", &Options::new().wait_forever()));
        std::thread::sleep(ms(300));
        server.tell("restart");
        assert!(standby.join().unwrap().unwrap().is_held());
    });
}

#[test]
fn a_damaged_record_is_an_error_that_hides_no_other_job_and_unknown_fields_are_kept() {
    let server = Server::start("memcached");
    let peer = memcache::connect(format!("memcache://127.0.0.1:{}", server.ports[0])).unwrap();
    let (client, key) = (Client::connect(&server.url).unwrap(), "tslock:default+runs:job");
    assert!(client.run("other", &once("v1"), |_| Ok::<_, ()>(())).unwrap().executed);
    assert_eq!(succeed(&client, &once("v1")), None);

    let stored: String = peer.get(key).unwrap().unwrap();
    let newer = stored.replacen('{', r#"{"later":1,"#, 1);
    peer.set(key, newer, 0).unwrap();
    assert_eq!(succeed(&client, &once("v2")), None);
    let stored: String = peer.get(key).unwrap().unwrap();
    assert!(stored.contains(r#""later":1"#), "{stored}");

    for damage in ["{}", "[1]", &stored[..50], &stored.replace(r#""version":1"#, r#""version":2"#)]
    {
        peer.set(key, damage, 0).unwrap();
        let error =
            client.run("job", &once("v3").wait(secs(3600)), |_| Ok::<_, ()>(())).unwrap_err();
        assert!(error.kind() == ErrorKind::Store && !error.hint().unwrap().contains("forget"));
        let errors = Vec::from_iter(client.list("").unwrap().iter().map(|job| job.error.is_some()));
        assert_eq!(errors, [true, false]);
        assert_eq!(client.check(None, &CheckOptions::new()).unwrap()[0].state, JobState::Unknown);
    }
    client.forget("job", None).unwrap();
    assert_eq!(succeed(&client, &once("v3")), None);

    peer.set("tslock:default+queue:job", "no queue", 0).unwrap();
    assert!(client.try_lock("job", &Options::new().fair(true)).unwrap().is_some());
    server.tell("kill");
    assert_eq!(client.list("").unwrap_err().kind(), ErrorKind::Store);
}

#[test]
fn the_run_record_is_stored_as_the_formats_page_shows_it() {
    let server = Server::start("memcached");
    let peer = memcache::connect(format!("memcache://127.0.0.1:{}", server.ports[0])).unwrap();
    let (client, key) =
        (Client::connect(&server.url).unwrap(), |kind| format!("tslock:default+{kind}:job"));
    let stored = |key: &str| -> Value {
        serde_json::from_str(&peer.get::<String>(key).unwrap().unwrap()).unwrap()
    };
    let page = include_str!("../../docs/formats.md").split("```json").nth(1).unwrap();
    let example = page.split("```").next().unwrap();

    let daily = Options::new().schedule("0 9 * * *").timezone("UTC").fence(true);
    assert_eq!(succeed(&client, &daily), None);
    assert_eq!(fields(&stored(&key("runs"))), fields(&serde_json::from_str(example).unwrap()));
    assert_eq!(fields(&stored(&key("fence"))), ["last", "revision", "version"]);
    assert_eq!(succeed(&client, &once("abc")), None);
    let digest = "#ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0";
    let once = stored(&(key("once") + digest));
    let tally = ["attempts", "done", "generation", "holder", "key", "last", "revision", "version"];
    let names = std::collections::BTreeSet::from_iter(once.as_object().unwrap().keys());
    assert!(names.into_iter().eq(tally), "{once}");
    let page = stored(&(key("history") + "#0.0"));
    assert_eq!(fields(&page), ["epoch", "keep_for_ms", "revision", "runs", "version"]);
    assert_eq!(page["runs"][0][6], "succeeded");

    peer.set(&key("runs"), example, 0).unwrap();
    let health = client.check(None, &CheckOptions::new()).unwrap().remove(0);
    assert_eq!((health.state, &*health.last_run.unwrap().holder), (JobState::Overdue, "web-1:7"));
}

/// The names of a record's fields, at any depth.
fn fields(value: &Value) -> Vec<String> {
    let mut names = match value {
        Value::Array(items) => items.iter().flat_map(fields).collect(),
        Value::Object(map) => map.keys().cloned().chain(map.values().flat_map(fields)).collect(),
        _ => Vec::new(),
    };
    names.sort();
    names
}

#[test]
fn draining_refuses_new_locks_and_waits_for_a_holder() {
    let client = memory();
    let lock = client.acquire("job", &Options::new()).unwrap();
    std::thread::scope(|scope| {
        let draining = scope.spawn(|| client.drain(secs(3600)));
        eventually("it refuses", || client.try_lock("job", &Options::new()).is_err());
        std::thread::sleep(ms(50));
        assert!(!draining.is_finished() && lock.unlock().unwrap());
    });
}

#[test]
fn an_index_that_has_filled_up_hides_no_job_and_is_not_read_by_each_call() {
    let server = Server::start("memcached");
    let peer = memcache::connect(format!("memcache://127.0.0.1:{}", server.ports[0])).unwrap();
    let client = Client::connect(&format!("{}?timeout=20s", server.url)).unwrap();
    // "job" has a digest that starts with X. This shard is as large as a record can be.
    let names = Vec::from_iter((0..256).map(|number| format!("{number:01020}")));
    let full = serde_json::json!({"version": 1, "revision": 1, "names": names});
    peer.set("tslock:default+index:X", full.to_string(), 0).unwrap();
    assert_eq!(succeed(&client, &once("v1")), None);
    assert_eq!(client.check(None, &CheckOptions::new()).unwrap()[0].name, "job");
    assert!(peer.get::<String>("tslock:default+index:Xo").unwrap().unwrap().contains("job"));

    let bytes_sent = || peer.stats().unwrap()[0].1["bytes_written"].parse::<u64>().unwrap();
    let before = bytes_sent();
    assert_eq!(succeed(&client, &once("v2")), None);
    assert!(bytes_sent() - before < 50_000);
}
