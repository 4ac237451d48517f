//! What `reqsign` needs of the machine. Each call blocks, so none of its futures ever waits.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::{digest, hmac};
use bytes::Bytes;
use reqsign_core::StaticEnv;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend};
use tslock_rules::Instant;
use tslock_store::api::Failure;
use tslock_store::net::{Buffered, Endpoint, Http, Tls, Verify};
use tslock_store::program;
use url::Url;

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct System;

/// An empty variable counts as none, and one that is not text is no reason to panic.
pub fn context() -> Context {
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        let value = value.to_str()?.trim();
        Some((name.into_string().ok()?, value.to_owned())).filter(|_| !value.is_empty())
    });
    let env = StaticEnv { home_dir: std::env::home_dir(), envs: variables.collect() };
    let context = Context::new().with_env(env).with_crypto(System).with_file_read(System);
    context.with_http_send(System).with_command_execute(System)
}

pub fn connect(url: &Url, tls: &Arc<Tls>, deadline: Instant) -> Result<Http, Failure> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    let tls = (url.scheme() != "http").then(|| tls.clone());
    let endpoint = Endpoint::Tcp { host, port: url.port_or_known_default().unwrap_or(443), tls };
    Ok(Http::new(Buffered::new(endpoint.connect(deadline)?), url.authority()))
}

/// The connection writes the host and the length itself.
pub fn send(http: &mut Http, request: &http::request::Parts, body: &[u8]) {
    let headers = request.headers.iter().filter_map(|(name, value)| {
        let is_ours = name == http::header::HOST || name == http::header::CONTENT_LENGTH;
        Some((name.as_str(), value.to_str().ok()?)).filter(|_| !is_ours)
    });
    let path = request.uri.path_and_query().map_or("/", |path| path.as_str());
    http.request_with(request.method.as_str(), path, &Vec::from_iter(headers), body);
}

impl HttpSend for System {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let (request, body) = request.into_parts();
        let url = Url::parse(&request.uri.to_string()).map_err(unexpected)?;
        let tls = Tls::new(std::env::var_os("AWS_CA_BUNDLE").map(Into::into), Verify::Everything);
        let after = |seconds| tslock_runtime::now() + Duration::from_secs(seconds);
        // Away from EC2, nothing answers at the metadata address.
        let limit = after(if url.scheme() == "http" { 1 } else { 10 });
        let response = connect(&url, &Arc::new(tls), limit).and_then(|mut http| {
            http.stream.set_deadline(after(10));
            send(&mut http, &request, &body);
            http.response()
        });
        let response = response.map_err(|failure| unexpected(failure.message))?;
        Ok(http::Response::builder().status(response.status).body(response.body.into())?)
    }
}

impl FileRead for System {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(std::fs::read(path)?)
    }
}

impl CommandExecute for System {
    async fn command_execute(&self, name: &str, arguments: &[&str]) -> Result<CommandOutput> {
        let mut command = program::helper(name);
        command.args(arguments);
        let failed = |why: String| unexpected(format!("the credential_process {name} {why}"));
        let printed = program::run(command).map_err(|it| failed(format!("did not start: {it}")))?;
        let stdout = printed.map_err(|status| failed(format!("failed ({status})")))?;
        Ok(CommandOutput { status: 0, stdout, stderr: Vec::new() })
    }
}

impl CryptoProvider for System {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn array<const N: usize>(bytes: impl AsRef<[u8]>) -> Result<[u8; N]> {
    bytes.as_ref().try_into().map_err(unexpected)
}

fn unexpected(why: impl ToString) -> Error {
    Error::unexpected(why.to_string())
}
