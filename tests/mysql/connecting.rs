//! URLs, logins and TLS.

use std::io::Write;
use std::net::TcpListener;

use tslock::Client;

use crate::MANUAL;
use crate::admin::{USER, is_oracles, socket, sql};
use crate::database::{self, connect, doctor, examples, fails_with, is_refused, locks};
use crate::support::Server;

#[test]
fn the_manuals_urls_are_valid_and_mistakes_are_named() {
    let urls = examples(MANUAL, "text").next().unwrap();
    urls.lines().for_each(|url| drop(Client::connect(url).unwrap()));
    for (url, cause) in [
        ("mysql://app:s3cret@127.0.0.1", "no database"),
        ("mysql://127.0.0.1/app", "no user"),
        ("mysql://app@/app", "no server"),
        ("mysql://app@127.0.0.1,127.0.0.1/app", "one server"),
        ("mysql://app%00x@127.0.0.1/app", "%00"),
        ("mysql://app@127.0.0.1/app?table=a.b", "no dot"),
        ("mysql://app@127.0.0.1/app?ssl-mode=on", "VERIFY_IDENTITY"),
        ("mysql://app@127.0.0.1/app?ssl-mode=verify_ca", "needs a ca_file"),
        ("mysql://app@127.0.0.1/app?ssl-cert=a.pem", "go together"),
        ("mysql://app@127.0.0.1/app?max_connections=0", "1 to 1000"),
        ("mysql://app@127.0.0.1/app?ssl-mode=DISABLED&ssl_mode=REQUIRED", "ssl-mode twice"),
        ("mysql://app@127.0.0.1/app?ssl-mode=DISABLED&tls=true", "contradict"),
        ("mysql://app@127.0.0.1/app?useSSL=true", "useSSL is not supported"),
        ("mysql://app@127.0.0.1/app?allowPublicKeyRetrieval=false", "must be true"),
        ("mysql://127.0.0.1/app?user=app&password=s3cret", "user is not supported"),
        ("mysql://app@127.0.0.1/app?tabel=locks", "tabel"),
    ] {
        is_refused(url, cause);
    }
}

#[test]
fn each_way_to_log_in_works_or_says_why_not() {
    let server = Server::start("mysql");
    // On MySQL, a user's first login sends the password itself, and the next finds it cached.
    for mode in ["DISABLED", "DISABLED", "PREFERRED"] {
        locks(&connect(&format!("{}?ssl-mode={mode}", server.url)));
    }
    sql(&server, "FLUSH PRIVILEGES");
    locks(&connect(&server.url.replace("mysql:", "mariadb+pymysql:")));
    let tuning = "autocommit=false&statement_cache_size=0&dateStrings=true&loc=Local\
        &serverTimezone=UTC&allowPublicKeyRetrieval=true";
    locks(&connect(&format!("{}?{tuning}", server.url)));
    locks(&connect(&format!("mysql://root@/app?socket={}", socket(&server))));
    fails_with(&connect(&server.url.replace("pass@", "wrong@")), "refused the login");
    fails_with(
        &connect(&server.url.replace("/app", "/other").replace("//other", "//app")),
        "other",
    );

    let method = if is_oracles() {
        "WITH sha256_password BY 'x'"
    } else {
        sql(&server, "INSTALL SONAME 'auth_ed25519'");
        fails_with(&connect(&format!("{}?ssl-mode=required", server.url)), "does not offer TLS");
        "VIA ed25519 USING PASSWORD('x')"
    };
    sql(&server, &format!("ALTER USER {USER} IDENTIFIED {method}"));
    fails_with(&connect(&server.url), "a login method that tslock lacks");
}

#[test]
fn tls_is_verified_as_the_url_says() {
    let server = Server::start_with("mysql", &["tls", "--require-secure-transport=ON"]);
    let (bare, authority) = server.url.split_once("?ca_file=").unwrap();
    assert_eq!(doctor(&server.url), (true, vec!["fsync"]));
    assert_eq!(doctor(&format!("{bare}?ssl-mode=REQUIRED")), (true, vec!["unverified", "fsync"]));
    locks(&connect(bare));
    locks(&connect(&format!("{bare}?tls=skip-verify")));
    for query in
        ["ssl-mode=VERIFY_IDENTITY", "sslMode=VERIFY_IDENTITY", "tls=true", "sslaccept=strict"]
    {
        fails_with(&connect(&format!("{bare}?{query}")), "TLS handshake");
        locks(&connect(&format!("{bare}?{query}&sslcert={authority}")));
    }
    fails_with(&connect(&format!("{bare}?ssl-mode=DISABLED")), "refused the login");

    sql(&server, &format!("ALTER USER {USER} REQUIRE X509"));
    fails_with(&connect(&server.url), "refused the login");
    let [certificate, key] = ["server.pem", "server.key"].map(|it| authority.replace("ca.pem", it));
    locks(&connect(&format!("{}&ssl-cert={certificate}&ssl-key={key}", server.url)));
}

#[test]
fn a_greeting_that_is_not_mysqls_is_an_error() {
    for (greeting, cause) in [
        (&b"SSH-2.0-OpenSSH\r\n"[..], "not MySQL's protocol"),
        (b"\x03\0\0\0\x0a8\0", "not MySQL's protocol"),
        (b"\0\0\0\0", "not MySQL's protocol"),
        (b"\x08\0\0\0\xff\x6a\x04Host?", "refused the login: Host?"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("mysql://app:s3cret@{}/app", listener.local_addr().unwrap());
        let server = std::thread::spawn(move || listener.accept().unwrap().0.write_all(greeting));
        fails_with(&connect(&url), cause);
        server.join().unwrap().unwrap();
    }
}

#[test]
fn it_works_in_a_forked_child() {
    database::a_forked_child_leaves_its_parents_connection_alone(&Server::start("mysql"));
}
