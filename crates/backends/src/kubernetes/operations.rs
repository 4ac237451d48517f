//! Each operation, as a read and a write that is guarded by the version that was read.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tslock_rules::Instant;
use tslock_store::api::{Answer, Failure, Key, Op, Receipt, Reply, Request};
use tslock_store::damage::{damaged, side_record};
use tslock_store::net::Response;
use tslock_store::sequential::Exchange;
use url::form_urlencoded;

use super::api::{Api, Call};
use super::errors;
use super::lease::{self, GRAIN, Lease};
use super::verb::Verb;

/// So many of the largest records fit in a response.
const PAGE: &str = "100";
/// Of a read and a write. The engine pauses before it tries more.
const MOST_ROUNDS: usize = 2;

pub struct Leases {
    api: Api,
    /// Whether the last take found its lock held. The next then looks before it writes.
    is_losing: bool,
}

/// Why an operation ended early.
enum Stop {
    Broken(Failure),
    /// The connection is still in step.
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// What a response held, and the server's time then.
struct Seen<T> {
    content: T,
    now: Timestamp,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Lease>,
    metadata: Continuation,
}

#[derive(Deserialize)]
struct Continuation {
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl Exchange for Leases {
    fn read(&mut self, requests: &[Request], deadline: Instant) -> Result<Vec<Answer>, Failure> {
        let calls = Vec::from_iter(requests.iter().map(|request| get(&request.key)));
        let (asked, responses) = (tslock_runtime::now(), self.api.call_all(&calls, deadline)?);
        let answer = |(request, response): (&Request, Response)| {
            let found = parse::<Lease>(Verb::Get, &response)?;
            let Some(seen) = live(found.as_ref())? else { return Ok(Reply::Missing) };
            match (&request.op, seen.content.value()) {
                (Op::Inspect, _) => Ok(Reply::Held(seen.content.to_entry())),
                (_, Some(value)) => {
                    Ok(Reply::Value(side_record(value.as_bytes())?, receipt(seen, asked)))
                }
                (_, None) => Err(damaged("has a Lease under this name that holds no record")),
            }
        };
        Ok(requests.iter().zip(responses).map(answer).collect())
    }

    fn carry_out(&mut self, request: &Request, deadline: Instant) -> Result<Answer, Failure> {
        let outcome = match &request.op {
            Op::List { namespace, prefix, cursor } => {
                self.list(namespace, prefix, cursor, deadline)
            }
            Op::Prune { namespace, cursor } => self.prune(namespace, cursor, deadline),
            _ => self.change(request, deadline),
        };
        match outcome {
            Ok(reply) => Ok(Ok(reply)),
            Err(Stop::Failed(failure)) => Ok(Err(failure)),
            Err(Stop::Broken(failure)) => Err(failure),
        }
    }

    fn is_alive(&mut self) -> bool {
        self.api.http.stream.is_quiet()
    }
}

impl Leases {
    pub fn new(api: Api) -> Self {
        Self { api, is_losing: false }
    }

    fn change(&mut self, request: &Request, deadline: Instant) -> Result<Reply, Stop> {
        let (key, op) = (&*request.key, &request.op);
        if let Some(version) = self.likely_version(request)
            && let Some(done) = self.write(key, op, version.as_deref(), deadline)?
        {
            return Ok(done);
        }
        for _ in 0..MOST_ROUNDS {
            let found = self.fetch::<Lease>(get(key), deadline)?;
            let current = match live(found.as_ref()) {
                Err(_) if matches!(op, Op::Clear) => found.as_ref(),
                current => current?,
            };
            let current = current.map(|seen| &seen.content);
            if let Op::Take { .. } = op {
                self.is_losing = current.is_some();
            }
            if let Some(reply) = without_writing(op, current) {
                return Ok(reply);
            }
            let version = found.as_ref().map(|seen| &*seen.content.metadata.resource_version);
            if let Some(done) = self.write(key, op, version, deadline)? {
                return Ok(done);
            }
        }
        Err(Failure::contended().into())
    }

    /// A guess that may spare a read, where `Some(None)` is that there is no Lease.
    fn likely_version(&self, request: &Request) -> Option<Option<String>> {
        match (&request.op, request.receipt.filter(|receipt| tslock_runtime::now() < receipt.at)) {
            (Op::Take { .. }, _) => (!self.is_losing).then_some(None),
            (Op::Replace { expected: None, value, .. }, _) => value.is_some().then_some(None),
            (_, receipt) => receipt.map(|receipt| Some(receipt.version.to_string())),
        }
    }

    /// `None` if `version` is no longer what is there.
    fn write(
        &mut self,
        key: &Key,
        op: &Op,
        version: Option<&str>,
        deadline: Instant,
    ) -> Result<Option<Reply>, Stop> {
        let (name, asked) = (lease::object_name(key), tslock_runtime::now());
        let signed = format!("?fieldManager={}", lease::MANAGER);
        let call = match (lease::to_json(key, op, version), version) {
            (None, None) => return Ok(Some(Reply::Done(None))),
            (None, Some(version)) => {
                return Ok(self.delete(&name, version, deadline)?.then_some(Reply::Done(None)));
            }
            (body, None) => Call { verb: Verb::Create, path: signed, body },
            (body, Some(_)) => Call { verb: Verb::Patch, path: format!("/{name}{signed}"), body },
        };
        let Some(seen) = self.fetch::<Lease>(call, deadline)? else { return Ok(None) };
        let took = asked.until(tslock_runtime::now()) + GRAIN;
        let age = seen.content.last_written().map(|written| seen.now.duration_since(written));
        if age.is_none_or(|age| Duration::try_from(age).is_ok_and(|age| age > took)) {
            return Err(errors::undated().into());
        }
        Ok(Some(Reply::Done(receipt(&seen, asked))))
    }

    fn delete(&mut self, name: &str, version: &str, deadline: Instant) -> Result<bool, Stop> {
        let body = Some(json!({"preconditions": {"resourceVersion": version}}));
        let call = Call { verb: Verb::Delete, path: format!("/{name}"), body };
        let response = self.api.call(call, deadline).map_err(Stop::Broken)?;
        Ok(errors::was_done(Verb::Delete, &response)?)
    }

    fn list(
        &mut self,
        namespace: &str,
        prefix: &str,
        cursor: &Option<String>,
        deadline: Instant,
    ) -> Result<Reply, Stop> {
        let Page { items, metadata } = self.page(namespace, cursor, deadline)?.content;
        let names = items.iter().filter_map(Lease::name).filter(|name| name.starts_with(prefix));
        Ok(Reply::Names { names: names.map(String::from).collect(), next: metadata.next })
    }

    fn prune(
        &mut self,
        namespace: &str,
        cursor: &Option<String>,
        deadline: Instant,
    ) -> Result<Reply, Stop> {
        let half_time = tslock_runtime::now() + tslock_runtime::now().until(deadline) / 2;
        let Seen { content: page, now } = self.page(namespace, cursor, deadline)?;
        let mut count = 0;
        for lease in page.items.iter().filter(|lease| lease.end().is_ok_and(|end| end <= now)) {
            // A cursor leads into a snapshot that still has what was deleted, so it starts again.
            if count > 0 && tslock_runtime::now() > half_time {
                return Ok(Reply::Pruned { count, next: Some(String::new()) });
            }
            let (name, version) = (&lease.metadata.name, &lease.metadata.resource_version);
            count += u64::from(self.delete(name, version, deadline)?);
        }
        Ok(Reply::Pruned { count, next: page.metadata.next })
    }

    fn page(
        &mut self,
        namespace: &str,
        cursor: &Option<String>,
        deadline: Instant,
    ) -> Result<Seen<Page>, Stop> {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("labelSelector", &lease::selector(namespace))
            .append_pair("limit", PAGE)
            .append_pair("continue", cursor.as_deref().unwrap_or_default())
            .finish();
        let call = Call { verb: Verb::List, path: format!("?{query}"), body: None };
        let mut page: Seen<Page> = self.fetch(call, deadline)?.ok_or_else(Failure::contended)?;
        page.content.metadata.next.take_if(|next| next.is_empty());
        Ok(page)
    }

    fn fetch<T: DeserializeOwned>(
        &mut self,
        call: Call,
        deadline: Instant,
    ) -> Result<Option<Seen<T>>, Stop> {
        let verb = call.verb;
        Ok(parse(verb, &self.api.call(call, deadline).map_err(Stop::Broken)?)?)
    }
}

/// The reply, if what is there settles it. A Lease that has run out counts as none.
fn without_writing(op: &Op, current: Option<&Lease>) -> Option<Reply> {
    let token = || current.and_then(|lease| lease.to_entry().token);
    let goes_ahead = match op {
        Op::Take { .. } => return current.map(|lease| Reply::Held(lease.to_entry())),
        Op::Extend { token: ours, .. } => token() == Some(*ours),
        Op::Release { record, .. } => token() == Some(record.token),
        Op::Replace { expected, .. } => current.map(Lease::value) == expected.as_deref().map(Some),
        Op::Clear => current.is_some(),
        _ => false,
    };
    (!goes_ahead).then_some(Reply::Missing)
}

fn get(key: &Key) -> Call {
    Call { verb: Verb::Get, path: format!("/{}", lease::object_name(key)), body: None }
}

fn parse<T: DeserializeOwned>(verb: Verb, response: &Response) -> Result<Option<Seen<T>>, Failure> {
    if !errors::was_done(verb, response)? {
        return Ok(None);
    }
    let now = response.date.as_ref().and_then(|it| DateTimeParser::new().parse_timestamp(it).ok());
    match (serde_json::from_slice(&response.body), now) {
        (Ok(content), Some(now)) => Ok(Some(Seen { content, now })),
        _ => Err(errors::stranger(response)),
    }
}

/// `None` if it has run out.
fn live(found: Option<&Seen<Lease>>) -> Result<Option<&Seen<Lease>>, Failure> {
    let Some(seen) = found else { return Ok(None) };
    Ok((seen.now < seen.content.end()?).then_some(seen))
}

/// Its `at` is until when the Lease is sure not to have run out, so that a write needs no read.
fn receipt(seen: &Seen<Lease>, asked: Instant) -> Option<Receipt> {
    let left = Duration::try_from(seen.now.duration_until(seen.content.end().ok()?)).ok()?;
    let version = seen.content.metadata.resource_version.parse().ok()?;
    Some(Receipt { version, connection: 0, at: asked + left.saturating_sub(GRAIN) })
}
