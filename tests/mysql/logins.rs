//! Each method of logging in, and what each may send over which connection.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::admin::{USER, is_oracles, sql};
use crate::database::{connect, fails_with, locks};
use crate::support::Server;

pub fn read_packet(stream: &mut impl Read) -> Option<(u8, Vec<u8>)> {
    let mut header = [0; 4];
    stream.read_exact(&mut header).ok()?;
    let mut payload = vec![0; u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize];
    stream.read_exact(&mut payload).ok()?;
    Some((header[3], payload))
}

pub fn write_packet(stream: &mut impl Write, sequence: u8, payload: &[u8]) {
    let _ = stream.write_all(&[&payload.len().to_le_bytes()[..3], &[sequence], payload].concat());
}

/// A server that answers each packet of a login with the next of `replies`, and gives all that it
/// got. With the path of a harness's `ca.pem`, it has TLS.
fn stand_in(authority: Option<&str>, replies: &[&[u8]]) -> (u16, thread::JoinHandle<Vec<Vec<u8>>>) {
    let config = authority.map(|path| {
        let chain = CertificateDer::from_pem_file(path.replace("ca.pem", "server.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(path.replace("ca.pem", "server.key")).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        builder.unwrap().with_no_client_auth().with_single_cert(vec![chain], key).unwrap()
    });
    let replies = Vec::from_iter(replies.iter().map(|reply| reply.to_vec()));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = move || {
        let mut socket: TcpStream = listener.accept().unwrap().0;
        let flags = [0x00, if config.is_some() { 0x8a } else { 0x82 }, 45, 2, 0, 0x08, 0, 21];
        let nonce = b"123456789012\0mysql_native_password\0";
        let greeting = [&b"\x0a8.0.0\0\x01\0\0\x0012345678\0"[..], &flags, &[0; 10], nonce];
        write_packet(&mut socket, 0, &greeting.concat());
        let Some(config) = config else { return converse(socket, &replies) };
        read_packet(&mut socket);
        converse(
            StreamOwned::new(ServerConnection::new(Arc::new(config)).unwrap(), socket),
            &replies,
        )
    };
    (port, thread::spawn(serve))
}

fn converse(mut stream: impl Read + Write, replies: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let exchange = |reply: &Vec<u8>| {
        let (sequence, packet) = read_packet(&mut stream)?;
        write_packet(&mut stream, sequence + 1, reply);
        Some(packet)
    };
    replies.iter().map_while(exchange).collect()
}

#[test]
fn each_of_the_servers_methods_works_with_and_without_tls() {
    let server = Server::start_with("mysql", &["tls"]);
    let plain = format!("{}?ssl-mode=DISABLED", server.url.split('?').next().unwrap());
    let methods = if !is_oracles() {
        sql(&server, "INSTALL SONAME 'auth_ed25519'");
        ["mysql_native_password", "ed25519"]
            .map(|it| format!("VIA {it} USING PASSWORD('s3cr@t/pass')"))
    } else {
        ["caching_sha2_password", "sha256_password"].map(|it| format!("WITH {it} BY 's3cr@t/pass'"))
    };
    for method in methods {
        let strict = format!("{plain}&allowPublicKeyRetrieval=false");
        for url in [&plain, &server.url] {
            sql(&server, &format!("ALTER USER {USER} IDENTIFIED {method}; FLUSH PRIVILEGES"));
            if method.contains("sha2") {
                fails_with(&connect(&strict), "allowPublicKeyRetrieval=false forbids");
            } else {
                locks(&connect(&strict));
            }
            fails_with(&connect(&url.replace("pass@", "wrong@")), "refused the login");
            // With caching_sha2_password, the first sends the password and the next finds it cached.
            locks(&connect(url));
            locks(&connect(url));
        }
        sql(&server, "FLUSH PRIVILEGES");
        locks(&connect(&format!("{}&allowPublicKeyRetrieval=false", server.url)));
    }
}

#[test]
fn the_password_itself_goes_only_over_verified_tls() {
    // It is the quickest server that makes certificates.
    let server = Server::start("memcached-tls");
    let authority = server.url.split_once("ca_file=").unwrap().1;
    // An IAM token is longer than the login's first packet allows.
    let token = "s3cret".repeat(200);
    let replies = [&b"\xfemysql_clear_password\0"[..], b"\xff\x15\x04the end"];
    for (tls, query, cause) in [
        (Some(authority), format!("?ca_file={authority}"), "refused the login: the end"),
        (Some(authority), "?ssl-mode=REQUIRED".into(), "only over verified TLS"),
        (None, String::new(), "only over verified TLS"),
    ] {
        let (port, heard) = stand_in(tls, &replies);
        fails_with(&connect(&format!("mysql://app:{token}@127.0.0.1:{port}/app{query}")), cause);
        let expected = query.contains("ca_file").then(|| format!("{token}\0").into_bytes());
        assert_eq!(heard.join().unwrap().get(1), expected.as_ref());
    }
}

#[test]
fn a_weak_method_or_a_damaged_key_is_an_error() {
    let sha256 = b"\xfesha256_password\x0012345678901234567890\0";
    let key = b"\x01-----BEGIN PUBLIC KEY-----\nMH8=\n-----END PUBLIC KEY-----\n";
    for (replies, cause) in [
        (&[&b"\xfemysql_old_password\x0012345678\0"[..]][..], "a login method that tslock lacks"),
        (&[sha256, key], "gave no key"),
    ] {
        let (port, _) = stand_in(None, replies);
        fails_with(&connect(&format!("mysql://app:s3cret@127.0.0.1:{port}/app")), cause);
    }
}
