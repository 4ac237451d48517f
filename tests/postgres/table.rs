//! Naming and creating the table.

use std::sync::Barrier;
use std::thread;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tslock::Client;

use crate::database::{connect, fails_with, hour, is_refused, locks};
use crate::doctor;
use crate::psql::{Psql, sql};
use crate::support::Server;

fn with_table(server: &Server, table: &str) -> Client {
    connect(&format!("{}?table={}", server.url, utf8_percent_encode(table, NON_ALPHANUMERIC)))
}

#[test]
fn replicas_that_start_together_make_one_table_and_have_one_winner() {
    let server = Server::start("postgres");
    for table in ["first", "second", "third"] {
        let start = Barrier::new(16);
        let replica = || {
            let client = with_table(&server, table);
            start.wait();
            client.try_lock("job", &hour()).unwrap()
        };
        let results = thread::scope(|scope| {
            [(); 16].map(|()| scope.spawn(replica)).map(|thread| thread.join().unwrap())
        });
        assert_eq!(results.iter().flatten().count(), 1);
    }
}

#[test]
fn without_the_right_to_create_it_the_error_gives_ddl_that_works() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    psql.run("CREATE SCHEMA ops; GRANT USAGE ON SCHEMA ops TO app");
    let client = with_table(&server, "ops.locks");
    let error = fails_with(&client, "permission denied for schema ops");
    psql.run(error.split_once("create it with: ").unwrap().1.lines().next().unwrap());

    fails_with(&client, "GRANT SELECT, INSERT, UPDATE ON");
    psql.run("GRANT SELECT ON ops.locks TO app; REVOKE USAGE ON SCHEMA ops FROM app");
    psql.run(fails_with(&client, "permission denied").split_once("run: ").unwrap().1);
    locks(&client);

    fails_with(&with_table(&server, "nowhere.locks"), "schema \"nowhere\" does not exist");
}

#[test]
fn any_name_of_a_table_stays_a_name() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    psql.run(r#"CREATE SCHEMA "Odd one" AUTHORIZATION app"#);
    for (given, table) in [
        ("Odd one.My Locks", r#""Odd one"."My Locks""#),
        (r#" "Odd one" . "a""b" "#, r#""Odd one"."a""b""#),
        (r#"x"; DROP TABLE y; --'$1"#, r#""x""; DROP TABLE y; --'$1""#),
        ("tâches", r#""tâches""#),
        // A keyword, and the names that the statements use for their own parts.
        ("select", r#""select""#),
        ("seen", "seen"),
        ("this", "this"),
        ("held", "held"),
        ("taken", "taken"),
        ("repeated", "repeated"),
        ("locked", "locked"),
        ("excluded", "excluded"),
    ] {
        let client = with_table(&server, given);
        let lock = client.acquire("job", &hour()).unwrap();
        assert!(client.try_lock("job", &hour()).unwrap().is_none(), "{given}");
        assert!(lock.unlock().unwrap(), "{given}");
        assert_eq!(psql.run(&format!("SELECT name FROM {table}")), "job");
    }
    for table in ["", "a.", "a.b.c", "a%00b", &"x".repeat(64)] {
        is_refused(&format!("postgres://db.invalid?table={table}"), "table is");
    }
}

#[test]
fn a_name_in_the_wrong_case_makes_no_second_table() {
    let server = Server::start("postgres");
    locks(&connect(&server.url));
    fails_with(&with_table(&server, "ShedLock"), r#""ShedLock", but has "tslock"."shedlock""#);
}

#[test]
fn a_table_of_another_shape_is_an_error_that_gives_the_right_one() {
    let server = Server::start("postgres");
    let times = "lock_until timestamp, locked_at timestamp";
    for (table, columns) in [
        ("other", "id int"),
        ("dates", "name text PRIMARY KEY, lock_until date, locked_at date, locked_by text"),
        ("keyless", &format!("name text, {times}, locked_by text")),
        ("narrow", &format!("name text PRIMARY KEY, {times}, locked_by varchar(20)")),
    ] {
        sql(&server, &format!("SET ROLE app; CREATE TABLE {table} ({columns})"));
        fails_with(&with_table(&server, table), "the table needs the columns");
    }
}

#[test]
fn no_table_is_made_while_one_of_its_name_is_in_another_schema() {
    let server = Server::start_with("postgres", &["--fsync=on"]);
    let mut psql = Psql::open(&server);
    let with = |parameters: &str| format!("{}?{parameters}", server.url);
    let schemas = "SELECT schemaname FROM pg_tables WHERE tablename = 'shedlock' ORDER BY 1";
    psql.run("CREATE SCHEMA ops AUTHORIZATION app; CREATE SCHEMA tenant AUTHORIZATION app");
    locks(&connect(&with("schema=ops")));
    assert_eq!(doctor(&with("schema=ops")), (true, vec![]));

    let choose = |url: &str| {
        assert!(fails_with(&connect(url), r#"but has "ops"."shedlock""#).contains("add ?schema="));
    };
    choose(&server.url);
    // A schema that the user may not use drops out of the search path.
    psql.run("REVOKE USAGE ON SCHEMA ops FROM app");
    choose(&with("options=-c%20search_path%3Dops,public"));
    psql.run("ALTER ROLE app SET search_path = ops, public");
    choose(&server.url);
    assert_eq!(psql.run(schemas), "ops");

    locks(&connect(&with("table=public.shedlock")));
    locks(&connect(&with("options=-c%20search_path%3Dtenant")));
    assert_eq!(psql.run(schemas), "ops\npublic\ntenant");
    assert_eq!(doctor(&server.url), (true, vec!["twin_table"]));
}

#[test]
fn a_pooler_that_drops_the_search_path_leads_to_no_second_table() {
    let server = Server::start("postgres-pgbouncer");
    sql(&server, "CREATE SCHEMA ops AUTHORIZATION app");
    locks(&connect(&format!("{}?schema=ops", server.url)));
    let client = connect(&format!("{}?options=-c%20search_path%3Dops", server.url));
    fails_with(&client, r#"but has "ops"."shedlock""#);
}

#[test]
fn users_with_their_own_schemas_who_start_together_make_one_table() {
    let server = Server::start("postgres");
    let (mut psql, users) = (Psql::open(&server), ["ann", "bob", "cat", "dan"]);
    for user in users {
        psql.run(&format!(
            "CREATE ROLE {user} LOGIN PASSWORD 'x'; CREATE SCHEMA AUTHORIZATION {user}"
        ));
    }
    let (port, start) = (server.ports[0], Barrier::new(users.len()));
    let wins = |user| {
        let client = connect(&format!("postgres://{user}:x@127.0.0.1:{port}/postgres"));
        start.wait();
        client.try_lock("job", &hour()).is_ok()
    };
    let won = thread::scope(|scope| {
        users.map(|user| scope.spawn(move || wins(user))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(won.iter().filter(|&&won| won).count(), 1);
    assert_eq!(psql.run("SELECT count(*) FROM pg_tables WHERE tablename = 'shedlock'"), "1");
}

#[test]
fn doctor_warns_of_a_table_that_supabases_public_api_can_reach() {
    let server = Server::start_with("postgres", &["--fsync=on"]);
    let mut psql = Psql::open(&server);
    psql.run("CREATE ROLE anon; ALTER DEFAULT PRIVILEGES FOR ROLE app GRANT ALL ON TABLES TO anon");
    assert_eq!(doctor(&server.url), (true, vec![]));
    psql.run("GRANT USAGE ON SCHEMA tslock TO anon");
    assert_eq!(doctor(&server.url), (true, vec!["exposed"]));
    psql.run("ALTER TABLE shedlock ENABLE ROW LEVEL SECURITY");
    assert_eq!(doctor(&server.url), (true, vec!["exposed"]));
    psql.run("ALTER TABLE shedlock_tslock ENABLE ROW LEVEL SECURITY");
    assert_eq!(doctor(&server.url), (true, vec![]));
}
