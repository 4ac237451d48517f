//! Kubernetes' bytes can't be replayed, since they go over TLS and each delete names a new version.
//! So the bare side makes the same two requests from a Lease that tslock wrote.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use crate::support::{Server, at_most, secs};
use crate::{connect, pair, rounds};

pub fn measure() {
    let server = Server::start("kubernetes");
    let ask = |what| server.tell(&format!("kubernetes.{what}")).as_str().unwrap().to_owned();
    let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", ask("namespace"));
    let mut bare = Bare::open(server.ports[0], &ask("authority"), ask("token"));

    let client = connect(&server.url);
    let lock = client.acquire("bare", &at_most(secs(60))).unwrap();
    let list: Value = serde_json::from_str(&bare.request("GET", &leases, "")).unwrap();
    assert!(lock.unlock().unwrap());
    let mut lease = list["items"][0].clone();
    let metadata = lease["metadata"].as_object_mut().unwrap();
    metadata.retain(|field, _| ["name", "labels", "annotations"].contains(&field.as_str()));
    let path = format!("{leases}/{}", metadata["name"].as_str().unwrap());
    let lease = lease.to_string();

    let bare_pair = || {
        let made = bare.request("POST", &leases, &lease);
        let version = made.split_once(r#""resourceVersion":""#).unwrap().1.split('"').next();
        bare.request(
            "DELETE",
            &path,
            &json!({"preconditions": {"resourceVersion": version}}).to_string(),
        );
    };
    rounds::compare("Rust, Kubernetes", "a bare socket", 1, || pair(&client, "ours"), bare_pair);
}

struct Bare {
    stream: BufReader<StreamOwned<ClientConnection, TcpStream>>,
    token: String,
}

impl Bare {
    fn open(port: u16, authority: &str, token: String) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(authority).unwrap()).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = builder.unwrap().with_root_certificates(roots).with_no_client_auth();
        let tls = ClientConnection::new(Arc::new(config), "127.0.0.1".try_into().unwrap()).unwrap();
        let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_nodelay(true).unwrap();
        Self { stream: BufReader::new(StreamOwned::new(tls, socket)), token }
    }

    fn request(&mut self, method: &str, path: &str, body: &str) -> String {
        let (token, length) = (&self.token, body.len());
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: tslock\r\n\
             Authorization: Bearer {token}\r\nContent-Type: application/json\r\n\
             Content-Length: {length}\r\n\r\n{body}"
        );
        self.stream.get_mut().write_all(request.as_bytes()).unwrap();
        let mut head = String::new();
        while self.stream.read_line(&mut head).unwrap() > "\r\n".len() {}
        assert!(head.starts_with("HTTP/1.1 20"), "{head}");
        let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        self.stream.read_exact(&mut body).unwrap();
        String::from_utf8(body).unwrap()
    }
}
