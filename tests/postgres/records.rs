//! The second table, and listing and pruning the first.

use std::fs;
use std::sync::Barrier;
use std::thread;

use tslock::{CheckOptions, Client, binding};

use crate::database::{connect, hour, locks};
use crate::psql::{Psql, folder, sql};
use crate::support::{Server, eventually, secs};

const TABLES: &str = "SELECT tablename FROM pg_tables WHERE schemaname = 'tslock' ORDER BY 1";
/// As an administrator makes them, with the least rights that will do.
pub const LOCK_TABLE: &str = "CREATE TABLE shedlock (name varchar(64) PRIMARY KEY, \
    lock_until timestamp NOT NULL, locked_at timestamp NOT NULL, locked_by varchar(255) NOT NULL); \
    GRANT SELECT, INSERT, UPDATE ON shedlock TO app";
pub const RECORD_TABLE: &str = "CREATE TABLE shedlock_tslock (name text COLLATE \"C\" PRIMARY KEY, \
    value text NOT NULL, expires_at timestamptz); \
    GRANT SELECT, INSERT, UPDATE, DELETE ON shedlock_tslock TO app";

pub fn run_once(client: &Client, name: &str) -> tslock::Result<bool> {
    Ok(client.run(name, &hour().once("v1"), |_| Ok::<_, String>(()))?.executed)
}

fn names(client: &Client, prefix: &str) -> Vec<String> {
    client.list(prefix).unwrap().into_iter().map(|listing| listing.name).collect()
}

fn with_rights_for_locks() -> Server {
    let server = Server::start("postgres");
    sql(&server, "ALTER DATABASE postgres OWNER TO postgres");
    sql(&server, LOCK_TABLE);
    server
}

#[test]
fn the_second_table_is_made_by_the_first_write_and_then_seen_by_every_connection() {
    let server = Server::start("postgres");
    let (mut psql, reader) = (Psql::open(&server), connect(&server.url));
    assert!(reader.history("job").unwrap().is_empty() && names(&reader, "").is_empty());
    assert!(!reader.forget("job", None).unwrap());
    assert_eq!(reader.prune().unwrap(), 0);
    assert_eq!(psql.run(TABLES), "shedlock");

    psql.run("ALTER TABLE shedlock ENABLE ROW LEVEL SECURITY");
    let (start, long) = (Barrier::new(8), "é".repeat(400));
    let replica = |name: String| {
        let client = connect(&server.url);
        locks_named(&client, &name);
        start.wait();
        assert!(run_once(&client, &name).unwrap());
    };
    thread::scope(|scope| {
        for name in (0..7).map(|number| format!("job-{number}")).chain([long.clone()]) {
            scope.spawn(move || replica(name));
        }
    });
    assert_eq!(reader.history(&long).unwrap().len(), 1);
    let stored = format!("SELECT count(*) FROM shedlock_tslock WHERE name = 'default+runs:{long}'");
    assert_eq!(psql.run(&stored), "1");
    assert_eq!(psql.run("SELECT rowsecurity FROM pg_tables WHERE tablename ~ '_tslock'"), "t");
}

fn locks_named(client: &Client, name: &str) {
    assert!(client.acquire(name, &hour()).unwrap().unlock().unwrap());
}

#[test]
fn with_rights_for_locks_alone_a_job_says_what_to_grant_and_the_servers_log_is_quiet() {
    for has_table in [false, true] {
        let server = with_rights_for_locks();
        if has_table {
            sql(&server, RECORD_TABLE.split("GRANT").next().unwrap());
        }
        let client = connect(&format!("{}?max_connections=1", server.url));
        let refusal = run_once(&client, "job").unwrap_err();
        eventually("the lock is given back", || client.status("job").unwrap().is_none());
        locks(&client);
        let log = fs::read_to_string(folder(&server).join("log")).unwrap();
        assert!(!log.contains("ERROR"), "{log}");

        sql(&server, refusal.hint().unwrap().split_once("run: ").unwrap().1);
        assert!(run_once(&client, "job").unwrap());

        // The one connection learns of a revoked right by one refusal.
        sql(&server, "REVOKE ALL ON shedlock_tslock FROM app");
        assert!((0..5).all(|_| client.history("job").is_err()));
        let log = fs::read_to_string(folder(&server).join("log")).unwrap();
        assert!(log.matches("ERROR").count() <= 1, "{log}");
    }
}

#[test]
fn the_pages_rights_are_enough_for_everything_and_select_is_enough_to_look() {
    let server = with_rights_for_locks();
    let client = connect(&server.url);
    locks(&client);
    assert!(client.prune().unwrap_err().hint().unwrap().contains("DELETE ON"));
    sql(&server, &format!("{RECORD_TABLE}; GRANT DELETE ON shedlock TO app"));
    assert!(run_once(&client, "job").unwrap());
    sql(&server, "UPDATE shedlock SET lock_until = '2001-01-01'");
    assert_eq!(client.prune().unwrap(), 1);

    sql(&server, "REVOKE INSERT, UPDATE, DELETE ON shedlock, shedlock_tslock FROM app");
    let viewer = connect(&server.url);
    assert_eq!(names(&viewer, ""), ["job"]);
    assert!(viewer.check(None, &CheckOptions::new()).unwrap()[0].state.is_healthy());
}

#[test]
fn list_pages_through_held_rows_and_takes_its_prefix_as_plain_text() {
    let server = Server::start("postgres");
    let (client, prod) = (connect(&server.url), connect(&format!("{}?env=prod", server.url)));
    let odd = ["a%", "a%b", r"a\", "a_", "ab", r#"a{"x",NULL}"#];
    let _held = odd.map(|name| client.acquire(name, &hour()).unwrap());
    let _ticking = prod.acquire("a-prod", &hour().tick(secs(3600))).unwrap();
    locks_named(&client, "a-free");
    assert_eq!(names(&client, "a"), odd);
    assert_eq!(names(&client, "a%"), ["a%", "a%b"]);
    assert_eq!(names(&client, "a_"), ["a_"]);
    assert_eq!(names(&client, r"a\"), [r"a\"]);
    assert_eq!(names(&client, "prod"), ["prod:a-prod"]);
    assert_eq!(names(&prod, ""), ["a-prod"]);

    sql(
        &server,
        "INSERT INTO shedlock SELECT 'many-' || n, 'infinity', now(), 'java-1'
         FROM generate_series(1, 2100) AS n",
    );
    assert_eq!(names(&client, "many-").len(), 2100);
}

#[test]
fn prune_deletes_only_our_own_rows_that_have_run_out() {
    let server = Server::start("postgres");
    let (mut psql, client) = (Psql::open(&server), connect(&server.url));
    let _held = client.acquire("held", &hour()).unwrap();
    psql.run(
        "INSERT INTO shedlock VALUES ('java', '2001-01-01', '2001-01-01', 'java-1:8080'),
           ('pod', '2001-01-01', '2001-01-01', 'java:' || gen_random_uuid());
         INSERT INTO shedlock SELECT 'ours-' || n, '2001-01-01', '2001-01-01',
           locked_by FROM shedlock, generate_series(1, 2100) AS n WHERE name = 'held';
         BEGIN; SELECT FROM shedlock WHERE name = 'ours-7' FOR UPDATE",
    );
    assert_eq!(client.prune().unwrap(), 2099);
    assert_eq!(psql.run("SELECT name FROM shedlock ORDER BY 1"), "held\njava\nours-7\npod");
}

#[test]
fn a_thousand_reads_take_a_few_round_trips_with_or_without_a_pooler() {
    for kind in ["postgres", "postgres-pgbouncer"] {
        let server = Server::start(kind);
        let client = connect(&format!("{}?max_connections=1", server.relay_url()));
        assert!(run_once(&client, "job-0").unwrap());
        sql(
            &server,
            "INSERT INTO shedlock_tslock SELECT 'default+runs:job-' || n, value, expires_at
             FROM shedlock_tslock, generate_series(1, 999) AS n WHERE name = 'default+runs:job-0'",
        );
        let round_trips = || server.tell("relay.round_trips").as_u64().unwrap();
        let before = round_trips();
        assert_eq!(client.check(None, &CheckOptions::new()).unwrap().len(), 1000);
        assert!(round_trips() - before < 20, "{kind}: {}", round_trips() - before);
    }
}

#[test]
fn a_huge_record_fails_only_its_own_job() {
    let server = Server::start("postgres");
    let client = connect(&server.url);
    assert!(run_once(&client, "bad").unwrap() && run_once(&client, "good").unwrap());
    sql(&server, "UPDATE shedlock_tslock SET value = repeat('x', 9000000) WHERE name ~ 'runs:bad'");
    let listed = client.list("").unwrap();
    assert_eq!(listed.iter().map(|job| job.error.is_some()).collect::<Vec<_>>(), [true, false]);
    assert!(client.forget("bad", None).unwrap());
    assert_eq!(names(&client, ""), ["good"]);
}

#[test]
fn a_fair_waiter_listens_only_on_a_direct_connection() {
    for (kind, listens) in [("postgres", true), ("postgres-pgbouncer", false)] {
        let server = Server::start_with(kind, &["--log_statement=all"]);
        let log = || fs::read_to_string(folder(&server).join("log")).unwrap();
        let (holder, waiter) = (connect(&server.url), connect(&server.url));
        let fair = hour().fair(true).wait(secs(30));
        let held = holder.acquire("job", &fair).unwrap();
        thread::scope(|scope| {
            let waiting = scope.spawn(|| waiter.acquire("job", &fair));
            let sign = if listens { "LISTEN" } else { "default+waiter:" };
            eventually("it waits", || log().contains(sign) && log().contains("default+queue:job"));
            assert!(held.unlock().unwrap());
            assert!(waiting.join().unwrap().is_ok());
        });
        assert_eq!(log().contains("LISTEN"), listens);
    }
}

#[test]
fn doctor_names_the_table_with_its_schema() {
    let server = Server::start("postgres");
    let client = binding::connect(Client::builder().url(&server.url).timeout(secs(10))).unwrap();
    let checkup = client.doctor().unwrap().remove(0);
    assert!(checkup.history.is_ok());
    assert_eq!(checkup.details, [r#"locks are in the table "tslock"."shedlock""#]);
}

#[test]
fn a_check_that_row_security_would_blind_is_an_error_and_not_a_clean_bill() {
    let server = with_rights_for_locks();
    sql(&server, RECORD_TABLE);
    assert!(run_once(&connect(&server.url), "job").unwrap());
    let check = || connect(&server.url).check(None, &CheckOptions::new());

    sql(&server, "ALTER TABLE shedlock_tslock ENABLE ROW LEVEL SECURITY");
    sql(&server, "CREATE POLICY others ON shedlock_tslock TO postgres USING (true)");
    assert!(check().unwrap_err().hint().unwrap().contains("row security policy"));
    for role in ["app", "PUBLIC"] {
        sql(&server, &format!("ALTER POLICY others ON shedlock_tslock TO {role}"));
        assert_eq!(check().unwrap().len(), 1);
    }
}
