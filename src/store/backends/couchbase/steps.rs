//! Carries out a lock request as calls to the SDK.

use std::sync::Arc;
use std::time::Duration;

use couchbase::collection::Collection;
use couchbase::durability_level::DurabilityLevel;
use couchbase::error::{Error, ErrorKind};
use couchbase::options::kv_options::{InsertOptions, RemoveOptions, ReplaceOptions};
use futures_lite::future::zip;

use super::clock;
use super::document::{self, JSON_FLAGS};
use super::job::Turn;
use super::link::failure;
use crate::rules::Instant;
use crate::store::api::{Answer, Entry, Failure, Op, Receipt, Record, Reply, Request};
use crate::store::backends::cas::{owner, seconds_to_keep};

pub async fn carry_out(
    turn: Arc<Turn>,
    request: Request,
    durability: Option<DurabilityLevel>,
) -> Answer {
    let collection = &turn.link.sdk().await?.collection;
    let steps = Steps { turn: &turn, collection, request: &request, durability };
    // Until a session has been answered, its bucket may not even exist. A read finds that out, and
    // unlike a write it leaves nothing in doubt.
    if turn.link.last_answer().is_none() {
        steps.read().await?;
    }
    match &request.op {
        Op::Take { record, .. } => steps.take(record).await,
        Op::Release { keep, .. } if keep.is_zero() => steps.if_ours(None).await,
        Op::Extend { record, .. } | Op::Release { record, .. } => steps.if_ours(Some(record)).await,
        Op::Inspect => steps.inspect().await,
        Op::Clear => Ok(steps.remove(None).await?.unwrap_or(Reply::Missing)),
        _ => Err(Failure::new("keeps no side records")),
    }
}

struct Steps<'a> {
    turn: &'a Turn,
    collection: &'a Collection,
    request: &'a Request,
    durability: Option<DurabilityLevel>,
}

impl Steps<'_> {
    async fn take(&self, record: &Record) -> Answer {
        if let Some(done) = self.insert(record).await? {
            return Ok(done);
        }
        if let Some((entry, _)) = self.read().await? {
            return Ok(Reply::Held(entry));
        }
        // The holder left between the two calls. Where holds are as short as a round trip that can
        // happen every time, so now they go out together.
        match zip(self.insert(record), self.read()).await {
            (Ok(None), found) => Ok(Reply::Held(found?.ok_or_else(Failure::contended)?.0)),
            (Ok(Some(done)), _) => Ok(done),
            (Err(failure), _) => Err(failure),
        }
    }

    /// Replaces the document with `record`, or with none removes it.
    async fn if_ours(&self, record: Option<&Record>) -> Answer {
        let write = async |cas| match record {
            // To the SDK, a CAS of 0 means "whatever is there".
            _ if cas == 0 => Err(Failure::new("gave no CAS, so it can't tell holders apart")),
            Some(record) => self.replace(record, cas).await,
            None => self.remove(Some(cas)).await,
        };
        if let Some(receipt) = self.request.receipt
            && receipt.is_fresh(self.turn.link.id, Instant::now())
            && let Some(done) = write(receipt.version).await?
        {
            return Ok(done);
        }
        match self.read().await? {
            Some((entry, cas)) if entry.token == owner(&self.request.op) => {
                write(cas).await?.ok_or_else(Failure::contended)
            }
            _ => Ok(Reply::Missing),
        }
    }

    async fn inspect(&self) -> Answer {
        let (found, expiry) = zip(self.read(), clock::expiry_of(self.collection, self.key())).await;
        let Some((entry, cas)) = found? else { return Ok(Reply::Missing) };
        let expires_at = expiry.ok().filter(|expiry| expiry.cas == cas).and_then(|found| found.at);
        Ok(Reply::Held(Entry { expires_at, ..entry }))
    }

    async fn read(&self) -> Result<Option<(Entry, u64)>, Failure> {
        let found = self.unless_declined(self.collection.get(self.key(), None).await)?;
        Ok(found.map(|found| (document::read(found.content_as_raw().0), found.cas())))
    }

    async fn insert(&self, record: &Record) -> Result<Option<Reply>, Failure> {
        let mut options = InsertOptions::new().expiry(self.expiry(record).await?);
        options.durability_level = self.durability.clone();
        let document = document::write(&self.request.key.name, record);
        let insert = self.collection.insert_raw(self.key(), &document, JSON_FLAGS, options);
        let stored = self.write(insert).await?;
        Ok(stored.map(|stored| self.done(stored.cas())))
    }

    async fn replace(&self, record: &Record, cas: u64) -> Result<Option<Reply>, Failure> {
        let mut options = ReplaceOptions::new().cas(cas).expiry(self.expiry(record).await?);
        options.durability_level = self.durability.clone();
        let document = document::write(&self.request.key.name, record);
        let replace = self.collection.replace_raw(self.key(), &document, JSON_FLAGS, options);
        let stored = self.write(replace).await?;
        Ok(stored.map(|stored| self.done(stored.cas())))
    }

    async fn remove(&self, cas: Option<u64>) -> Result<Option<Reply>, Failure> {
        let mut options = RemoveOptions::new();
        (options.cas, options.durability_level) = (cas, self.durability.clone());
        let remove = self.collection.remove(self.key(), options);
        Ok(self.write(remove).await?.map(|_| Reply::Done(None)))
    }

    async fn write<T>(
        &self,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<Option<T>, Failure> {
        let answer = self.unless_declined(self.turn.write(call).await?)?;
        if answer.is_none() {
            self.turn.note_refusal();
        }
        Ok(answer)
    }

    /// Gives `None` if the document was there, or not there, against the call's expectation.
    fn unless_declined<T>(&self, result: Result<T, Error>) -> Result<Option<T>, Failure> {
        use ErrorKind::{CasMismatch, DocumentExists, DocumentNotFound};
        let answer = match result {
            Ok(value) => Some(value),
            Err(error)
                if matches!(error.kind(), CasMismatch | DocumentExists | DocumentNotFound) =>
            {
                None
            }
            Err(error) => return Err(failure(&error)),
        };
        self.turn.link.note_answer();
        Ok(answer)
    }

    async fn expiry(&self, record: &Record) -> Result<Duration, Failure> {
        clock::expiry_for(self.collection, seconds_to_keep(&self.request.op), record.token).await
    }

    fn done(&self, version: u64) -> Reply {
        Reply::Done(Some(Receipt { version, connection: self.turn.link.id, at: Instant::now() }))
    }

    fn key(&self) -> &str {
        &self.request.key.text
    }
}
