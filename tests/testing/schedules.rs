//! Schedules that change, or that differ between machines.

use tslock::testing::Store;
use tslock::{JobState, Options, Reason};

use crate::{DAY, HOUR, MINUTE, on, state, succeed, time, warnings};

fn starting(now: &str) -> (Store, tslock::Client) {
    let store = Store::builder().now(time(now)).build().unwrap();
    let client = store.connect("a").unwrap();
    (store, client)
}

#[test]
fn a_call_at_boot_after_a_change_repeats_nothing_and_check_goes_by_the_new_schedule() {
    for changed in [on("0 11 * * 5"), on("0 12 * * 5"), on("30 11 * * 5").timezone("Europe/Paris")]
    {
        let (store, client) = starting("2027-06-04T11:30:01Z");
        assert_eq!(succeed(&client, &on("30 11 * * 5")), None);
        store.advance_to(time("2027-06-10T23:00Z")).unwrap();
        assert_eq!([(); 2].map(|()| succeed(&client, &changed)), [Some(Reason::Done); 2]);
        let next = client.describe("job", None).unwrap().next_due_at.unwrap();
        store.advance_to(next + 4 * MINUTE).unwrap();
        assert_eq!(state(&client), JobState::Ok, "{changed:?}");
        store.advance(HOUR).unwrap();
        assert_eq!(state(&client), JobState::Overdue);
        assert_eq!(succeed(&client, &changed), None, "this one is from after the change");
    }
}

#[test]
fn another_name_for_the_same_zone_is_no_change() {
    let (store, client) = starting("2027-06-04T00:00Z");
    succeed(&client, &on("@daily"));
    store.advance(DAY + HOUR).unwrap();
    assert_eq!(succeed(&client, &on("@daily").timezone("Etc/UTC")), None);
}

#[test]
fn machines_in_different_zones_run_a_daily_job_once_a_day_and_an_hourly_one_every_hour() {
    let zones = [("Asia/Tokyo", 18), ("Europe/Paris", 1), ("America/New_York", 7)];
    let (store, client) = starting("2027-06-01T12:00Z");
    let mut ran = Vec::new();
    for hour in 12..12 + 4 * 24 {
        // Tokyo's machine is down on the second day.
        let firing = zones.iter().filter(|(_, at)| hour % 24 == *at && hour != 42);
        for (zone, _) in firing {
            let task = |lock: &tslock::Lock| lock.due().unwrap().date();
            ran.extend(
                client
                    .execute_with_lock("job", &on("0 3 * * *").timezone(*zone), task)
                    .unwrap()
                    .value,
            );
        }
        let hourly = on("0 * * * *").timezone(zones[hour as usize % 3].0);
        assert!(client.execute_with_lock("hourly", &hourly, |_| ()).unwrap().executed);
        store.advance(HOUR).unwrap();
    }
    assert_eq!(ran, ["2027-06-02", "2027-06-03", "2027-06-04", "2027-06-05"]);
}

#[test]
fn a_run_by_hand_from_another_zone_leaves_the_jobs_own() {
    let (store, client) = starting("2027-06-04T03:00Z");
    succeed(&client, &on("0 3 * * *"));
    store.advance(22 * HOUR).unwrap();
    for by_hand in [on("0 3 * * *").timezone("Asia/Tokyo"), on("@hourly"), Options::new()] {
        assert_eq!(succeed(&client, &by_hand.again(true)), None);
    }
    store.advance(3 * HOUR).unwrap();
    let shown = client.describe("job", None).unwrap();
    assert_eq!(
        (shown.schedule.as_deref(), shown.timezone.as_deref()),
        (Some("0 3 * * *"), Some("UTC"))
    );
    assert_eq!(shown.state, JobState::Overdue);
}

#[test]
fn a_late_call_that_finds_its_due_time_done_warns_unless_the_schedule_is_an_interval() {
    for (expression, late, warns) in
        [("@daily", 5, false), ("@daily", 6, true), ("@every 24h", 600, false)]
    {
        let (store, client) = starting("2027-06-04T00:00Z");
        let call = || client.execute_with_lock("late", &on(expression), |_| ()).unwrap();
        warnings(&store, "late");
        assert!(call().executed);
        store.advance(late * MINUTE).unwrap();
        assert!(!call().executed);
        let logged = warnings(&store, "late");
        assert_eq!(logged.len(), usize::from(warns), "{expression}");
        assert!(logged.iter().all(|it| it.contains("2027-06-04T00:00:00+00:00 in UTC") && it.contains("dialect")));
    }
}

#[test]
fn an_interval_is_overdue_only_once_a_whole_period_has_had_no_call() {
    let (store, client) = starting("2027-06-04T00:50Z");
    succeed(&client, &on("@every 1h"));
    store.advance(70 * MINUTE).unwrap();
    assert_eq!(state(&client), JobState::Ok);
    store.advance(6 * MINUTE).unwrap();
    assert_eq!(state(&client), JobState::Overdue);
}
