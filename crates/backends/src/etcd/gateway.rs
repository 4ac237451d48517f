//! Calls to one member's JSON gateway.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tslock_rules::Instant;
use tslock_store::api::{Failure, FailureKind};
use tslock_store::net::{Buffered, Endpoint, Http, JSON, Response};
use tslock_store::url::Login;

use super::errors;
use super::messages::Header;
use super::minimum::Moment;

pub struct Gateway {
    pub http: Http,
    /// How many requests have had no response yet.
    pub unanswered: usize,
    /// From the last answer.
    pub moment: Option<Moment>,
    /// The cluster's, as of the last answer.
    pub revision: u64,
    /// Whether it has a login that the cluster had no use for.
    pub has_unused_login: bool,
}

/// Every answer of etcd's has a header. Without it, another server's `{}` would read as "free".
#[derive(Deserialize)]
struct Answer<T> {
    header: Header,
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
        let mut gateway =
            Self { http, unanswered: 0, moment: None, revision: 0, has_unused_login: false };
        if let Some(Login { user, password }) = login {
            let login = json!({"name": user, "password": password.read()?});
            gateway.send("auth/authenticate", &login);
            let response = gateway.response()?;
            // As with etcd's own client, logins can then be given out before they are turned on.
            gateway.has_unused_login = errors::says(&response, "authentication is not enabled");
            if !gateway.has_unused_login {
                let Authenticated { token } = gateway.parse(&response)?;
                gateway.http.add_header("Authorization", &token);
            }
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
        let response = self.response()?;
        self.parse(&response)
    }

    pub fn response(&mut self) -> Result<Response, Failure> {
        let response = self.http.response().map_err(errors::of_connection)?;
        self.unanswered -= 1;
        Ok(response)
    }

    pub fn parse<T: DeserializeOwned>(&mut self, response: &Response) -> Result<T, Failure> {
        match serde_json::from_slice::<Answer<T>>(&response.body) {
            Ok(Answer { header, content }) if response.status == 200 => {
                self.moment = response.time.map(|time| Moment { time, term: header.raft_term });
                self.revision = header.revision;
                Ok(content)
            }
            // Logins have been turned on, and a new connection will make one.
            _ if self.has_unused_login && errors::says(response, errors::NO_USER) => {
                Err(errors::of(response).kind(FailureKind::Dropped))
            }
            _ => Err(errors::of(response)),
        }
    }
}
