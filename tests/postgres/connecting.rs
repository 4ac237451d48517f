//! URLs, logins and TLS.

use std::fs;
use std::process::Command;

use crate::PAGE;
use crate::database::{self, canned, connect, examples, fails_with, is_refused, locks};
use crate::psql::{Psql, folder, sql};
use crate::support::{Server, eventually};

fn url(server: &Server, parameters: &str) -> String {
    format!("postgres://app:s3cr%40t%2Fpass@127.0.0.1:{}/postgres?{parameters}", server.ports[0])
}

/// Locks, and tells whether that went over TLS.
#[track_caller]
fn is_encrypted(server: &Server, parameters: &str) -> bool {
    let client = connect(&url(server, parameters));
    locks(&client);
    let newest = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                  WHERE application_name = 'tslock' ORDER BY backend_start DESC LIMIT 1";
    sql(server, newest) == "t"
}

/// Gives the server a certificate that signs itself, and is not for loopback.
fn replace_certificate(server: &Server, key_and_digest: &str) {
    let request = "req -x509 -nodes -subj /CN=elsewhere -keyout server.key -out server.pem \
                   -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:elsewhere.invalid";
    let mut openssl = Command::new("openssl");
    openssl.current_dir(folder(server)).args(request.split(' ')).args(key_and_digest.split(' '));
    assert!(openssl.output().unwrap().status.success());
    server.tell("restart");
}

#[test]
fn the_pages_urls_work() {
    let server = Server::start("postgres-tls");
    sql(&server, "ALTER ROLE app PASSWORD 'secret'; CREATE SCHEMA ops AUTHORIZATION app");
    let (port, folder) = (server.ports[0], folder(&server).display().to_string());
    for example in examples(PAGE, "text").next().unwrap().lines() {
        let url = example
            .replace("db:5432", &format!("localhost:{port}"))
            .replace("/billing", "/postgres")
            .replace("/etc/ssl/db", &folder)
            .replace("/run/postgresql", &format!("{folder}&port={port}"));
        locks(&connect(&url));
    }
    assert_eq!(sql(&server, "SELECT name FROM ops.locks"), "prod:job");
}

#[test]
fn libpqs_parameters_mean_what_they_do_there() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    psql.run("ALTER ROLE app PASSWORD 'a+b c'; CREATE SCHEMA ops AUTHORIZATION app");
    let port = server.ports[0];
    let client = connect(&format!(
        "postgresql://other@other.invalid/other?host=127.0.0.1&port={port}&user=app\
         &password=a+b%20c&dbname=postgres&application_name=billing&connect_timeout=30\
         &options=-c%20search_path%3Dops&target_session_attrs=read-write&gssencmode=disable"
    ));
    locks(&client);
    assert_eq!(psql.run("SELECT name FROM ops.shedlock"), "job");
    let user = "SELECT usename FROM pg_stat_activity WHERE application_name = 'billing'";
    assert_eq!(psql.run(user), "app");

    let socket = folder(&server).display().to_string().replace('/', "%2F");
    locks(&connect(&format!("postgres://app@{socket}:{port}/postgres?sslmode=require&schema=ops")));

    server.tell("freeze");
    fails_with(&connect(&url(&server, "connect_timeout=1")), "within the URL's connect_timeout");
}

#[test]
fn what_cannot_be_honoured_is_refused_with_its_cause() {
    for (rest, cause) in [
        (",other.invalid/db", "several hosts"),
        ("?host=a.invalid,b.invalid", "several hosts"),
        ("?port=big", "port is \"big\""),
        ("?connect_timeout=5s", "connect_timeout is \"5s\""),
        ("?sslmode=on", "sslmode is \"on\""),
        ("?sslmode=verify-ca", "needs sslrootcert"),
        ("?sslmode=disable&ca_file=ca.pem", "sslmode is disable"),
        ("?sslrootcert=a.pem&ca_file=b.pem", "both"),
        ("?sslkey=me.key", "no sslcert"),
        ("?sslmod=require", "unknown parameter \"sslmod\""),
        ("?target_session_attrs=standby", "target_session_attrs is"),
        ("?gssencmode=require", "gssencmode is"),
    ] {
        is_refused(&format!("postgres://app:s3cret@db.invalid{rest}"), cause);
    }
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
fn a_server_without_tls_will_do_unless_tls_is_required() {
    let server = Server::start("postgres");
    for parameters in ["", "sslmode=disable", "sslmode=allow", "sslmode=PREFER"] {
        assert!(!is_encrypted(&server, parameters));
    }
    for parameters in ["sslmode=require", "sslmode=verify-full", "sslmode=prefer&ca_file=ca.pem"] {
        fails_with(&connect(&url(&server, parameters)), "does not offer TLS");
    }
    fails_with(&connect(&url(&server, "channel_binding=require")), "did not use channel binding");
}

#[test]
fn allow_and_prefer_take_whichever_way_the_server_lets_in() {
    let server = Server::start("postgres-tls");
    let encrypted =
        |modes: [&str; 2]| modes.map(|it| is_encrypted(&server, &format!("sslmode={it}")));
    assert_eq!(encrypted(["allow", "prefer"]), [false, true]);
    assert_eq!(encrypted(["disable", "require"]), [false, true]);
    for (only, expected, refused) in [("hostssl", true, "disable"), ("hostnossl", false, "require")]
    {
        let rules = format!("local all all trust\n{only} all all all scram-sha-256\n");
        fs::write(folder(&server).join("data/pg_hba.conf"), rules).unwrap();
        server.tell("restart");
        assert_eq!(encrypted(["allow", "prefer"]), [expected; 2]);
        fails_with(&connect(&url(&server, &format!("sslmode={refused}"))), "no pg_hba.conf entry");
        let wrong = url(&server, "").replace("pass@", "wrong@");
        fails_with(&connect(&wrong), "password authentication failed");
    }
}

#[test]
fn each_sslmode_checks_as_much_as_it_says() {
    let server = Server::start("postgres-tls");
    replace_certificate(&server, "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1");
    let path = |name| folder(&server).join(name).display().to_string();
    let (right, wrong) = (path("server.pem"), path("ca.pem"));
    for parameters in [
        "sslmode=require".to_owned(),
        format!("sslrootcert={right}"),
        format!("sslmode=verify-ca&ca_file={right}"),
    ] {
        assert!(is_encrypted(&server, &parameters));
    }
    for (parameters, cause) in [
        (format!("sslmode=verify-full&sslrootcert={right}"), "not valid for name"),
        (format!("ca_file={right}"), "not valid for name"),
        (format!("sslmode=verify-ca&sslrootcert={wrong}"), "UnknownIssuer"),
        (format!("sslmode=require&sslrootcert={wrong}"), "UnknownIssuer"),
        (format!("sslmode=prefer&sslrootcert={wrong}"), "UnknownIssuer"),
        ("sslmode=verify-full".to_owned(), "UnknownIssuer"),
        ("sslrootcert=system".to_owned(), "UnknownIssuer"),
    ] {
        fails_with(&connect(&url(&server, &parameters)), cause);
    }
}

#[test]
fn channel_binding_follows_the_certificates_signature() {
    let server = Server::start("postgres-tls");
    for key in ["-newkey rsa:2048", "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1"] {
        for digest in ["-sha1", "-sha256", "-sha384", "-sha512"] {
            replace_certificate(&server, &format!("{key} {digest}"));
            locks(&connect(&url(&server, "sslmode=require&channel_binding=require")));
        }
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
fn a_forked_child_leaves_its_parents_connection_alone() {
    database::a_forked_child_leaves_its_parents_connection_alone(&Server::start("postgres-tls"));
}

#[test]
fn calls_work_inside_a_tokio_runtime() {
    database::calls_work_inside_a_tokio_runtime(&Server::start("postgres"));
}
