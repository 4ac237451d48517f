//! libpq's environment variables, which only another process can be given safely.

#![cfg(feature = "cli")]

use std::fs;

use crate::command::complaint;
use crate::psql::{folder, sql, url};
use crate::support::Server;

#[test]
fn a_variable_that_would_take_psql_elsewhere_is_an_error_that_names_both() {
    let server = Server::start("postgres");
    let (port, socket) = (server.ports[0], folder(&server).display().to_string());
    let no_database = format!("postgres://app@127.0.0.1:{port}");
    let no_port = format!("postgres://app@/postgres?host={socket}");
    // Without the check, it is still refused, and never reaches the machine's own socket.
    let no_host = format!("postgres://app@/postgres?port={port}&unknown=1");
    for (url, variable, value, default) in [
        (&no_database, "PGDATABASE", "billing", "\"app\""),
        (&no_port, "PGPORT", "5433", "\"5432\""),
        (&no_host, "PGHOST", "db.invalid", if cfg!(windows) { "\"localhost" } else { "\"/" }),
        (&server.url, "PGHOSTADDR", "127.0.0.2", "\"127.0.0.1\""),
        (&format!("postgres://127.0.0.1:{port}"), "PGUSER", "someone-else", "no user"),
    ] {
        let said = complaint(folder(&server), url, &[(variable, value)]);
        assert!(said.contains(&format!("{variable} is {value:?}")), "{said}");
        assert!(said.contains(default), "{said}");
    }
    let others = [("PGDATABASE", "x"), ("PGHOST", "db.invalid"), ("PGPORT", "1"), ("PGUSER", "x")];
    assert_eq!(complaint(folder(&server), &server.url, &others), "");
    let no_user = format!("postgres://127.0.0.1:{port}/postgres");
    assert_eq!(
        complaint(folder(&server), &no_user, &[("PGUSER", "app"), ("PGPASSWORD", "s3cr@t/pass")]),
        ""
    );
}

#[test]
fn no_password_goes_out_against_what_the_variables_ask() {
    let server = Server::start_with("postgres", &["--log_connections=on"]);
    for (variable, value, cause) in [
        ("PGSSLMODE", "verify-full", "does not offer TLS"),
        ("PGSSLMODE", " Require\n", "does not offer TLS"),
        ("PGSSLMODE", "on", "PGSSLMODE is \"on\""),
        ("PGREQUIRESSL", "1", "does not offer TLS"),
        ("PGSSLNEGOTIATION", "direct", "does not offer TLS"),
        ("PGSSLROOTCERT", "system", "does not offer TLS"),
        ("PGCHANNELBINDING", "require", "did not use channel binding"),
        ("PGREQUIREAUTH", "md5", "rules out"),
        ("PGGSSENCMODE", "require", "PGGSSENCMODE is"),
        ("PGSSLCRL", "revoked.pem", "PGSSLCRL is set"),
        ("PGSERVICE", "billing", "PGSERVICE is set"),
    ] {
        let said = complaint(folder(&server), &server.url, &[(variable, value)]);
        assert!(said.contains(cause), "{variable}: {said}");
    }
    let has_logged_in = || {
        fs::read_to_string(folder(&server).join("log")).unwrap().contains("authorized: user=app")
    };
    assert!(!has_logged_in());
    let overruled = [("PGSSLMODE", "verify-full"), ("PGSSLROOTCERT", "system")];
    assert_eq!(complaint(folder(&server), &url(&server, "sslmode=disable"), &overruled), "");
    assert!(has_logged_in());
}

#[test]
fn the_authority_may_come_from_a_variable_or_the_home_folder() {
    let server = Server::start("postgres-tls");
    let (plain, home) = (url(&server, "").replace("127.0.0.1", "localhost"), folder(&server));
    let (verify, authority) = (("PGSSLMODE", "verify-full"), home.join("ca.pem"));
    assert!(complaint(folder(&server), &plain, &[verify]).contains("UnknownIssuer"));
    let root = ("PGSSLROOTCERT", authority.to_str().unwrap());
    assert_eq!(complaint(folder(&server), &plain, &[verify, root]), "");
    let usual = home.join(if cfg!(windows) { "postgresql" } else { ".postgresql" });
    fs::create_dir(&usual).unwrap();
    fs::copy(&authority, usual.join("root.crt")).unwrap();
    assert_eq!(complaint(folder(&server), &plain, &[verify]), "");

    sql(&server, "ALTER SYSTEM SET ssl_max_protocol_version = 'TLSv1.2'");
    server.tell("restart");
    let newest = ("PGSSLMINPROTOCOLVERSION", "TLSv1.3");
    assert!(complaint(folder(&server), &plain, &[newest]).contains("TLS handshake"));
}
