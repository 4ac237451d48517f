//! Occurrences, takeovers and what an operator sees of them. All of it rests on side records.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use tslock::{CheckOptions, Client, JobState, Options, Reason, RunResult};

use crate::Subject;
use crate::support::{eventually, ms, secs};

/// Due once a year, half a year from now, so that no test meets a new occurrence.
fn yearly() -> Options {
    let month = jiff::Timestamp::now().in_tz("UTC").unwrap().month();
    Options::new().schedule(format!("0 0 1 {} *", (month + 5) % 12 + 1)).timezone("UTC")
}

/// Gives the attempt that ran, or why none did.
fn call(client: &Client, name: &str, options: &Options, succeeds: bool) -> Result<u32, Reason> {
    let task =
        |lock: &tslock::Lock| if succeeds { Ok(lock.attempt()) } else { Err(lock.attempt()) };
    let outcome = client.run(name, options, task).unwrap();
    outcome
        .value
        .map(|(Ok(attempt) | Err(attempt))| attempt.unwrap())
        .ok_or_else(|| outcome.reason.unwrap())
}

/// Starts a run that never ends. Nothing else shows a crash, so its lock is then forced away.
fn crash(client: &Client, name: &str, options: &Options, meanwhile: impl FnOnce()) {
    let (client, (started, has_started)) = (client.to_async(), futures_channel::oneshot::channel());
    let task = async |_| {
        started.send(()).unwrap();
        std::future::pending::<Result<(), ()>>().await
    };
    let mut run = Box::pin(client.run(name, options, task));
    let ended = futures_lite::future::or(async { Some((&mut run).await) }, async {
        has_started.await.ok().and(None)
    });
    assert!(futures_lite::future::block_on(ended).is_none());
    std::mem::forget(run);
    meanwhile();
    assert!(client.to_blocking().force_unlock(name).unwrap());
}

fn results(client: &Client, name: &str) -> Vec<RunResult> {
    client.history(name).unwrap().iter().map(|run| run.result).collect()
}

pub fn an_occurrence_is_taken_over_until_it_is_done_or_exhausted(subject: &Subject) {
    let (a, b) = subject.rivals();
    let hourly = Options::new().tick(secs(3600));
    for (name, options) in
        [("due", yearly()), ("once", Options::new().once("v 42")), ("tick", hourly)]
    {
        let (two, three) = (options.clone().attempts(2), options.attempts(3));
        assert_eq!(call(&a, name, &two, false), Ok(1), "{name}");
        assert_eq!(call(&b, name, &two, false), Ok(2));
        assert_eq!(call(&a, name, &two.clone().wait(secs(3600)), true), Err(Reason::Exhausted));
        assert_eq!(call(&b, name, &three, true), Ok(3));
        assert_eq!(call(&a, name, &three.clone().wait(secs(3600)), true), Err(Reason::Done));
        assert_eq!(call(&a, name, &two.clone().again(true), false), Ok(4));
        assert_eq!(call(&b, name, &two, true), Err(Reason::Done), "a success stands");
    }

    let v1 = Options::new().once("v1");
    let at_once = v1.clone().wait(secs(0));
    crash(&a, "crash", &v1, || assert_eq!(call(&b, "crash", &at_once, true), Err(Reason::Running)));
    assert_eq!(results(&b, "crash"), [RunResult::Crashed]);
    assert_eq!(call(&b, "crash", &v1, true), Ok(2));
    assert_eq!(results(&b, "crash"), [RunResult::Succeeded, RunResult::Crashed]);

    // Replicas that start together all go on only once one of them has succeeded.
    let (starts, waiting) = (AtomicUsize::new(0), v1.attempt_delay(ms(20)).retry_interval(ms(20)));
    let migrate = |_: &_| if starts.fetch_add(1, Ordering::SeqCst) < 2 { Err(()) } else { Ok(()) };
    thread::scope(|scope| {
        for client in [&a, &b, &a, &b, &a, &b] {
            scope.spawn(|| {
                let outcome = client.run("migrate", &waiting, migrate).unwrap();
                assert!(outcome.executed || outcome.reason == Some(Reason::Done));
            });
        }
    });
    assert_eq!(starts.into_inner(), 3);
}

pub fn history_list_and_check_show_each_job_until_it_is_forgotten(subject: &Subject) {
    let (a, b) = subject.rivals();
    let (kept, key) = (Options::new().keep_for(secs(3600)), |key| Options::new().once(key));
    let long = format!("a{}", "é".repeat(400));
    for name in ["a%_*[", "a%_*[#x", "ax", &long] {
        assert_eq!(call(&a, name, &key("v1"), true), Ok(1));
    }
    (0..22).for_each(|number| assert_eq!(call(&a, "flaky", &kept, number < 21), Ok(1)));
    assert_eq!(call(&a, "late", &yearly(), true), Ok(1));
    let _plain = a.acquire("plain", &Options::new()).unwrap();

    let flaky = b.history("flaky").unwrap();
    assert_eq!((flaky.len(), flaky[0].result, &*flaky[0].holder), (20, RunResult::Failed, "a"));
    assert_eq!(flaky[0].detail.as_deref(), Some("core::option::Option<u32>"));
    let names = |prefix| Vec::from_iter(b.list(prefix).unwrap().into_iter().map(|job| job.name));
    assert_eq!(names("a%_*["), ["a%_*[", "a%_*[#x"]);
    assert_eq!(names("a"), ["a%_*[", "a%_*[#x", "ax", &long]);
    assert_eq!(names("p").len(), usize::from(subject.lists_keys()));

    let states = |options: &CheckOptions| {
        let report = b.check(Some(&["late", "flaky", "plain"]), options).unwrap();
        Vec::from_iter(report.iter().map(|job| job.state))
    };
    assert_eq!(states(&CheckOptions::new()), [JobState::Ok, JobState::Failed, JobState::Unknown]);
    thread::sleep(ms(5));
    assert_eq!(states(&CheckOptions::new().max_age(ms(1)))[0], JobState::Overdue);
    let during = a.execute_with_lock("plain-2", &kept, |_| b.list("plain-2").unwrap().remove(0));
    let listing = during.unwrap().value.unwrap();
    assert_eq!((listing.holder.as_deref(), listing.recent), (Some("a"), vec![RunResult::Running]));
    assert_eq!(b.check(None, &CheckOptions::new()).unwrap().len(), 7);

    assert_eq!(call(&a, "a%_*[", &key("v2"), true), Ok(1));
    assert!(b.forget("a%_*[", Some("v1")).unwrap() && !b.forget("a%_*[", Some("v3")).unwrap());
    assert_eq!(call(&a, "a%_*[", &key("v1"), true), Ok(1));
    assert_eq!(call(&a, "a%_*[", &key("v2"), true), Err(Reason::Done));
    assert!(b.forget("a%_*[", None).unwrap() && !b.forget("plain", None).unwrap());
    b.prune().unwrap();
    assert_eq!(names("a%"), ["a%_*[#x"]);
    assert_eq!(call(&a, "a%_*[", &key("v2"), true), Ok(1));
    assert_eq!(call(&a, "a%_*[", &key("v2"), true), Err(Reason::Done));
    assert_eq!(call(&a, "a%_*[#x", &key("v1"), true), Err(Reason::Done));
    assert!(b.status("plain").unwrap().is_some());
}

pub fn a_job_is_paused_stopped_and_caught_up(subject: &Subject) {
    let (a, b) = subject.rivals();
    let minutely = Options::new().schedule("* * * * *").timezone("UTC");
    let minute = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() / 60;
    let earlier =
        |minutes| minutely.clone().due(std::time::UNIX_EPOCH + secs((minute - minutes) * 60));
    assert_eq!(call(&a, "job", &earlier(4), true), Ok(1));
    b.pause("job", secs(3600), Some("a reason")).unwrap();
    assert_eq!(call(&a, "job", &earlier(3), true), Err(Reason::Paused));
    assert_eq!(a.describe("job", None).unwrap().state, JobState::Paused);
    assert!(b.resume("job").unwrap());
    let outcomes = b.catch_up("job", &minutely, secs(3600), true, |_| Ok::<_, ()>(())).unwrap();
    assert!(outcomes.len() >= 3 && outcomes.iter().all(|outcome| outcome.executed));

    let until_stopped = |lock: &tslock::Lock| {
        assert!(b.stop("stopped").unwrap());
        eventually("it is told", || lock.is_lost());
        Ok::<_, ()>(())
    };
    let key = Options::new().once("v1").lease(secs(15));
    assert!(a.run("stopped", &key, until_stopped).unwrap().is_failure);
    assert_eq!(call(&b, "stopped", &key, true), Err(Reason::Exhausted));
}

pub fn keys_share_the_slots_and_a_failed_one_stays_in_sight(subject: &Subject) {
    let ((a, b), starts) = (subject.rivals(), [const { AtomicUsize::new(0) }; 8]);
    let bill = |client: &Client| {
        for (number, starts) in starts.iter().enumerate() {
            let key = Options::new().once(number.to_string()).slots(3).attempts(1);
            let task = |_: &_| {
                (starts.fetch_add(1, Ordering::SeqCst) + number > 0).then_some(()).ok_or(())
            };
            assert_eq!(client.run("bill", &key, task).unwrap().is_failure, number == 0);
        }
    };
    thread::scope(|scope| {
        for client in [&a, &b, &a, &b] {
            scope.spawn(move || bill(client));
        }
    });
    assert_eq!(starts.map(AtomicUsize::into_inner), [1; 8]);
    let shown = b.describe("bill", None).unwrap();
    assert_eq!((shown.state, shown.unfinished_keys), (JobState::Failed, vec!["0".to_owned()]));
    assert_eq!(results(&b, "bill").len(), 8);
}

pub fn a_run_survives_lost_replies_and_costs_few_round_trips(subject: &Subject) {
    let (client, witness) = (subject.relayed(secs(10)), subject.client("b"));
    for fault in ["relay.lose_next_reply", "relay.lose_next_request"] {
        let options = Options::new().once(fault);
        let outcome = client.run("job", &options, |_| Ok::<_, ()>(subject.remote().tell(fault)));
        assert!(outcome.unwrap().executed);
        assert_eq!(call(&witness, "job", &options, true), Err(Reason::Done));
    }
    assert_eq!(results(&witness, "job"), [RunResult::Succeeded; 2]);

    let trips = |name: &str, options: &Options| {
        let count = || subject.remote().tell("relay.round_trips").as_u64().unwrap();
        let before = count();
        let _ = call(&client, name, options, true);
        count() - before
    };
    if subject.shares_round_trips() {
        for (options, for_records) in [(yearly(), 3), (Options::new().once("v1"), 4)] {
            let names = ["a", "b", "c", "d", "e"];
            // A job's first run may also have to put it in an index.
            for name in names {
                let _ = call(&client, name, &Options::new().once("v0"), true);
            }
            // The text protocol takes two steps to make a record, such as a key's or a page.
            let for_making = if subject.speaks_memcached_text() { 2 } else { 0 };
            let least = names.map(|name| trips(name, &options)).into_iter().min().unwrap();
            assert!(least <= 2 + for_records + for_making, "{least}");
            assert_eq!(names.map(|name| trips(name, &options)).into_iter().min(), Some(1));
        }
    }
}
