//! Carries out a request as calls to the SDK.

use std::time::Duration;

use couchbase::collection::Collection;
use couchbase::durability_level::DurabilityLevel;
use couchbase::error::{Error, ErrorKind};
use couchbase::options::kv_options::{InsertOptions, RemoveOptions, ReplaceOptions};
use couchbase::results::kv_results::MutationResult;
use futures_lite::future::zip;
use tslock_store::api::{Answer, Entry, Failure, Op, Reply, Request};
use tslock_store::cas::{self, Context, Operation, Response, Verb};

use super::clock;
use super::document::{self, JSON_FLAGS};
use super::durability::Durability;
use super::refusal::failure;

pub async fn carry_out(
    collection: &Collection,
    Request { key, op, receipt }: &Request,
    durability: &Durability,
    mut context: Context,
) -> Answer {
    let seconds = cas::lifetime(op).unwrap_or_default();
    let expiry = match op.owner() {
        Some(token) => (clock::expiry_for(collection, seconds, token).await)
            .map_err(|failure| Failure { may_have_landed: false, ..failure })?,
        None => Duration::from_secs(seconds),
    };
    let value = cas::value(op, |record| document::write(&key.name, record));
    let expiry = Some(expiry).filter(|expiry| !expiry.is_zero());
    let item = Item { collection, key: &key.text, value: value.as_bytes(), expiry, durability };
    if let Op::Inspect = op {
        return item.inspect().await;
    }
    let mut operation = Operation::new(op, *receipt, &context);
    loop {
        let (first, second) = operation.verbs();
        let second = async { Some(item.send(second?).await) };
        let responses = zip(item.send(first), second).await;
        if let Some(answer) = operation.advance(op, responses, &mut context) {
            return answer;
        }
    }
}

/// A document, and what a write would make it.
struct Item<'a> {
    collection: &'a Collection,
    key: &'a str,
    value: &'a [u8],
    expiry: Option<Duration>,
    durability: &'a Durability,
}

impl Item<'_> {
    async fn inspect(&self) -> Answer {
        match zip(self.send(Verb::Get), clock::expiry_of(self.collection, self.key)).await {
            (Response::Item { value, cas }, expiry) => {
                let expires_at = expiry.ok().filter(|it| it.cas == cas).and_then(|it| it.at);
                Ok(Reply::Inspect(Some(Entry { expires_at, ..document::read(&value) })))
            }
            (Response::Failed(failure), _) => Err(failure),
            _ => Ok(Reply::Inspect(None)),
        }
    }

    async fn send(&self, verb: Verb) -> Response {
        use ErrorKind::{CasMismatch, DocumentExists, DocumentNotFound};
        let response = match verb {
            Verb::Get => self.call(verb, None).await,
            _ => self.durability.apply(|level| Box::pin(self.call(verb, level))).await,
        };
        response.unwrap_or_else(|error| match error.kind() {
            CasMismatch | DocumentExists | DocumentNotFound => Response::Declined,
            _ => Response::Failed(failure(&error)),
        })
    }

    async fn call(
        &self,
        verb: Verb,
        durability: Option<DurabilityLevel>,
    ) -> Result<Response, Error> {
        let Self { collection, key, value, expiry, .. } = *self;
        let done = |stored: MutationResult| Response::Done { cas: stored.cas() };
        match verb {
            Verb::Get => {
                let found = collection.get(key, None).await?;
                Ok(Response::Item { value: found.content_as_raw().0.to_vec(), cas: found.cas() })
            }
            Verb::Add => {
                let mut options = InsertOptions::new();
                (options.expiry, options.durability_level) = (expiry, durability);
                collection.insert_raw(key, value, JSON_FLAGS, options).await.map(done)
            }
            Verb::Swap(cas) => {
                let mut options = ReplaceOptions::new().cas(cas);
                (options.expiry, options.durability_level) = (expiry, durability);
                collection.replace_raw(key, value, JSON_FLAGS, options).await.map(done)
            }
            Verb::Remove(_) | Verb::Delete => {
                let mut options = RemoveOptions::new();
                options.cas = if let Verb::Remove(cas) = verb { Some(cas) } else { None };
                options.durability_level = durability;
                collection.remove(key, options).await.map(|_| Response::Done { cas: 0 })
            }
        }
    }
}
