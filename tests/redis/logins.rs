//! Logins, rights and TLS.

use crate::database::{connect, doctor, fails_with, hour, locks};
use crate::support::{Server, eventually, secs};
use crate::{KEY, Peer, answering};

#[test]
fn only_the_url_turns_verification_off_and_doctor_says_so() {
    let server = Server::start("redis-tls");
    let (url, authority) = server.url.split_once("?ca_file=").unwrap();
    for query in ["ssl_cert_reqs=none", "ssl_cert_reqs=CERT_NONE", "skip_verify=true"] {
        let checkup = doctor(&format!("{url}?{query}"));
        assert_eq!(checkup, (true, vec!["persistence", "unverified"]));
    }
    for query in [
        "ssl_cert_reqs=required",
        "ssl_cert_reqs=optional",
        "ssl_check_hostname=False",
        "skip_verify=false",
    ] {
        fails_with(&connect(&format!("{url}?{query}")), "failed the TLS handshake");
        locks(&connect(&format!("{url}?{query}&ssl_ca_certs={authority}")));
    }
    locks(&connect(&format!(
        "{}&ssl=True&ssl_min_version=772",
        server.url.replace("rediss", "redis")
    )));
}

#[test]
fn a_client_certificate_is_presented() {
    let server = Server::start_with("redis-tls", &["yes"]);
    fails_with(&connect(&server.url), "CertificateRequired");
    let file = |name| server.url.split_once("ca_file=").unwrap().1.replace("ca.pem", name);
    let (certificate, key) = (file("server.pem"), file("server.key"));
    locks(&connect(&format!("{}&ssl_certfile={certificate}&ssl_keyfile={key}", server.url)));
}

#[test]
fn calls_share_an_old_connection_while_new_ones_are_refused() {
    let server = Server::start("redis");
    let mut peer = Peer::of(&server);
    peer.run("ACL SETUSER app on >s3cret ~* +@all");
    let client = connect(&server.relay_url().replace("//", "//app:s3cret@"));
    locks(&client);
    peer.run("ACL SETUSER app <s3cret >other");
    server.send(serde_json::json!(["relay.delay_replies", 0.01]));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..10).for_each(|_| assert_eq!(client.status("job").unwrap(), None)));
        }
    });
    assert!(peer.ask::<String>("INFO errorstats").contains("WRONGPASS"), "it tried for more");
}

#[test]
fn a_release_that_is_denied_is_not_tried_for_ever() {
    let server = Server::start("redis");
    let (mut peer, client) = (Peer::of(&server), connect(&server.url));
    let lock = client.acquire("job", &hour()).unwrap();
    peer.run("ACL SETUSER default -eval");
    lock.unlock().unwrap_err();
    drop(lock);
    client.close();
    let mut denials = || peer.ask::<String>("INFO errorstats");
    let before = denials();
    std::thread::sleep(secs(2));
    assert!(before.contains("NOPERM") && denials() == before, "{before}");
}

#[test]
fn protected_mode_is_quoted() {
    // It spares only 127.0.0.1 and ::1, so the client is played what 127.0.0.2 is told.
    let server = Server::start_with("redis", &["--protected-mode", "yes"]);
    let greeting = server.tell("greeting_for_strangers");
    fails_with(&answering(&[greeting.as_str().unwrap()]), "running in protected mode");
}

#[test]
fn a_wrong_login_or_a_missing_right_is_named_and_shows_no_password() {
    let server = Server::start("redis");
    let mut peer = Peer::of(&server);
    let with = |login: &str| connect(&server.url.replace("//", &format!("//{login}@")));
    fails_with(&with(":s3cret"), "it has no password");

    peer.run("CONFIG SET requirepass s3cret");
    locks(&with(":s3cret"));
    assert!(doctor(&server.url.replace("//", "//:s3cret@")).1.contains(&"unencrypted"));
    fails_with(&connect(&server.url), "wants a login");
    for login in [":s3cret-not", "s3cret", "nobody:s3cret"] {
        fails_with(&with(login), "refused the login");
    }

    peer.run("ACL SETUSER narrow on >s3cret ~other:* +@all");
    fails_with(&with("narrow:s3cret"), "the user needs ~job-lock:*");
}

#[test]
fn a_lock_that_could_not_be_released_is_never_taken() {
    let refuses = |server: &Server, command: &str| {
        let message = fails_with(&connect(&server.url), "refused the request");
        let (problem, _hint) = message.split_once("hint:").unwrap();
        assert!(problem.to_uppercase().contains(command), "{message}");
        eventually("nothing is left", || !Peer::of(server).ask::<bool>(&format!("EXISTS {KEY}")));
    };
    let server = Server::start("redis");
    for command in ["EVAL", "DEL", "PEXPIRE", "GET"] {
        Peer::of(&server).run(&format!("ACL SETUSER default +@all -{command}"));
        refuses(&server, command);
        refuses(&Server::start_with("redis", &["--rename-command", command, ""]), command);
    }
}

#[test]
fn a_server_that_repeats_the_login_back_does_not_get_it_shown() {
    let server = Server::start_with("redis", &["--rename-command", "AUTH", ""]);
    fails_with(&connect(&server.url.replace("//", "//:s3cret@")), "refused the login");
}

#[test]
fn tls_verifies_the_server_and_its_absence_gets_a_hint() {
    let server = Server::start("redis-tls");
    let untrusting = server.url.split('?').next().unwrap();
    fails_with(&connect(untrusting), "failed the TLS handshake");
    fails_with(&connect(&untrusting.replace("rediss", "redis")), "use rediss://");
}
