//! Calls to the API server, about the Leases of one namespace.

use std::sync::Arc;

use serde_json::Value;
use tslock_rules::Instant;
use tslock_store::api::Failure;
use tslock_store::net::{Buffered, Endpoint, Http, JSON, Response};

use super::credentials::Credentials;
use super::errors;
use super::settings::{Server, Settings};
use super::verb::Verb;

const UNAUTHORIZED: u16 = 401;
const USER_AGENT: &str = concat!("tslock/", env!("CARGO_PKG_VERSION"));

pub struct Call {
    pub verb: Verb,
    /// What follows `leases` in the URL.
    pub path: String,
    pub body: Option<Value>,
}

pub struct Api {
    settings: Arc<Settings>,
    credentials: Arc<Credentials>,
    pub http: Http,
}

impl Api {
    pub fn open(settings: &Arc<Settings>, deadline: Instant) -> Result<Self, Failure> {
        Self::open_with(settings, settings.credentials.get(None, deadline)?, deadline)
    }

    fn open_with(
        settings: &Arc<Settings>,
        credentials: Arc<Credentials>,
        deadline: Instant,
    ) -> Result<Self, Failure> {
        let Server { address, tls_name, .. } = &settings.server;
        let mut stream = Endpoint::tcp(address, 443, None).connect(deadline)?;
        if let Some(name) = tls_name {
            stream = stream.start_tls(&credentials.tls, name).map_err(errors::of_handshake)?;
        }
        let mut http = Http::new(Buffered::new(stream), &address.to_string());
        http.add_header("User-Agent", USER_AGENT);
        if let Some(token) = &credentials.token {
            http.add_header("Authorization", &format!("Bearer {token}"));
        }
        Ok(Self { settings: settings.clone(), credentials, http })
    }

    pub fn call(&mut self, call: Call, deadline: Instant) -> Result<Response, Failure> {
        Ok(self.call_all(&[call], deadline)?.remove(0))
    }

    /// The `N` of its version, `1.N`.
    pub fn minor_version(&mut self) -> Result<u32, Failure> {
        self.http.request("GET", &format!("{}/version", self.settings.server.prefix), JSON, "");
        let response = self.http.response()?;
        let version = serde_json::from_slice::<Value>(&response.body).unwrap_or_default();
        // A managed cluster adds a plus.
        let minor = version["minor"].as_str().and_then(|it| it.trim_end_matches('+').parse().ok());
        minor.ok_or_else(|| errors::stranger(&response))
    }

    /// In one round trip. If the login is refused, all are sent once more with a fresh one, so
    /// there must be only one, or only reads. A failure ends the connection.
    pub fn call_all(
        &mut self,
        calls: &[Call],
        deadline: Instant,
    ) -> Result<Vec<Response>, Failure> {
        let responses = self.exchange(calls, false, deadline)?;
        if responses.iter().any(|response| response.status == UNAUTHORIZED) {
            return self.exchange(calls, true, deadline);
        }
        Ok(responses)
    }

    fn exchange(
        &mut self,
        calls: &[Call],
        was_refused: bool,
        deadline: Instant,
    ) -> Result<Vec<Response>, Failure> {
        let refused = was_refused.then_some(&self.credentials);
        let credentials = self.settings.credentials.get(refused, deadline)?;
        if !Arc::ptr_eq(&credentials, &self.credentials) {
            *self = Self::open_with(&self.settings, credentials, deadline)?;
        }
        let Settings { server: Server { prefix, .. }, namespace, .. } = &*self.settings;
        self.http.stream.set_deadline(deadline);
        for Call { verb, path, body } in calls {
            let path =
                format!("{prefix}/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases{path}");
            let (method, content_type) = verb.method_and_type();
            let body = body.as_ref().map(Value::to_string).unwrap_or_default();
            self.http.request(method, &path, content_type, &body);
        }
        calls.iter().map(|_| self.http.response()).collect()
    }
}
