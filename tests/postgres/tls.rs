//! Encryption, and certificates of the kinds that people make for themselves.

use std::fs;
use std::process::Command;

use crate::database::{connect, doctor, fails_with, locks};
use crate::psql::{folder, sql, url};
use crate::support::Server;

const EC: &str = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1";

/// Locks, and tells whether that went over TLS.
#[track_caller]
fn is_encrypted(server: &Server, parameters: &str) -> bool {
    let client = connect(&url(server, parameters));
    locks(&client);
    let newest = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                  WHERE application_name = 'tslock' ORDER BY backend_start DESC LIMIT 1";
    sql(server, newest) == "t"
}

fn openssl(server: &Server, arguments: &str) {
    let mut openssl = Command::new("openssl");
    let output = openssl.current_dir(folder(server)).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn path(server: &Server, name: &str) -> String {
    folder(server).join(name).display().to_string()
}

/// Gives the server a certificate that signs itself, and is not for loopback.
fn replace_certificate(server: &Server, key_and_digest: &str) {
    let request = "req -x509 -nodes -subj /O=test/CN=localhost -keyout server.key -out server.pem \
                   -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:elsewhere.invalid";
    openssl(server, &format!("{request} {key_and_digest}"));
    server.tell("restart");
}

/// Makes `file`.pem and `file`.key as PostgreSQL's manual does, which gives X.509 version 1.
fn issue(server: &Server, file: &str, name: &str, days: i32) {
    openssl(server, &format!("req -new -nodes {EC} -subj /CN={name} -keyout {file}.key -out csr"));
    openssl(
        server,
        &format!("x509 -req -in csr -CA ca.pem -CAkey ca.key -days {days} -out {file}.pem"),
    );
}

#[test]
fn a_server_without_tls_will_do_unless_tls_is_required() {
    let server = Server::start("postgres");
    for parameters in ["", "sslmode=disable", "sslmode=allow", "sslmode=PREFER"] {
        assert!(!is_encrypted(&server, parameters));
    }
    for parameters in [
        "sslmode=require",
        "sslmode=verify-full",
        "sslmode=prefer&ca_file=ca.pem",
        "ssl=true",
        "sslaccept=strict",
        "ssl=require",
        "sslmode=no-verify",
        "sslnegotiation=direct",
        "direct_tls=true",
    ] {
        fails_with(&connect(&url(&server, parameters)), "does not offer TLS");
    }
    for parameters in ["channel_binding=require", "channelBinding=require"] {
        fails_with(&connect(&url(&server, parameters)), "did not use channel binding");
    }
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
    replace_certificate(&server, EC);
    let (right, wrong) = (path(&server, "server.pem"), path(&server, "ca.pem"));
    for parameters in [
        "sslmode=require".to_owned(),
        "ssl=true&sslmode=require".to_owned(),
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
        ("ssl=verify-full".to_owned(), "UnknownIssuer"),
        ("ssl=true".to_owned(), "UnknownIssuer"),
        (format!("ssl=true&sslrootcert={right}"), "not valid for name"),
        // Prisma's ways.
        ("sslaccept=strict".to_owned(), "UnknownIssuer"),
        (format!("sslcert={wrong}"), "UnknownIssuer"),
        (format!("sslcert={right}&sslaccept=strict"), "not valid for name"),
    ] {
        fails_with(&connect(&url(&server, &parameters)), cause);
    }
}

#[test]
fn channel_binding_follows_the_certificates_signature() {
    let server = Server::start("postgres-tls");
    for key in ["-newkey rsa:2048", EC] {
        for digest in ["-sha1", "-sha256", "-sha384", "-sha512"] {
            replace_certificate(&server, &format!("{key} {digest}"));
            locks(&connect(&url(&server, "sslmode=require&channel_binding=require")));
        }
    }
}

#[test]
fn a_servers_own_certificate_serves_as_its_authority_on_each_store() {
    let kinds = [
        "postgres-tls",
        #[cfg(feature = "redis")]
        "redis-tls",
        #[cfg(feature = "memcached")]
        "memcached-tls",
    ];
    for kind in kinds {
        let server = Server::start(kind);
        let own = server.url.replace("ca.pem", "server.pem");
        for names in [
            &format!("/O=test/CN=localhost -set_serial 0x{}", "7f".repeat(24)),
            "/CN=other -addext subjectAltName=DNS:localhost",
        ] {
            openssl(
                &server,
                &format!("req -x509 -nodes {EC} -keyout server.key -out server.pem -subj {names}"),
            );
            server.tell("restart");
            locks(&connect(&own));
            fails_with(&connect(&own.replace("localhost", "127.0.0.1")), "not valid for name");
            fails_with(&connect(&server.url), "failed the TLS handshake");
        }
    }
}

#[test]
fn a_version_1_certificate_is_encrypted_to_and_verified() {
    let server = Server::start("postgres-tls");
    issue(&server, "server", "localhost", 2);
    server.tell("restart");
    for parameters in ["", "sslmode=require", "ssl_max_protocol_version=TLSv1.2"] {
        assert!(is_encrypted(&server, parameters));
    }
    locks(&connect(&server.url));
    fails_with(&connect(&server.url.replace("localhost", "127.0.0.1")), "not valid for name");
    openssl(
        &server,
        &format!("req -x509 -nodes {EC} -subj /CN=authority -keyout x.key -out x.pem"),
    );
    fails_with(&connect(&server.url.replace("ca.pem", "x.pem")), "UnknownIssuer");

    issue(&server, "server", "localhost", -1);
    server.tell("restart");
    fails_with(&connect(&server.url), "xpired");
    fails_with(&connect(&server.url.replace("ca.pem", "server.pem")), "xpired");
}

#[test]
fn a_common_name_does_not_escape_the_names_that_an_intermediate_authority_is_limited_to() {
    let server = Server::start("postgres-tls");
    let limited = "nameConstraints=critical,permitted;DNS:elsewhere.invalid";
    for (limit, is_accepted) in [("keyUsage=keyCertSign", true), (limited, false)] {
        let issue = |file: &str, name: &str, by: &str, extensions: &str| {
            let rest = format!("-CA {by}.pem -CAkey {by}.key -keyout {file}.key -out {file}.pem");
            openssl(
                &server,
                &format!("req -x509 -nodes {EC} -subj /CN={name} {rest} {extensions}"),
            );
            fs::read(path(&server, &format!("{file}.pem"))).unwrap()
        };
        let middle = issue("middle", "middle", "ca", &format!("-addext {limit}"));
        let own = issue("server", "localhost", "middle", "-addext basicConstraints=CA:FALSE");
        fs::write(path(&server, "server.pem"), [own, middle].concat()).unwrap();
        server.tell("restart");
        if is_accepted {
            locks(&connect(&server.url));
        } else {
            fails_with(&connect(&server.url), "not valid for name");
        }
    }
}

#[test]
fn prefer_does_not_go_plain_when_only_our_handshake_fails() {
    // libpq takes this cipher, and rustls doesn't.
    let old = ["--ssl_max_protocol_version=TLSv1.2", "--ssl_ciphers=ECDHE-ECDSA-AES128-SHA"];
    let server = Server::start_with("postgres-tls", &old);
    fails_with(&connect(&url(&server, "")), "add ?sslmode=disable");
    assert!(!is_encrypted(&server, "sslmode=disable"));
}

#[test]
fn the_least_version_of_tls_is_kept_to() {
    let server = Server::start_with("postgres-tls", &["--ssl_max_protocol_version=TLSv1.2"]);
    assert!(is_encrypted(&server, "ssl_min_protocol_version=TLSv1.2"));
    fails_with(&connect(&url(&server, "ssl_min_protocol_version=TLSv1.3")), "TLS handshake");
}

#[test]
fn a_client_certificate_logs_in() {
    let server = Server::start_with("postgres-tls", &["--ssl_ca_file=../ca.pem"]);
    let rules = "local all all trust\nhostssl all all all cert\n";
    fs::write(folder(&server).join("data/pg_hba.conf"), rules).unwrap();
    server.tell("restart");
    let with = |certificate, key| {
        let (certificate, key) = (path(&server, certificate), path(&server, key));
        let parameters = format!("sslmode=require&sslcert={certificate}&sslkey={key}");
        connect(&url(&server, &parameters).replace(":s3cr%40t%2Fpass", ""))
    };
    issue(&server, "app", "app", 2);
    issue(&server, "other", "other", 2);
    locks(&with("app.pem", "app.key"));
    fails_with(&with("other.pem", "other.key"), "certificate authentication failed");
    fails_with(&with("app.pem", "app.pem"), "client key");
    fails_with(&with("missing.pem", "app.key"), "missing.pem");
    fails_with(&connect(&url(&server, "")), "requires a valid client certificate");

    issue(&server, "app", "app", -1);
    let running = with("app.pem", "app.key");
    assert!(running.status("job").is_err());
    issue(&server, "app", "app", 2);
    locks(&running);
}

#[test]
fn doctor_warns_when_nothing_vouches_for_the_server() {
    let server = Server::start_with("postgres-tls", &["--fsync=on"]);
    let risks = |parameters: &str| doctor(&url(&server, parameters)).1;
    assert_eq!(risks("sslmode=require"), ["unverified"]);
    assert_eq!(risks(""), ["unverified"]);
    assert_eq!(risks("sslmode=disable"), ["unencrypted"]);
    #[cfg(unix)]
    assert!(risks(&format!("host={}", folder(&server).display())).is_empty());
    assert!(risks("sslmode=require&channel_binding=require").is_empty());
    assert!(risks(&format!("sslrootcert={}", path(&server, "ca.pem"))).is_empty());
}
