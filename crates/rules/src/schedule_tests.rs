//! Which due time a call is for.

use std::env;
use std::path::Path;
use std::process::Stdio;

use jiff::Timestamp;

use super::schedule::Schedule;

fn millis(text: &str) -> u64 {
    text.parse::<Timestamp>().unwrap().as_millisecond() as u64
}

/// Checks that these due times follow each other, searching both ways from just beside each.
#[track_caller]
fn comes_due(expression: &str, zone: &str, times: &[&str]) {
    let schedule = Schedule::parse(expression, Some(zone)).unwrap();
    for pair in times.windows(2) {
        let (at, next) = (millis(pair[0]), millis(pair[1]));
        for now in (0..=8).map(|eighth| at + (next - 1 - at) * eighth / 8) {
            let due = schedule.latest(now).unwrap();
            assert_eq!((due.at, due.next), (at, next), "{expression} between {pair:?}, at {now}");
        }
    }
}

#[test]
fn it_reads_what_cron_does_as_people_type_it() {
    let mondays = ["2026-03-02T09:00Z", "2026-03-09T09:00Z"];
    for expression in ["0 9 * * 1", " 0\t9  * MAR Mon\n", "0 0 9 * * mon"] {
        comes_due(expression, " utc\n", &mondays);
    }
    for expression in ["0 0 * * 0", "0 0 * * 7", "@Weekly"] {
        comes_due(expression, "UTC", &["2026-03-01T00:00Z", "2026-03-08T00:00Z"]);
    }
    comes_due(
        "0 0 13 * fri",
        "UTC",
        &["2026-04-10T00:00Z", "2026-04-13T00:00Z", "2026-04-17T00:00Z"],
    );
    // A day field that starts with a star makes cron want both.
    comes_due("0 0 */2 * fri", "UTC", &["2026-04-03T00:00Z", "2026-04-17T00:00Z"]);
    comes_due("0 0 29 2 *", "UTC", &["2024-02-29T00:00Z", "2028-02-29T00:00Z"]);
}

#[test]
fn a_slightly_early_call_is_for_the_coming_due_time() {
    for (expression, now, due) in [
        ("0 9 * * *", "2026-03-03T08:59:00Z", "2026-03-03T09:00Z"),
        ("0 9 * * *", "2026-03-03T08:58:59Z", "2026-03-02T09:00Z"),
        ("0 9 * * *", "2026-03-03T22:00:00Z", "2026-03-03T09:00Z"),
        ("* * * * *", "2026-03-03T08:59:54Z", "2026-03-03T09:00Z"),
        ("* * * * *", "2026-03-03T08:59:53.9Z", "2026-03-03T08:59Z"),
    ] {
        let schedule = Schedule::parse(expression, Some("UTC")).unwrap();
        assert_eq!(schedule.meant(millis(now)).unwrap().at, millis(due), "{now}");
    }
}

#[test]
fn a_fixed_time_that_is_skipped_is_due_right_after_the_gap() {
    comes_due(
        "30 2 * * *",
        "Europe/Paris",
        &["2026-03-28T02:30+01", "2026-03-29T03:00+02", "2026-03-30T02:30+02"],
    );
    comes_due(
        "15 2 * * *",
        "Australia/Lord_Howe",
        &["2026-10-03T02:15+10:30", "2026-10-04T02:30+11", "2026-10-05T02:15+11"],
    );
    comes_due(
        "@daily",
        "America/Havana",
        &["2026-03-07T00:00-05", "2026-03-08T01:00-04", "2026-03-09T00:00-04"],
    );
    // This gap ends on the next day.
    comes_due(
        "30 23 * * sat",
        "America/Nuuk",
        &["2026-03-21T23:30-02", "2026-03-29T00:00-01", "2026-04-04T23:30-01"],
    );
}

#[test]
fn a_fixed_time_that_is_repeated_is_due_once() {
    comes_due(
        "0,30 1-2 * * *",
        "Europe/Paris",
        &["2026-10-25T02:00+02", "2026-10-25T02:30+02", "2026-10-26T01:00+01"],
    );
    comes_due(
        "45 1 * * *",
        "Australia/Lord_Howe",
        &["2026-04-04T01:45+11", "2026-04-05T01:45+11", "2026-04-06T01:45+10:30"],
    );
    comes_due("@daily", "America/Havana", &["2025-11-02T00:00-04", "2025-11-03T00:00-05"]);
}

#[test]
fn a_schedule_with_a_star_follows_real_time() {
    comes_due(
        "30 * * * *",
        "Europe/Paris",
        &["2026-10-25T02:30+02", "2026-10-25T02:30+01", "2026-10-25T03:30+01"],
    );
    comes_due("*/30 2 * * *", "Europe/Paris", &["2026-03-28T02:30+01", "2026-03-30T02:00+02"]);
    comes_due("@hourly", "Australia/Lord_Howe", &["2026-10-04T01:00+10:30", "2026-10-04T03:00+11"]);
}

#[test]
fn an_hour_field_that_covers_the_day_follows_real_time() {
    for expression in ["0 0-23 * * *", "0 0-23/1 * * *", "0 0-11,12-23 * * *", "0 6-5 * * *"] {
        let hours = ["2027-11-07T01:00-04", "2027-11-07T01:00-05", "2027-11-07T02:00-05"];
        comes_due(expression, "America/New_York", &hours);
    }
}

#[test]
fn it_reads_zone_prefixes_wrapping_ranges_intervals_and_special_days() {
    for expression in ["CRON_TZ=Asia/Tokyo 0 9 * * *", " tz=asia/tokyo\t0 9 * * *"] {
        let due = Schedule::parse(expression, None).unwrap().latest(millis("2026-03-03T01:00Z"));
        assert_eq!(due.unwrap().at, millis("2026-03-03T09:00+09"));
    }
    let at = |times: &str| times.split(' ').map(|it| format!("2026-{it}Z")).collect::<Vec<_>>();
    for (expression, times) in [
        ("0 22-1 * * *", "03-02T01:00 03-02T22:00 03-02T23:00 03-03T00:00"),
        ("0 22-6/4 * * *", "03-02T22:00 03-03T02:00 03-03T06:00 03-03T22:00"),
        ("0 0 * * sat-mon", "03-01T00:00 03-02T00:00 03-07T00:00 03-08T00:00"),
        ("0 0 1 dec-jan *", "01-01T00:00 12-01T00:00"),
        ("@Every 90m", "03-01T00:00 03-01T01:30 03-01T03:00"),
        ("0 0 L * *", "02-28T00:00 03-31T00:00"),
        ("0 0 * * fri#2", "03-13T00:00 04-10T00:00"),
        ("0 0 * * 5L", "03-27T00:00 04-24T00:00"),
        ("0 0 15W * *", "03-16T00:00 04-15T00:00"),
        ("0 0 9 ? * mon", "03-02T09:00 03-09T09:00"),
    ] {
        comes_due(expression, "UTC", &at(times).iter().map(String::as_str).collect::<Vec<_>>());
    }
}

#[test]
fn a_refusal_names_what_is_wrong() {
    let long = "1,".repeat(5_000_000);
    for (expression, zone, cause) in [
        ("60 9 * * *", "UTC", "\"60\" for its minute"),
        ("0 25 * * *", "UTC", "\"25\" for its hour"),
        ("0 9 * foo *", "UTC", "\"foo\" for its month"),
        ("61 0 9 * * *", "UTC", "\"61\" for its second"),
        ("*/0 * * * *", "UTC", "for its minute"),
        ("0 9 * *", "UTC", "has 4 fields"),
        ("0 0 9 * * * 2026", "UTC", "has 7 fields"),
        ("", "UTC", "has 0 fields"),
        ("@REBOOT", "UTC", "has no due times"),
        ("cron(0 9 * * ? *)", "UTC", "AWS"),
        ("0 9 ? * mon *", "UTC", "AWS"),
        ("rate(5 minutes)", "UTC", "@every 5m"),
        ("0 0 9 ? * mon 2026", "UTC", "Quartz"),
        ("H/15 * * * *", "UTC", "Jenkins"),
        ("Mon *-*-* 09:00:00", "UTC", "systemd"),
        ("0 0 9 ? * 2-6", "UTC", "numeric weekday"),
        ("@every", "UTC", "has no period"),
        ("@every 0s", "UTC", "period of zero"),
        ("TZ=Asia/Tokyo 0 9 * * *", "UTC", "names a zone"),
        ("@often", "UTC", "@daily"),
        ("0 0 30 2 *", "UTC", "never comes due"),
        ("0 9 * * *", "Mars/Olympus", "\"Mars/Olympus\" is not a known zone"),
        (&long, "UTC", "too long"),
    ] {
        let due = Schedule::parse(expression, Some(zone))
            .and_then(|it| it.meant(millis("2026-03-03T00:00Z")));
        let message = due.unwrap_err().to_string();
        assert!(message.contains(cause) && message.len() < 300, "{message}");
    }
}

#[test]
#[allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "it runs the other library")]
#[cfg_attr(windows, ignore = "the other library is installed for Linux")]
fn due_times_match_an_independent_librarys() {
    let root = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    let venv = env::var_os("VENV").map_or(root.join("target/venv"), Into::into);
    let mut oracle = std::process::Command::new(venv.join("bin/python"));
    let listed = oracle.arg(root.join("tests/due_times.py")).stderr(Stdio::inherit()).output();
    let listed = String::from_utf8(listed.expect("run `make venv` first").stdout).unwrap();
    assert!(listed.lines().count() > 2500);
    for line in listed.lines() {
        let fields: Vec<_> = line.split('\t').collect();
        comes_due(fields[0], fields[1], &fields[2..]);
    }
}
