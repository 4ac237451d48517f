//! Side records as commit `affdbb8` stores them, and its command beside this one.

use std::process::Command;
use std::sync::{Barrier, Mutex};
use std::{env, fs, thread};

use tslock::RunResult::{Failed, Succeeded};
use tslock::{CheckOptions, Client, JobState, Options, Reason, RunResult};

use crate::support::Server;

/// A key and its value on each line, as that command left them after five runs.
const RECORDS: &str = include_str!("affdbb8.txt");

fn planted(edit: impl Fn(&str) -> String) -> (Server, Client) {
    let server = Server::start("redis");
    let mut peer = redis::Client::open(server.url.as_str()).unwrap();
    for (key, value) in RECORDS.lines().map(|line| line.split_once(' ').unwrap()) {
        // The runs are from March 2026, and must not be too old to show.
        let value = edit(&value.replace("2592000000", "2592000000000"));
        redis::cmd("SET").arg(key).arg(value).exec(&mut peer).unwrap();
    }
    let client = Client::connect(&format!("{}?timeout=20s", server.url)).unwrap();
    (server, client)
}

fn skip(client: &Client, name: &str, options: Options) -> Option<Reason> {
    let kept = options.keep_for(std::time::Duration::from_secs(365 * 24 * 3600));
    client.run(name, &kept, |_| Ok::<_, ()>(())).unwrap().reason
}

fn results(client: &Client, name: &str) -> Vec<RunResult> {
    client.history(name).unwrap().iter().map(|run| run.result).collect()
}

#[test]
fn what_the_last_release_stored_opens_whole_and_is_not_repeated() {
    let (_server, client) = planted(str::to_owned);
    assert_eq!(results(&client, "report"), [Failed, Succeeded, Succeeded]);
    assert_eq!(results(&client, "migrate"), [Succeeded, Failed]);
    let report = client.check(None, &CheckOptions::new()).unwrap();
    assert_eq!(Vec::from_iter(report.iter().map(|job| job.state)), [JobState::Failed; 2]);
    assert_eq!(client.describe("migrate", None).unwrap().unfinished_keys, ["v1"]);

    let day = |day| Options::new().due(format!("2026-03-0{day}"));
    let reasons = [1, 2, 3].map(|it| skip(&client, "report", day(it)));
    assert_eq!(reasons, [Some(Reason::Done), Some(Reason::Done), Some(Reason::Exhausted)]);
    let reasons = ["v2", "v1"].map(|key| skip(&client, "migrate", Options::new().once(key)));
    assert_eq!(reasons, [Some(Reason::Done), None]);

    // These move the old runs to the archive, and the old due times to a span.
    assert_eq!([4, 5, 6].map(|it| skip(&client, "report", day(it))), [None; 3]);
    assert_eq!(skip(&client, "report", day(1)), Some(Reason::Done));
    assert_eq!(skip(&client, "report", day(3).attempts(2)), None);
}

#[test]
fn a_result_from_a_later_release_is_shown_as_it_is_and_kept() {
    let (_server, client) = planted(|value| value.replace("\"failed\"", "\"preempted\""));
    assert_eq!(results(&client, "migrate")[1].as_str(), "preempted");
    assert_eq!(skip(&client, "migrate", Options::new().once("v2")), Some(Reason::Done));
}

/// Both commands fire every due time and every key together, and one of them is late now and then.
#[test]
#[ignore = "make soak-upgrade"]
fn the_last_releases_command_and_this_one_repeat_none_of_each_others_work() {
    let last = env::var("TSLOCK_LAST_RELEASE").expect("run `make soak-upgrade`");
    let commands = [&last, env!("CARGO_BIN_EXE_tslock"), &last, env!("CARGO_BIN_EXE_tslock")];
    for kind in ["postgres", "redis", "memcached", "mysql", "etcd"] {
        let (server, folder) = (Server::start(kind), tempfile::tempdir().unwrap());
        let (log, together) = (folder.path().join("log"), Barrier::new(commands.len()));
        let url = format!(
            "{}{}timeout=20s",
            server.url,
            if server.url.contains('?') { '&' } else { '?' }
        );
        let failures = Mutex::new(Vec::new());
        let replica = |(number, command): (usize, &str)| {
            for round in 0..45 {
                together.wait();
                let lag = if number == round % 4 { round % 12 } else { 0 };
                let (minute, key) = (round - lag, format!("v{}", round - lag));
                let faked = format!("2027-01-01 09:{minute:02}:01 UTC");
                for occurrence in [["--schedule", "* * * * *"], ["--once", &key], ["--tick", "1m"]]
                {
                    let work = format!("echo {} {minute} >> '{}'", occurrence[0], log.display());
                    let mut call = Command::new("faketime");
                    call.args(["--exclude-monotonic", "-m", &faked, command, "--url", &url, "run"]);
                    call.args([&occurrence[0][2..], "--wait", "1m"]).args(occurrence);
                    let output = call.args(["--", "sh", "-c", &work]).output().unwrap();
                    // A panic here would leave the others at the barrier.
                    failures.lock().unwrap().extend(Some(output).filter(|it| !it.status.success()));
                }
            }
        };
        // As in an upgrade, the tables are the last release's.
        assert!(
            Command::new(&last).args(["--url", &url, "doctor"]).output().unwrap().status.success()
        );
        thread::scope(|scope| {
            commands.into_iter().enumerate().for_each(|it| drop(scope.spawn(move || replica(it))));
        });
        assert_eq!(failures.into_inner().unwrap(), [], "{kind}");
        let log = fs::read_to_string(log).unwrap();
        let distinct = std::collections::HashSet::<_>::from_iter(log.lines());
        assert_eq!((log.lines().count(), distinct.len()), (3 * 45, 3 * 45), "{kind}");
    }
}
