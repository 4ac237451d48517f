//! Signed calls to DynamoDB, and its errors.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use reqsign_aws_core::signing::{SigV4SigningOptions, sign_request_parts};
use reqsign_aws_core::{Credential, PercentEncodingMode};
use reqsign_core::hash::hex_sha256;
use reqsign_core::time::Timestamp;
use serde_json::Value;
use tslock_rules::Instant;
use tslock_runtime::{PerProcess, lock};
use tslock_store::api::{Failure, FailureKind};
use tslock_store::net::{Http, ServerTime};

use super::settings::Settings;
use super::system::{self, System};

/// New credentials may mend these, and so may signing by the server's time.
const LOGIN_ERRORS: [&str; 4] =
    ["ExpiredToken", "IncompleteSignature", "InvalidSignature", "UnrecognizedClient"];

/// What a client's connections share.
pub struct Service {
    pub settings: Settings,
    /// Whether the table has been found fit for locks.
    pub is_checked: AtomicBool,
    state: PerProcess<State>,
}

#[derive(Default)]
struct State {
    time: Mutex<Option<ServerTime>>,
    writes: AtomicU64,
}

impl Service {
    pub fn new(settings: Settings) -> Self {
        Self { settings, is_checked: AtomicBool::new(false), state: PerProcess::new() }
    }

    fn state(&self) -> &State {
        self.state.get(|_| State::default())
    }

    pub fn server_time(&self) -> Option<ServerTime> {
        *lock(&self.state().time)
    }

    /// Rises with each call.
    pub fn next_write(&self) -> u64 {
        self.state().writes.fetch_add(1, Ordering::Relaxed)
    }
}

pub struct Api {
    pub service: Arc<Service>,
    pub http: Http,
    pub deadline: Instant,
}

/// What DynamoDB said to a call.
pub struct Said {
    /// The error's name, without `Exception`. It is empty after a success.
    pub error: String,
    pub body: Value,
    pub time: ServerTime,
}

impl Api {
    pub fn open(service: &Arc<Service>, deadline: Instant) -> Result<Self, Failure> {
        let Settings { endpoint, tls, credentials, .. } = &service.settings;
        credentials.get(None, deadline)?;
        let http = system::connect(endpoint, tls, deadline)?;
        Ok(Self { service: service.clone(), http, deadline })
    }

    /// Any error is a failure, but for the one that is `expected`.
    pub fn call(&mut self, action: &str, body: &Value, expected: &str) -> Result<Said, Failure> {
        let body = serde_json::to_vec(body).unwrap_or_default();
        let credential = self.service.settings.credentials.get(None, self.deadline)?;
        let mut said = self.exchange(action, &body, &credential)?;
        if LOGIN_ERRORS.contains(&&*said.error) {
            let credential =
                self.service.settings.credentials.get(Some(&credential), self.deadline)?;
            said = self.exchange(action, &body, &credential)?;
        }
        if said.error.is_empty() || said.error == expected { Ok(said) } else { Err(explain(&said)) }
    }

    fn exchange(&mut self, action: &str, body: &[u8], key: &Credential) -> Result<Said, Failure> {
        let request = self.sign(action, body, key).map_err(|_| {
            Failure::new("can't be logged in to: the access key or its secret is empty or damaged")
                .kind(FailureKind::Denied)
        })?;
        self.http.stream.set_deadline(self.deadline);
        system::send(&mut self.http, &request, body);
        let response = self.http.response()?;
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let error = body["__type"].as_str().and_then(|it| it.rsplit('#').next()).unwrap_or("");
        let error = error.trim_end_matches("Exception").to_owned();
        let is_coherent = body.is_object() && (response.status == 200) == error.is_empty();
        let Some(time) = response.time.filter(|_| is_coherent && response.status < 500) else {
            let (problem, kind) = match response.status {
                500.. => ("is unavailable", FailureKind::Full),
                _ => ("did not answer as DynamoDB does", FailureKind::Other),
            };
            let failure = Failure::new(format!("{problem} (HTTP status {})", response.status));
            return Err(failure.kind(kind).in_doubt());
        };
        *lock(&self.service.state().time) = Some(time);
        Ok(Said { error, body, time })
    }

    /// By the server's time, once that is known, which `reqsign`'s usual signer can't be given.
    fn sign(
        &self,
        action: &str,
        body: &[u8],
        key: &Credential,
    ) -> reqsign_core::Result<http::request::Parts> {
        let Settings { endpoint, region, .. } = &self.service.settings;
        let request = http::Request::post(endpoint.as_str())
            .header("content-type", "application/x-amz-json-1.0")
            .header("x-amz-target", format!("DynamoDB_20120810.{action}"))
            .header("x-amz-content-sha256", hex_sha256(&System, body)?);
        let time = self.service.server_time().map(|it| it.earliest(tslock_runtime::now()));
        let time =
            time.map_or(Ok(Timestamp::now()), |it| Timestamp::from_second(it.as_second()))?;
        let options = SigV4SigningOptions {
            service: "dynamodb",
            region,
            percent_encoding_mode: PercentEncodingMode::Single,
            uses_s3_express_session_token: false,
        };
        let mut request = request.body(())?.into_parts().0;
        sign_request_parts(&System, &mut request, key, None, time, options)?;
        Ok(request)
    }
}

fn explain(Said { error, body, .. }: &Said) -> Failure {
    let words = body["message"].as_str().or(body["Message"].as_str()).unwrap_or(error);
    // Later lines repeat the signed request, with its session token.
    let words = words.lines().next().unwrap_or_default();
    let saying = |what, kind| Failure::saying(what, words.as_bytes()).kind(kind);
    match &**error {
        "ProvisionedThroughputExceeded" | "RequestLimitExceeded" | "Throttling" => {
            saying("is throttling", FailureKind::Full).hint("give the table more capacity")
        }
        "ReplicatedWriteConflict" | "TransactionConflict" => saying("is busy", FailureKind::Busy),
        "ResourceNotFound" => saying("lacks one of tslock's two tables", FailureKind::Denied)
            .hint("check the region and the account; `tslock init` creates new, empty tables"),
        "AccessDenied" => saying("refused the request", FailureKind::Denied)
            .hint("`tslock init --print` shows the policy that it needs"),
        "Validation" => saying("refused the request", FailureKind::Denied)
            .hint("a table of locks has the partition key _id, and no sort key"),
        error if LOGIN_ERRORS.contains(&error) => {
            Failure::saying("refused the login", error.as_bytes())
                .kind(FailureKind::Denied)
                .hint("check the access key, its secret and the region")
        }
        _ => saying("failed", FailureKind::Other).in_doubt(),
    }
}
