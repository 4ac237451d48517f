//! Where new tables go, what their loss does, and `tslock init`.

use tslock::{Client, binding};

use crate::database::{connect, fails_with, hour, locks};
use crate::psql::{Psql, sql};
use crate::records::{LOCK_TABLE, RECORD_TABLE, run_once};
use crate::support::{Server, secs};

const TABLES: &str = "SELECT string_agg(schemaname || '.' || tablename, ' ' ORDER BY 1, tablename) \
    FROM pg_tables WHERE tablename ~ '^shedlock'";

fn core(url: &str) -> binding::ClientHandle {
    binding::connect(Client::builder().url(url).timeout(secs(10))).unwrap()
}

#[test]
fn new_tables_leave_the_applications_schema_empty() {
    let in_statement_mode = Server::start("postgres-pgbouncer");
    in_statement_mode.send(serde_json::json!(["pool_by", "statement"]));
    for server in [Server::start("postgres"), in_statement_mode] {
        assert!(run_once(&connect(&server.url), "job").unwrap());
        assert_eq!(sql(&server, TABLES), "tslock.shedlock tslock.shedlock_tslock");
        sql(&server, "DROP SCHEMA public");
        assert!(!run_once(&connect(&server.url), "job").unwrap());
    }
}

/// The last release would make its own table there, whatever other schemas have.
#[test]
fn a_url_that_chooses_a_schema_gets_its_tables_there() {
    let server = Server::start("postgres");
    let choices =
        ["table=public.shedlock", "currentSchema=public", "options=-c%20search_path%3Dpublic"];
    for choice in choices {
        assert!(run_once(&connect(&format!("{}?{choice}", server.url)), "job").unwrap());
        assert!(!run_once(&connect(&server.url), "job").unwrap());
        assert!(!run_once(&connect(&format!("{}?schema=public", server.url)), "job").unwrap());
        assert_eq!(sql(&server, TABLES), "public.shedlock public.shedlock_tslock");
        sql(
            &server,
            "SET client_min_messages = error; DROP SCHEMA public CASCADE; CREATE SCHEMA public AUTHORIZATION app",
        );
    }
}

#[test]
fn prismas_url_gets_tables_that_its_migrations_do_not_see_and_no_second_one() {
    let server = Server::start("postgres");
    let prismas = format!("{}?schema=public", server.url);
    assert!(run_once(&connect(&prismas), "job").unwrap());
    assert!(!run_once(&connect(&server.url), "job").unwrap());
    assert!(!run_once(&connect(&format!("{}?currentSchema=public", server.url)), "job").unwrap());
    // As the last release does with this URL.
    let second = "CREATE TABLE IF NOT EXISTS public.shedlock (name text)";
    sql(&server, &format!("\\set ON_ERROR_STOP off\n{second}"));
    assert_eq!(sql(&server, TABLES), "tslock.shedlock tslock.shedlock_tslock");
    // As `prisma migrate reset` does.
    sql(&server, "SET client_min_messages = error; DROP SCHEMA public CASCADE");
    assert!(!run_once(&connect(&prismas), "job").unwrap());
}

#[test]
fn a_user_who_may_create_no_schema_gets_its_tables_on_its_search_path() {
    let server = Server::start("postgres");
    sql(&server, "ALTER DATABASE postgres OWNER TO postgres; GRANT ALL ON SCHEMA public TO app");
    locks(&connect(&server.url));
    locks(&connect(&format!("{}?schema=public&table=shedlock2", server.url)));
    assert_eq!(sql(&server, TABLES), "public.shedlock public.shedlock2");
}

#[test]
fn no_client_goes_on_with_a_second_table_beside_the_one_in_tslocks_schema() {
    let server = Server::start("postgres");
    assert!(run_once(&connect(&server.url), "job").unwrap());
    let with = |schema| connect(&format!("{}?table={schema}.shedlock", server.url));
    fails_with(&with("public"), r#"but has "tslock"."shedlock""#);
    sql(&server, LOCK_TABLE);
    fails_with(&connect(&server.url), r#"has both "public"."shedlock" and "tslock"."shedlock""#);
    assert!(!run_once(&with("tslock"), "job").unwrap());
}

#[test]
fn a_lost_table_is_an_error_until_init() {
    for (schema, dropped) in [
        ("tslock", "shedlock, shedlock_tslock"),
        ("tslock", "shedlock"),
        ("public", "shedlock, shedlock_tslock"),
        ("public", "shedlock_tslock"),
    ] {
        let server = Server::start("postgres");
        if schema == "public" {
            sql(&server, &format!("SET ROLE app; {LOCK_TABLE}; {RECORD_TABLE}"));
        }
        let running = connect(&server.url);
        assert!(run_once(&running, "job").unwrap());
        sql(&server, &format!("DROP TABLE {dropped}"));
        for client in [&running, &connect(&server.url)] {
            let error = run_once(client, "next").unwrap_err();
            assert!(
                error.message().contains(&format!("has lost the table \"{schema}\"")),
                "{error}"
            );
            assert!(error.hint().unwrap().contains("tslock init"));
            assert!(!run_once(client, "job").is_ok_and(|has_run| has_run));
        }
        let created = core(&server.url).init().unwrap().concat().matches("created").count();
        assert_eq!(created, dropped.split(',').count());
        assert!(run_once(&running, "other").unwrap());
        assert_eq!(sql(&server, TABLES), format!("{schema}.shedlock {schema}.shedlock_tslock"));
    }
}

#[test]
fn records_that_an_older_release_left_without_their_locks_are_not_passed_over() {
    let server = Server::start("postgres");
    sql(&server, RECORD_TABLE);
    fails_with(&connect(&server.url), r#"has lost the table "public"."shedlock""#);
}

#[test]
fn inits_script_is_all_that_a_user_with_no_rights_needs() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    psql.run("SET client_min_messages = error; ALTER DATABASE postgres OWNER TO postgres");
    for parameters in
        ["", "schema=public&table=a", "schema=Odd%20'one", "table=a'b%5C$$", "search_path=ops"]
    {
        let url = format!("{}?{parameters}", server.url);
        assert!(core(&url).init().is_err());
        let script = core(&url).init_script().unwrap().unwrap();
        psql.run(&script.repeat(2));
        let client = connect(&format!("{url}&env=prod"));
        assert!(run_once(&client, "job").unwrap(), "{parameters}");
        assert_eq!(client.prune().unwrap(), 1);
        assert!(core(&url).init().unwrap().iter().all(|line| line.starts_with("found")));
    }
}

#[test]
fn inits_script_makes_no_table_beside_one_that_is_in_use() {
    let server = Server::start("postgres");
    let script = core(&server.url).init_script().unwrap().unwrap();
    sql(&server, &format!("{LOCK_TABLE};\n\\set ON_ERROR_STOP off\n{script}"));
    assert_eq!(sql(&server, TABLES), "public.shedlock");
}

#[test]
fn a_dump_and_its_restore_keep_locks_finished_work_and_the_markers() {
    let server = Server::start("postgres");
    let client = connect(&server.url);
    let _held = client.acquire("held", &hour()).unwrap();
    assert!(run_once(&client, "job").unwrap());
    server.tell("dump_and_restore");
    assert!(!run_once(&client, "job").unwrap());
    assert!(connect(&server.url).try_lock("held", &hour()).unwrap().is_none());
    assert_eq!(sql(&server, "SELECT count(*) FROM pg_collation WHERE collname ~ '^tslock'"), "2");
}
