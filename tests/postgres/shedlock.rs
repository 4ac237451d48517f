//! Sharing a table with ShedLock, whose tables come in many shapes.

use std::time::SystemTime;

use tslock::Options;

use crate::database::{connect, fails_with, hour, locks};
use crate::doctor;
use crate::psql::Psql;
use crate::support::{Server, at_most, ms, secs};

const UTC: &str = "timezone('utc', CURRENT_TIMESTAMP)";

fn make_table(psql: &mut Psql, time: &str) {
    psql.run(&format!(
        "SET client_min_messages = error; DROP TABLE IF EXISTS shedlock;
         CREATE TABLE shedlock (name VARCHAR(64), lock_until {time}, locked_at {time},
           locked_by VARCHAR(255), PRIMARY KEY (name));
         GRANT SELECT, INSERT, UPDATE ON shedlock TO app"
    ));
}

/// As ShedLock does with `usingDbTime`: an insert at first, then only updates.
fn shedlock_takes(psql: &mut Psql, has_seen_the_row: bool) -> bool {
    let row = format!("{UTC} + interval '1 hour', {UTC}, 'java-1'");
    let update = format!(
        "SET (lock_until, locked_at, locked_by) = ({row})
         WHERE shedlock.name = 'job' AND shedlock.lock_until <= {UTC} RETURNING true"
    );
    let statement = if has_seen_the_row {
        format!("UPDATE shedlock {update}")
    } else {
        format!("INSERT INTO shedlock VALUES ('job', {row}) ON CONFLICT (name) DO UPDATE {update}")
    };
    psql.run(&statement) == "t"
}

#[test]
fn our_rows_and_shedlocks_exclude_each_other_in_any_time_zone() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    psql.run("SET timezone = 'UTC'");
    for time in ["TIMESTAMP NOT NULL", "TIMESTAMP(3) NULL", "TIMESTAMPTZ NOT NULL"] {
        for zone in ["Pacific/Kiritimati", "America/Adak"] {
            make_table(&mut psql, time);
            let client = connect(&format!("{}?options=-c%20timezone%3D{zone}", server.url));
            let before = SystemTime::now() - secs(1);
            assert!(shedlock_takes(&mut psql, false));
            assert_eq!(client.acquire("job", &hour()).unwrap_err().holder(), Some("java-1"));
            let status = client.status("job").unwrap().unwrap();
            let now = before..SystemTime::now() + secs(1);
            assert!(now.contains(&status.acquired_at.unwrap()), "{time}, {zone}: {status:?}");
            assert!(now.contains(&(status.expires_at.unwrap() - secs(3600))));
            psql.run(&format!("UPDATE shedlock SET lock_until = {UTC} - interval '1 ms'"));

            let lock = client.acquire("job", &hour()).unwrap();
            assert!(!shedlock_takes(&mut psql, false) && !shedlock_takes(&mut psql, true));
            assert!(lock.unlock().unwrap());
            assert!(shedlock_takes(&mut psql, true), "{time}, {zone}: the row is there, and free");
        }
    }
}

#[test]
fn prune_leaves_a_row_that_shedlock_may_count_on() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    make_table(&mut psql, "TIMESTAMP");
    psql.run("GRANT DELETE ON shedlock TO app");
    let (client, prod) = (connect(&server.url), connect(&format!("{}?env=prod", server.url)));
    [&client, &prod].into_iter().for_each(locks);
    assert_eq!(prod.prune().unwrap(), 1);
    for (days, pruned) in [(0, 0), (31, 0), (36, 1)] {
        psql.run(&format!("UPDATE shedlock SET lock_until = {UTC} - interval '{days} days'"));
        assert_eq!(client.prune().unwrap(), pruned);
        assert_eq!(shedlock_takes(&mut psql, true), pruned == 0);
        client.force_unlock("job").unwrap();
        locks(&client);
    }
}

#[test]
fn a_columns_rounding_neither_shortens_a_lock_nor_delays_its_release() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    for time in ["TIMESTAMP(0)", "TIMESTAMP(2)", "TIMESTAMPTZ(1)"] {
        make_table(&mut psql, time);
        let client = connect(&server.url);
        locks(&client);
        // The limits step through a second, so that some are rounded up and some down.
        for limit in (0..20).map(|step| secs(60) + ms(53 * step)) {
            let asked = SystemTime::now();
            let lock = client.acquire("job", &at_most(limit)).unwrap();
            let ends = client.status("job").unwrap().unwrap().expires_at.unwrap();
            assert!(ends >= asked + limit, "{time}");
            assert!(lock.unlock().unwrap());
        }
    }
}

#[test]
fn rows_keep_their_format() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    let (default, prod) = (connect(&server.url), connect(&format!("{}?env=prod", server.url)));
    let _locks = [
        default.acquire(&"é".repeat(64), &hour()),
        default.acquire(&"x".repeat(65), &hour()),
        prod.acquire("job", &Options::new().tick(secs(60))),
    ]
    .map(Result::unwrap);
    let digest = psql.run(
        "SELECT rtrim(translate(encode(sha256(repeat('x', 65)::bytea), 'base64'),
           '+/', '-_'), '=')",
    );
    let long = format!("{}#{digest}", "x".repeat(20));
    let signed = "locked_by ~ '^([0-9]{13}/)?me:[-0-9a-f]{36}$'";
    let names = psql.run(&format!("SELECT name FROM shedlock WHERE {signed} ORDER BY name"));
    assert_eq!(names, ["prod+tick:job", "prod:job", &long, &"é".repeat(64)].join("\n"));
}

#[test]
fn an_extension_keeps_the_time_of_acquisition() {
    let server = Server::start("postgres");
    let client = connect(&server.url);
    let lock = client.acquire("job", &hour()).unwrap();
    let before = client.status("job").unwrap().unwrap();
    lock.extend(secs(7200)).unwrap();
    let after = client.status("job").unwrap().unwrap();
    assert_eq!(after.acquired_at, before.acquired_at);
    assert!(after.expires_at.unwrap() >= before.expires_at.unwrap() + secs(3600));
}

#[test]
fn rows_that_were_changed_by_hand_mean_what_they_say() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    make_table(&mut psql, "TIMESTAMP");
    let client = connect(&server.url);
    let deleted = client.acquire("job", &hour()).unwrap();
    psql.run("DELETE FROM shedlock");
    locks(&client);
    assert!(!deleted.unlock().unwrap());

    psql.run("UPDATE shedlock SET lock_until = 'infinity', locked_at = NULL, locked_by = NULL");
    assert_eq!(client.acquire("job", &hour()).unwrap_err().holder(), Some("unknown"));
    let status = client.status("job").unwrap().unwrap();
    assert_eq!((status.acquired_at, status.expires_at), (None, None));
    assert!(client.force_unlock("job").unwrap());

    psql.run("UPDATE shedlock SET lock_until = NULL");
    locks(&client);
}

#[test]
fn doctor_warns_of_rows_that_a_jvm_wrote_in_its_own_time_zone() {
    let server = Server::start_with("postgres", &["--fsync=on"]);
    let mut psql = Psql::open(&server);
    make_table(&mut psql, "TIMESTAMP");
    // Rows that are merely old were written before the checkpoint.
    let row = |name: &str, now: &str| {
        format!(
            "INSERT INTO shedlock VALUES ('{name}', {now} + interval '10 min', {now}, 'java-1')"
        )
    };
    psql.run(&format!("{}; CHECKPOINT", row("old", &format!("{UTC} - interval '3 hours'"))));
    for (zone, is_off) in [("America/New_York", true), ("UTC", false), ("Europe/Berlin", true)] {
        psql.run(&row("job", &format!("timezone('{zone}', now())")));
        assert_eq!(doctor(&server.url), (true, if is_off { vec!["time_zone"] } else { vec![] }));
        psql.run("DELETE FROM shedlock WHERE name = 'job'");
    }

    // After a checkpoint, one of our own rows shows that the other was written later.
    locks(&connect(&server.url));
    psql.run(&format!("{}; CHECKPOINT", row("west", "timezone('America/Denver', now())")));
    assert_eq!(doctor(&server.url), (true, vec!["time_zone"]));
}

#[test]
fn a_lock_that_shedlock_holds_in_local_time_is_an_error_until_it_writes_utc() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    make_table(&mut psql, "TIMESTAMP");
    let client = connect(&server.url);
    for zone in ["Europe/Berlin", "America/New_York", "UTC"] {
        // Its jOOQ provider uses the session's zone, which pgJDBC takes from the JVM.
        psql.run(&format!(
            "SET timezone = '{zone}'; DELETE FROM shedlock; INSERT INTO shedlock
             VALUES ('job', LOCALTIMESTAMP + interval '10 min', LOCALTIMESTAMP, 'java-1')"
        ));
        if zone == "UTC" {
            assert!(client.try_lock("job", &hour()).unwrap().is_none());
        } else {
            assert!(fails_with(&client, "in local time").contains("-Duser.timezone=UTC"));
        }
    }
    // A row that merely ended hours ago was written before the last checkpoint.
    let then = "LOCALTIMESTAMP - interval '5 hours'";
    psql.run(&format!("UPDATE shedlock SET lock_until = {then}, locked_at = {then}; CHECKPOINT"));
    locks(&client);
    // Or it came from a backup, with others.
    let rows = format!("('job', {then}, {then}, 'java-1'), ('other', {then}, {then}, 'java-1')");
    psql.run(&format!("DELETE FROM shedlock; INSERT INTO shedlock VALUES {rows}"));
    locks(&client);
}

#[test]
fn a_running_client_keeps_time_when_a_migration_changes_the_columns_type() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    let client = connect(&format!("{}?max_connections=1", server.url));
    locks(&client);
    psql.run("SET timezone = 'UTC'; ALTER TABLE shedlock ALTER lock_until TYPE timestamptz");
    let _held = client.acquire("job", &hour()).unwrap();
    assert!(connect(&server.url).try_lock("job", &hour()).unwrap().is_none());
}
