//! Redis and Valkey, in the format of TSLock and ShedLock.

mod commands;
mod refusal;
mod risks;
mod wire;

use std::slice;
use std::sync::Arc;

use super::address::{Address, Login, invalid};
use super::net::{Endpoint, Pool, Tls, pipeline};
use super::{Answer, Failure, Key, Request, Risk, Store};
use crate::Result;
use crate::rules::Instant;
use wire::Wire;

const DEFAULT_PORT: u16 = 6379;
const FORMS: &str = "write redis://host:port/DATABASE or redis:///path.sock?db=DATABASE";

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    let tls = Tls::from_address(address, address.scheme == "rediss")?;
    let parameter = address.take("db");
    let (endpoint, in_path) = match (address.hosts.as_slice(), address.path.trim_matches('/')) {
        ([], path) if path.bytes().all(|byte| byte.is_ascii_digit()) => {
            return Err(invalid("it names no Redis server").with_hint(FORMS));
        }
        ([], _) if tls.is_some() => return Err(invalid("a unix socket takes no TLS")),
        ([], _) => (Endpoint::Unix(address.path.as_str().into()), ""),
        ([host], path) => (Endpoint::tcp(host, DEFAULT_PORT, tls), path),
        _ => return Err(invalid("Redis takes one server").with_hint(refusal::ONE_PRIMARY)),
    };
    let database = match (in_path, parameter.as_deref()) {
        ("", None) => 0,
        ("", Some(number)) | (number, None) => number.trim().parse().map_err(|_| {
            invalid(format!("the database is {number:?}, but must be a number")).with_hint(FORMS)
        })?,
        _ => return Err(invalid("it gives the database twice").with_hint(FORMS)),
    };
    Ok(Arc::new(Redis { endpoint, login: address.login.take(), database, pool: Pool::new() }))
}

struct Redis {
    endpoint: Endpoint,
    login: Option<Login>,
    database: u32,
    pool: Pool<Wire>,
}

impl Redis {
    fn with_wire<T>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&mut Wire) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let connect =
            || Wire::open(self.endpoint.connect(deadline)?, self.login.as_ref(), self.database);
        self.pool.with(deadline, connect, |wire, deadline| {
            wire.set_deadline(deadline);
            work(wire)
        })
    }
}

impl Store for Redis {
    fn servers(&self) -> Vec<String> {
        vec![format!("Redis at {}", self.endpoint)]
    }

    fn key(&self, env: &str, name: &str) -> Result<Key> {
        Ok(Key::new(name, ["job-lock:", env, ":", name].concat()))
    }

    fn call(&self, request: &Request, deadline: Instant) -> Answer {
        self.call_all(slice::from_ref(request), deadline).remove(0)
    }

    fn call_all(&self, requests: &[Request], deadline: Instant) -> Vec<Answer> {
        pipeline(requests, |answers| {
            self.with_wire(deadline, |wire| {
                requests.iter().for_each(|request| commands::queue(wire, request));
                wire.send()?;
                for request in requests {
                    answers.push(commands::read(wire, &request.op)?);
                }
                answers.check_connection()
            })
        })
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Vec<Risk> {
        self.with_wire(deadline, risks::find).unwrap_or_default()
    }

    fn disconnect(&self) {
        self.pool.disconnect();
    }
}
