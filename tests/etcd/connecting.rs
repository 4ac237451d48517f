//! URLs, logins, TLS, and answers that are not etcd's.

use tslock::{Client, Options};

use crate::database::{canned, connect, doctor, examples, fails_with, is_refused, locks};
use crate::etcdctl;
use crate::support::Server;

const MANUAL: &str = include_str!("../../docs/etcd.md");

#[test]
fn the_manuals_urls_are_valid_and_mistakes_are_named() {
    let urls = examples(MANUAL, "text").next().unwrap();
    urls.lines().for_each(|url| drop(Client::connect(url).unwrap()));
    for (url, cause) in [
        ("etcd://", "no etcd member"),
        ("etcd://app:s3cret@127.0.0.1/locks", "no path"),
        ("etcd://127.0.0.1?cacert=ca.pem", "etcds://"),
        ("etcds://127.0.0.1?cert=a.pem", "go together"),
        ("etcds://127.0.0.1?certt=a.pem", "certt"),
    ] {
        is_refused(url, cause);
    }
}

#[test]
fn the_manuals_role_is_enough_and_what_is_missing_is_named() {
    let server = Server::start_with("etcd", &["login"]);
    let as_root = |command: &str| {
        let words = Vec::from_iter(command.split(' ').skip(1).chain(["--user=root:s3cr@t/pass"]));
        etcdctl(&server, &words);
    };
    let client = connect(&server.url);
    locks(&client);
    fails_with(&connect(&server.url.replace("pass@", "wrong@")), "refused the login");
    fails_with(&connect(&format!("etcd://127.0.0.1:{}", server.ports[0])), "wants a login");

    as_root("etcdctl role delete app");
    fails_with(&client, "readwrite on the prefixes");
    assert!(!etcdctl(&server, &["lease", "list", "--user=root:s3cr@t/pass"]).contains('\n'));
    examples(MANUAL, "sh").flat_map(str::lines).for_each(as_root);
    assert!(client.run("job", &Options::new().once("v1"), |_| Ok::<_, ()>(())).unwrap().executed);
    assert_eq!(client.list("").unwrap().len(), 1);

    // This ends every login.
    as_root("etcdctl auth disable");
    let early = connect(&server.url);
    locks(&early);
    etcdctl(&server, &["auth", "enable"]);
    locks(&client);
    locks(&early);
    assert_eq!(doctor(&server.url), (true, vec!["unencrypted", "few_members"]));
}

#[test]
fn tls_is_verified_and_takes_a_client_certificate() {
    let server = Server::start_with("etcd", &["tls", "client-certificate", "login"]);
    assert_eq!(doctor(&server.url), (true, vec!["few_members"]));
    let (bare, parameters) = server.url.split_once('?').unwrap();
    let (authority, identity) = parameters.split_once('&').unwrap();
    fails_with(&connect(&format!("{bare}?{identity}")), "TLS handshake");
    fails_with(&connect(&format!("{bare}?{authority}")), "client certificate");
    fails_with(&connect(&bare.replace("etcds:", "etcd:")), "etcds://");
    fails_with(&connect(&server.url.replace("/client.", "/server.")), "Common Name");
    let unverified = format!("{bare}?{identity}&insecure-skip-tls-verify=true");
    assert_eq!(doctor(&unverified), (true, vec!["unverified", "few_members"]));
}

#[test]
fn another_servers_answer_is_an_error_and_never_a_grant_or_a_skip() {
    let answer = |status, body: &str| {
        format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    };
    for (reply, cause) in [
        (answer(200, "{}"), "did not answer as etcd does"),
        (answer(200, r#"{"succeeded":true}"#), "did not answer as etcd does"),
        (answer(404, "not found"), "JSON gateway"),
        (answer(503, ""), "status 503"),
        (answer(429, ""), "status 429"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n".into(), "far too large"),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n".into(), "not HTTP"),
        ("-ERR".into(), "not HTTP"),
    ] {
        fails_with(&connect(&format!("etcd://127.0.0.1:{}", canned(vec![reply.into()]))), cause);
    }
}

#[test]
#[cfg(unix)]
fn it_works_in_a_forked_child() {
    crate::database::a_forked_child_leaves_its_parents_connection_alone(&Server::start("etcd"));
}
