//! Calls to one member's JSON gateway.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tslock_rules::Instant;
use tslock_store::api::Failure;
use tslock_store::net::{Buffered, Endpoint, Http, JSON};
use tslock_store::url::Login;

use super::errors;

pub struct Gateway {
    pub http: Http,
    /// How many requests have had no response yet.
    pub unanswered: usize,
}

/// Every answer of etcd's has a header. Without it, another server's `{}` would read as "free".
#[derive(Deserialize)]
struct Answer<T> {
    #[serde(rename = "header")]
    _header: IgnoredAny,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct Authenticated {
    token: String,
}

#[derive(Deserialize)]
pub struct Empty {}

impl Gateway {
    pub fn open(
        member: &Endpoint,
        login: Option<&Login>,
        deadline: Instant,
    ) -> Result<Self, Failure> {
        let mut http = Http::new(Buffered::new(member.connect(deadline)?), &member.to_string());
        // A member that is cut off from the rest then says so, instead of waiting for them.
        http.add_header("Grpc-Metadata-hasleader", "true");
        let mut gateway = Self { http, unanswered: 0 };
        if let Some(Login { user, password }) = login {
            let login = json!({"name": user, "password": password.read()?});
            let Authenticated { token } = gateway.call("auth/authenticate", &login)?;
            gateway.http.add_header("Authorization", &token);
        }
        Ok(gateway)
    }

    pub fn call<T: DeserializeOwned>(&mut self, method: &str, body: &Value) -> Result<T, Failure> {
        self.send(method, body);
        self.receive()
    }

    /// The member carries out one connection's requests in order, so several can share a round trip.
    pub fn send(&mut self, method: &str, body: &Value) {
        self.http.request("POST", &format!("/v3/{method}"), JSON, &body.to_string());
        self.unanswered += 1;
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Failure> {
        let response = self.http.response().map_err(errors::of_connection)?;
        self.unanswered -= 1;
        match serde_json::from_slice::<Answer<T>>(&response.body) {
            Ok(answer) if response.status == 200 => Ok(answer.content),
            _ => Err(errors::of(&response)),
        }
    }
}
