//! Reads, guarded writes and listings of Leases.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tslock_rules::Instant;
use tslock_store::api::{Change, Entry, Failure, Key, Receipt, Reply, Written};
use tslock_store::net::Response;
use tslock_store::ruling::Item;
use tslock_store::versioned::{Found, Stop, Versioned, VersionedItem};
use url::form_urlencoded;

use super::api::{Api, Call};
use super::errors;
use super::lease::{self, GRAIN, Lease};
use super::verb::Verb;

/// So many of the largest records fit in a response.
const PAGE: &str = "100";

pub struct Leases {
    pub api: Api,
}

/// What a response held, and the server's time then.
pub struct Seen<T> {
    content: T,
    now: Timestamp,
    /// From before its request was sent.
    asked: Instant,
}

impl Item for Seen<Lease> {
    fn entry(&self) -> Entry {
        self.content.to_entry()
    }

    fn value(&self) -> Option<&[u8]> {
        self.content.value().map(str::as_bytes)
    }

    fn receipt(&self) -> Option<Receipt> {
        let left = Duration::try_from(self.now.duration_until(self.content.end().ok()?)).ok()?;
        let good_until = self.asked + left.saturating_sub(GRAIN);
        Some(Receipt::Version { number: self.version().parse().ok()?, good_until })
    }
}

impl VersionedItem for Seen<Lease> {
    fn version(&self) -> &str {
        &self.content.metadata.resource_version
    }

    fn is_live(&self) -> Result<bool, Failure> {
        Ok(self.now < self.content.end()?)
    }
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

impl Versioned for Leases {
    type Item = Seen<Lease>;

    fn read(
        &mut self,
        keys: &[&Key],
        deadline: Instant,
    ) -> Result<Vec<Found<Self::Item>>, Failure> {
        let get = |key: &&Key| Call {
            verb: Verb::Get,
            path: format!("/{}", lease::object_name(key)),
            body: None,
        };
        let (asked, calls) = (tslock_runtime::now(), Vec::from_iter(keys.iter().map(get)));
        let responses = self.api.call_all(&calls, deadline)?;
        Ok(responses.iter().map(|response| parse(Verb::Get, response, asked)).collect())
    }

    fn write(
        &mut self,
        key: &Key,
        change: Change,
        version: Option<&str>,
        deadline: Instant,
    ) -> Result<Written, Stop> {
        let (name, signed) = (lease::object_name(key), format!("?fieldManager={}", lease::MANAGER));
        let call = match (lease::to_json(key, change, version), version) {
            (None, Some(version)) if !self.delete(&name, version, deadline)? => {
                return Ok(Written::Refused);
            }
            (None, _) => return Ok(Written::Done(None)),
            (body, None) => Call { verb: Verb::Create, path: signed, body },
            (body, Some(_)) => Call { verb: Verb::Patch, path: format!("/{name}{signed}"), body },
        };
        let Some(seen) = self.fetch::<Lease>(call, deadline)? else { return Ok(Written::Refused) };
        let took = seen.asked.until(tslock_runtime::now()) + GRAIN;
        let age = seen.content.last_written().map(|written| seen.now.duration_since(written));
        if age.is_none_or(|age| Duration::try_from(age).is_ok_and(|age| age > took)) {
            return Err(errors::undated().into());
        }
        Ok(Written::Done(seen.receipt()))
    }

    fn list(
        &mut self,
        namespace: &str,
        prefix: &str,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> Result<Reply, Stop> {
        let Page { items, metadata } = self.page(namespace, cursor, deadline)?.content;
        let names = items.iter().filter_map(Lease::name).filter(|name| name.starts_with(prefix));
        Ok(Reply::List { names: names.map(String::from).collect(), next: metadata.next })
    }

    fn prune(
        &mut self,
        namespace: &str,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> Result<Reply, Stop> {
        let half_time = tslock_runtime::now() + tslock_runtime::now().until(deadline) / 2;
        let Seen { content: page, now, .. } = self.page(namespace, cursor, deadline)?;
        let mut count = 0;
        for lease in page.items.iter().filter(|lease| lease.end().is_ok_and(|end| end <= now)) {
            // A cursor leads into a snapshot that still has what was deleted, so it starts again.
            if count > 0 && tslock_runtime::now() > half_time {
                return Ok(Reply::Prune { count, next: Some(String::new()) });
            }
            let (name, version) = (&lease.metadata.name, &lease.metadata.resource_version);
            count += u64::from(self.delete(name, version, deadline)?);
        }
        Ok(Reply::Prune { count, next: page.metadata.next })
    }

    fn is_alive(&mut self) -> bool {
        self.api.http.stream.is_quiet()
    }
}

impl Leases {
    fn delete(&mut self, name: &str, version: &str, deadline: Instant) -> Result<bool, Stop> {
        let body = Some(json!({"preconditions": {"resourceVersion": version}}));
        let call = Call { verb: Verb::Delete, path: format!("/{name}"), body };
        let response = self.api.call(call, deadline).map_err(Stop::Broken)?;
        Ok(errors::was_done(Verb::Delete, &response)?)
    }

    fn page(
        &mut self,
        namespace: &str,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> Result<Seen<Page>, Stop> {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("labelSelector", &lease::selector(namespace))
            .append_pair("limit", PAGE)
            .append_pair("continue", cursor.unwrap_or_default())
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
        let (verb, asked) = (call.verb, tslock_runtime::now());
        Ok(parse(verb, &self.api.call(call, deadline).map_err(Stop::Broken)?, asked)?)
    }
}

fn parse<T: DeserializeOwned>(
    verb: Verb,
    response: &Response,
    asked: Instant,
) -> Result<Option<Seen<T>>, Failure> {
    if !errors::was_done(verb, response)? {
        return Ok(None);
    }
    let now = response.time.map(|time| time.date);
    match (serde_json::from_slice(&response.body), now) {
        (Ok(content), Some(now)) => Ok(Some(Seen { content, now, asked })),
        _ => Err(errors::stranger(response)),
    }
}
