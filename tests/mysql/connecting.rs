//! URLs, TLS and proxies.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;
use std::thread;

use tslock::{Client, Options};

use crate::MANUAL;
use crate::admin::{USER, is_oracles, sql};
use crate::database::{connect, doctor, examples, fails_with, is_refused, locks};
use crate::logins::{read_packet, write_packet};
use crate::support::{Server, eventually};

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
        ("mysql://app@127.0.0.1/app?useSSL=false&requireSSL=true&ssl=false", "contradict"),
        ("mysql://app@127.0.0.1/app?ssl_verify_cert=true", "ssl_verify_cert is not supported"),
        ("mysql://app:s3cret@127.0.0.1/app?password=s3cret", "password twice"),
        ("mysql://app@127.0.0.1/app?tabel=locks", "tabel"),
    ] {
        is_refused(url, cause);
    }
}

#[test]
fn other_clients_urls_work() {
    let server = Server::start("mysql");
    let (login, host) = ("app:s3cr%40t%2Fpass", format!("127.0.0.1:{}", server.ports[0]));
    for url in [
        format!("mariadb+pymysql://{login}@{host}/app?autocommit=false&charset=utf8"),
        format!("mysql://{login}@{host}/app?statement_cache_size=0&dateStrings=true&ssl=false"),
        format!("mysql://{login}@tcp({host})/app?loc=Local"),
        format!("mysql2://{login}@{host}/app?reconnect=true&encoding=utf8mb4&pool=5"),
        format!("jdbc:mysql://{host}/app?user=app&password=s3cr%40t/pass&useSSL=false"),
        format!("jdbc:mariadb://app@{host}/app?password=s3cr%40t/pass&sslMode=disable"),
        #[cfg(unix)]
        format!("mysql://root@/app?socket={}", crate::admin::socket(&server)),
    ] {
        locks(&connect(&url));
    }
    fails_with(&connect(&format!("mysql://{login}@{host}/other")), "refused the");
    assert_eq!(doctor(&format!("{}?ssl=false", server.url)), (true, vec!["unencrypted", "fsync"]));
    if !is_oracles() {
        for query in ["ssl-mode=required", "sslaccept=strict", "useSSL=true", "ssl=true"] {
            fails_with(&connect(&format!("{}?{query}", server.url)), "does not offer TLS");
        }
    }
}

#[test]
fn a_client_says_goodbye() {
    let server = Server::start("mysql");
    let status = |name: &str| sql(&server, &format!("SHOW GLOBAL STATUS LIKE '{name}'"));
    let before = status("Aborted_clients");
    for query in ["", "?ssl=false"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tslock"));
        command.args(["--url", &format!("{}{query}", server.url), "--timeout=20s"]);
        assert!(command.args(["run", "job", "--", "true"]).status().unwrap().success());
        doctor(&server.url);
    }
    eventually("all have left", || status("Threads_connected").ends_with("\t1"));
    assert_eq!(status("Aborted_clients"), before);
}

/// ProxySQL's usual rules send a query that starts with SELECT to a replica.
#[test]
fn no_query_looks_like_one_for_a_replica() {
    let server = Server::start("mysql");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let ports = [server.ports[0], listener.local_addr().unwrap().port()];
    let url = server.url.replace(&format!(":{}", ports[0]), &format!(":{}", ports[1]));
    let (sender, queries) = mpsc::channel();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut store, sender) =
                (TcpStream::connect(("127.0.0.1", ports[0])).unwrap(), sender.clone());
            let [mut from, mut to] = [&store, &client].map(|it| it.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to));
            thread::spawn(move || {
                while let Some((sequence, payload)) = read_packet(&mut client) {
                    if let (0, [3, query @ ..]) = (sequence, payload.as_slice()) {
                        let _ = sender.send(String::from_utf8_lossy(query).into_owned());
                    }
                    write_packet(&mut store, sequence, &payload);
                }
            });
        }
    });
    let url = format!("{url}?ssl=false");
    let client = connect(&url);
    assert!(client.run("job", &Options::new().once("v1"), |_| Ok::<_, ()>(())).unwrap().executed);
    assert!(client.list("").is_ok() && client.prune().is_ok() && doctor(&url).0);
    let queries = Vec::from_iter(queries.try_iter());
    assert!(queries.len() > 10);
    assert_eq!(queries.iter().find(|query| query.starts_with("SELECT")), None);
}

#[test]
fn tls_is_verified_as_the_url_says() {
    let server = Server::start_with("mysql", &["tls", "--require-secure-transport=ON"]);
    let (bare, authority) = server.url.split_once("?ca_file=").unwrap();
    assert_eq!(doctor(&server.url), (true, vec!["fsync"]));
    assert_eq!(doctor(&format!("{bare}?ssl-mode=REQUIRED")), (true, vec!["unverified", "fsync"]));
    locks(&connect(bare));
    locks(&connect(&format!("{bare}?tls=skip-verify")));
    locks(&connect(&format!("{bare}?useSSL=true&requireSSL=true")));
    for query in [
        "ssl-mode=VERIFY_IDENTITY",
        "sslMode=verify-full",
        "tls=true",
        "sslaccept=strict",
        "ssl=true",
        r#"ssl={"rejectUnauthorized":true}"#,
        "useSSL=true&verifyServerCertificate=true",
    ] {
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
#[cfg(unix)]
fn it_works_in_a_forked_child() {
    crate::database::a_forked_child_leaves_its_parents_connection_alone(&Server::start("mysql"));
}
