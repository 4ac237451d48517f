//! `describe`, `pause`, `resume` and `stop`.

use serde_json::json;

use crate::machine::{Machine, column, finish};

#[test]
fn describe_tells_each_nights_story_in_the_jobs_own_zone() {
    let machine = Machine::new();
    let at = |time: &str, arguments: &str| machine.call_at(time, "Asia/Tokyo", arguments);
    let run = |day, command| {
        let options = "--schedule '0 3 * * *' --timezone Europe/Paris --holder web-1";
        at(&format!("2027-03-0{day} 02:00:01"), &format!("run job {options} -- {command}"))
    };
    run(1, "true").exits(0);
    run(3, "false").exits(1);
    let pause = "pause job --for 2d --reason 'disk full' --holder ops";
    at("2027-03-03 09:00:01", pause)
        .shows("\"job\" is paused until Fri 2027-03-05 18:00 JST (in 4");
    run(4, "echo ran").exits(0).prints("").says_nothing();

    let now = "2027-03-04 08:30:00";
    let page = at(now, "describe job").exits(0).says_nothing().stdout;
    let (summary, table) = page.split_once("\n\n").unwrap();
    assert_eq!(
        summary,
        "Job       job\n\
         State     paused\n\
         Paused    until Fri 2027-03-05 10:00 CET (in 24 h), by ops: disk full\n\
         Last run  failed 30 h ago on web-1 (exit 1)\n\
         Schedule  0 3 * * * in Europe/Paris\n\
         Next due  Sat 2027-03-06 03:00 CET (in 41 h)"
    );
    let without_took = |line: &str| {
        let cells = line.split("  ").map(str::trim).filter(|cell| !cell.is_empty());
        let mut cells: Vec<_> = cells.collect();
        cells.remove(2);
        cells.join("|")
    };
    assert_eq!(
        table.lines().map(without_took).collect::<Vec<_>>(),
        [
            "DUE|RESULT|HOLDER|ATTEMPT|DETAIL",
            "Thu 2027-03-04 03:00 CET|‖ paused|-|-|-",
            "Wed 2027-03-03 03:00 CET|✗ failed|web-1|1|exit 1",
            "Tue 2027-03-02 03:00 CET|○ missed|-|-|-",
            "Mon 2027-03-01 03:00 CET|✓ succeeded|web-1|1|exit 0",
        ]
    );
    let job = at(now, "describe job --json").exits(0).json();
    assert_eq!(column(&job["due"], "state"), json!(["paused", "failed", "missed", "succeeded"]));
    assert_eq!(job["next_due_at"], "2027-03-06T02:00:00.000Z");
    at(now, "list").shows("  ✓○✗‖\n");
    at(now, "check").exits(0).shows("paused");
}

#[test]
fn describe_with_a_key_is_0_only_if_that_key_is_done() {
    let machine = Machine::new();
    machine.call("describe job").exits(1).shows("no history in env default; see `tslock list`");
    machine.call("run job --once good -- true").exits(0);
    machine.call("run job --once bad -- false").exits(1);
    let _holder = machine.hold("--once slow --holder web-1");
    machine.call("describe job").exits(0).shows("Keys not done  bad\n").shows("  web-1\n");
    machine.call("describe job --once good").exits(0).shows("good: ✓ succeeded");
    machine.call("describe job --once bad").exits(1).shows("bad: ✗ failed");
    machine.call("describe job --once slow").exits(1).shows("slow: ● running");
    machine.call("describe job --once new").exits(1).shows("new: never started");
    assert_eq!(
        machine.call("describe job --once bad --json").exits(1).json()["key_state"],
        "failed"
    );
}

#[test]
fn a_key_waits_out_a_pause_unless_it_is_run_again() {
    let machine = Machine::new();
    machine.call("run job --once v1 -- true").exits(0);
    machine.call("pause job --holder ops").exits(0).shows(" (in 2");
    let waiter = machine.start("--once v2 -v", "ls go");
    waiter.await_stderr("waiting for \"job\", paused by ops (resumes in ");
    machine.call("run job --once v1 --again --wait 1m -- echo ran").prints("ran\n");
    machine.touch("go");
    machine.call("resume job").exits(0).prints("\"job\" is no longer paused\n");
    waiter.end().exits(0).prints("go\n");
    machine.call("resume job").exits(0).prints("\"job\" was not paused\n");
}

#[test]
fn mistakes_are_refused_and_change_nothing() {
    let machine = Machine::new();
    machine.call("run job --once v1 -- true").exits(0);
    for (arguments, cause) in [
        ("pause jbo", "job \"jbo\" has no history"),
        ("resume jbo", "job \"jbo\" has no history"),
        ("stop jbo", "job \"jbo\" has no history"),
        ("pause job --for 0", "--for is 0"),
        ("pause job --for forever", "--for"),
        ("pause job --for -1h", "negative"),
        ("pause job --for 400d", "over 365 days"),
        (&format!("pause job --reason {}", "x".repeat(10_000)), "--reason"),
        ("describe job --once=", "--once"),
    ] {
        assert!(machine.call(arguments).exits(2).prints("").says(cause).stderr.len() < 500);
    }
    finish(machine.tslock("pause job --reason").arg("a\x1b[2J")).exits(2).says("control character");
    let jobs = machine.call("check --json").exits(0).json();
    assert_eq!((column(&jobs, "name"), column(&jobs, "state")), (json!(["job"]), json!(["ok"])));
}
