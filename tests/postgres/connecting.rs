//! Logins and connections.

use std::fs;
use std::thread;

use tslock::Client;

use crate::database::{self, canned, connect, fails_with, hour, locks};
use crate::psql::{Psql, folder, sql};
use crate::support::{Server, eventually, secs};

#[cfg(unix)]
fn chmod(file: &std::path::Path, mode: u32) {
    fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap();
}

#[test]
fn a_wrong_login_is_named_and_shows_no_password() {
    for kind in ["postgres", "postgres-pgbouncer"] {
        let server = Server::start(kind);
        fails_with(&connect(&server.url.replace("pass@", "wrong@")), "authentication failed");
        fails_with(&connect(&server.url.replace(":s3cr%40t%2Fpass", "")), "password missing");
        fails_with(&connect(&format!("{}-not", server.url)), "postgres-not");
    }
}

#[test]
fn a_reply_outside_the_protocol_is_an_error() {
    let huge = [&b"R\x7f\xff\xff\xff"[..], &[0; 300_000]].concat();
    for (sslmode, reply, cause) in [
        (
            "prefer",
            b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec(),
            "did not answer as PostgreSQL does",
        ),
        ("disable", b"R\0\0\0\0".to_vec(), "could not be understood"),
        ("disable", huge, "too large"),
    ] {
        let port = canned(vec![reply]);
        fails_with(&connect(&format!("postgres://app@127.0.0.1:{port}?sslmode={sslmode}")), cause);
    }
}

#[test]
fn rows_without_end_are_an_error() {
    let logged_in = b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I";
    let wide = [&b"D\0\x01\0\x0a\0\x01\0\x01\0\0"[..], &[b'x'; 65_536]].concat();
    for rows in [b"D\0\0\0\x06\0\0".repeat(400_000), wide.repeat(200)] {
        let port = canned(vec![[&logged_in[..], &rows].concat()]);
        let url = format!("postgres://app@127.0.0.1:{port}?sslmode=disable");
        fails_with(&connect(&url), "too large");
    }
}

#[test]
fn a_password_file_is_read_for_each_connection_on_each_store() {
    let kinds: &[(_, &[_])] = &[
        ("postgres", &[]),
        #[cfg(feature = "redis")]
        ("redis-acl", &[]),
        #[cfg(feature = "memcached")]
        ("memcached-sasl", &[]),
        #[cfg(feature = "mysql")]
        ("mysql", &[]),
        #[cfg(feature = "etcd")]
        ("etcd", &["login"]),
    ];
    for (kind, arguments) in kinds {
        let server = Server::start_with(kind, arguments);
        let file = tempfile::NamedTempFile::new().unwrap();
        let url = server.url.replace(":s3cr%40t%2Fpass", "");
        let mark = if url.contains('?') { '&' } else { '?' };
        let client = connect(&format!("{url}{mark}password_file={}", file.path().display()));
        fs::write(&file, "s3cr-old\n").unwrap();
        fails_with(&client, "login");
        fs::write(&file, "s3cr@t/pass\n").unwrap();
        #[cfg(unix)]
        chmod(file.path(), 0o644);
        locks(&client);
    }
}

#[test]
fn a_connection_that_the_server_ended_is_replaced() {
    let server = Server::start("postgres");
    let client = connect(&server.url);
    locks(&client);
    let ours = "FROM pg_stat_activity WHERE usename = 'app'";
    assert_eq!(sql(&server, &format!("SELECT pg_terminate_backend(pid) {ours}")), "t");
    eventually("it has ended", || sql(&server, &format!("SELECT count(*) {ours}")) == "0");
    locks(&client);
}

#[test]
fn async_calls_share_round_trips_unless_a_pooler_is_in_the_way() {
    let on_one_connection =
        |kind| database::take_many_at_once_with(&Server::start(kind), "?max_connections=1");
    let direct = on_one_connection("postgres");
    assert!(direct < 80, "{direct}");
    let pooled = on_one_connection("postgres-pgbouncer");
    assert!(pooled >= 100, "{pooled}");
}

#[test]
#[cfg(unix)]
fn a_forked_child_leaves_its_parents_connection_alone() {
    database::a_forked_child_leaves_its_parents_connection_alone(&Server::start("postgres-tls"));
}

#[test]
fn calls_work_inside_a_tokio_runtime() {
    database::calls_work_inside_a_tokio_runtime(&Server::start("postgres"));
}

#[test]
fn each_kind_of_password_works_unless_require_auth_rules_it_out() {
    let server = Server::start("postgres");
    sql(&server, "SET password_encryption = md5; CREATE ROLE old LOGIN IN ROLE app PASSWORD 'x'");
    let old = server.url.replace("app:s3cr%40t%2Fpass", "old:x");
    for (method, url) in [("scram-sha-256", &server.url), ("md5", &old), ("password", &old)] {
        let rules = format!("local all all trust\nhost all all all {method}\n");
        fs::write(folder(&server).join("data/pg_hba.conf"), rules).unwrap();
        server.tell("restart");
        locks(&connect(&format!("{url}?require_auth={method}")));
        locks(&connect(&format!("{url}?require_auth=!none")));
        fails_with(&connect(&format!("{url}?require_auth=!{method}")), "require_auth rules out");
    }
}

#[test]
fn a_server_that_skips_its_half_of_scram_is_refused() {
    let skips = b"R\0\0\0\x17\0\0\0\x0aSCRAM-SHA-256\0\0R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I";
    let url = format!("postgres://app:x@127.0.0.1:{}?sslmode=disable", canned(vec![skips.into()]));
    fails_with(&connect(&url), "could not be logged in to");
}

#[cfg(feature = "cli")]
#[test]
fn the_password_may_come_from_the_environment_or_the_password_file() {
    let (server, home) = (Server::start("postgres"), tempfile::tempdir().unwrap());
    sql(&server, r"ALTER ROLE app PASSWORD 's3cr:e\t'");
    let url = server.url.replace(":s3cr%40t%2Fpass", "");
    let complaint =
        |url: &str, variables: &[(&str, &str)]| crate::command::complaint(&home, url, variables);
    assert!(complaint(&url, &[]).contains("password missing"));
    assert_eq!(complaint(&url, &[("PGPASSWORD", r"s3cr:e\t")]), "");
    assert!(
        complaint(&server.url, &[("PGPASSWORD", r"s3cr:e\t")]).contains("authentication failed")
    );

    let name = if cfg!(windows) { "postgresql/pgpass.conf" } else { ".pgpass" };
    let (file, port) = (home.path().join(name), server.ports[0]);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let lines = [
        "#*:*:*:*:s3cr-comment",
        "127.0.0.1:1:*:*:s3cr-port",
        r"\*:*:*:*:s3cr-star",
        "*:*:*:other:s3cr-user",
        &format!(r"127.0.0.1:{port}:*:app:s3cr\:e\\t"),
        "*:*:*:*:s3cr-later",
    ];
    fs::write(&file, lines.join("\r\n")).unwrap();
    #[cfg(unix)]
    {
        chmod(&file, 0o640);
        assert!(complaint(&url, &[]).contains("chmod 600"));
        chmod(&file, 0o600);
    }
    assert_eq!(complaint(&url, &[]), "");

    let moved = home.path().join("moved").display().to_string();
    fs::rename(&file, &moved).unwrap();
    assert_eq!(complaint(&url, &[("PGPASSFILE", &moved)]), "");
    assert_eq!(complaint(&format!("{url}?passfile={moved}"), &[]), "");
}

#[test]
fn a_server_that_is_slow_to_wake_needs_a_longer_timeout_and_the_error_says_so() {
    let server = Server::start_with("postgres", &["--pre_auth_delay=3"]);
    let url = format!("{}?connect_timeout=15", server.url);
    fails_with(&Client::connect(&url).unwrap(), "lengthen ?timeout=");
    locks(&Client::connect(&format!("{url}&timeout=15s")).unwrap());
}

#[test]
fn a_client_makes_do_with_the_connections_that_the_url_or_the_server_allows() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    let crowd = |client: &Client| {
        let work = |name: String| {
            (0..5).all(|_| client.acquire(&name, &hour()).unwrap().unlock().unwrap())
        };
        thread::scope(|scope| {
            let threads: Vec<_> =
                (0..12).map(|it| scope.spawn(move || work(it.to_string()))).collect();
            assert!(threads.into_iter().all(|thread| thread.join().unwrap()));
        });
    };
    let ours = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app'";
    for parameter in ["max_connections", "connection_limit"] {
        let client = connect(&format!("{}?{parameter}=2", server.url));
        crowd(&client);
        assert!(psql.run(ours).parse::<u32>().unwrap() <= 2);
        client.close();
        eventually("they have ended", || psql.run(ours) == "0");
    }
    psql.run("ALTER ROLE app CONNECTION LIMIT 1");
    let client = connect(&server.url);
    locks(&client);
    crowd(&client);
    let second = Client::builder().url(&server.url).timeout(secs(4)).connect().unwrap();
    fails_with(&second, "too many connections");
}

#[test]
fn statements_are_prepared_only_on_a_direct_connection() {
    let server = Server::start_with("postgres", &["--log_statement=all"]);
    let has_prepared =
        || fs::read_to_string(folder(&server).join("log")).unwrap().contains("execute take:");
    locks(&connect(&format!("{}?pgbouncer=true", server.url)));
    assert!(!has_prepared());
    locks(&connect(&server.url));
    assert!(has_prepared());
}
