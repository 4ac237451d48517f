//! Side records: small JSON documents beside the locks, changed by read, edit and replace.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tslock_rules::names::quoted;
use tslock_store::api::{Answer, Failure, FailureKind, Key, Kind, LARGEST_SIDE_RECORD};
use tslock_store::api::{Op, Receipt, Reply, Request, Stored, Written};

use super::batch::ask_all;
use super::calls::Link;
use super::envelope::{Envelope, VERSION, fields, wrap, wraps};
use super::retries::Retries;

/// What an edit is likely to add to a record, in bytes.
const GROWTH: usize = 512;

/// What a side record holds. Its default stands for no record, and it keeps the fields that it
/// doesn't know.
pub trait Document: Default + Serialize + DeserializeOwned {}
impl<T: Default + Serialize + DeserializeOwned> Document for T {}

#[derive(Deserialize)]
struct Stamp {
    version: u32,
}

/// A side record as it was last seen, with the edits since.
#[derive(Clone)]
pub struct Side<T> {
    pub key: Arc<Key>,
    pub value: T,
    stored: Option<Arc<str>>,
    revision: u64,
    receipt: Option<Receipt>,
}

impl<T: Document> Side<T> {
    pub fn missing(key: &Arc<Key>) -> Self {
        let (value, (stored, revision, receipt)) = (T::default(), Default::default());
        Self { key: key.clone(), value, stored, revision, receipt }
    }

    /// Reads the answer to `Op::Read`.
    pub fn parse(key: &Arc<Key>, answer: Answer) -> Result<Self, Failure> {
        let (text, receipt) = match answer.and_then(Reply::read) {
            Ok(Some(Stored { value, receipt })) => (value, receipt),
            Ok(None) => return Ok(Self::missing(key)),
            Err(failure) if failure.kind == FailureKind::Damaged => {
                return Err(damaged(key, "it is no record of tslock's"));
            }
            Err(failure) => return Err(failure),
        };
        // The parser's message is left out, since it may quote what another program stored.
        let Ok(Envelope { version: Some(VERSION), revision: Some(revision), document }) =
            serde_json::from_str(&text)
        else {
            let failure = damaged(key, "it is not in a format that this release knows");
            let is_later = serde_json::from_str(&text).is_ok_and(|it: Stamp| it.version > VERSION);
            return Err(if is_later {
                failure.hint("upgrade: a later release wrote it")
            } else {
                failure
            });
        };
        Ok(Self { key: key.clone(), value: document, stored: Some(text), revision, receipt })
    }

    pub fn exists(&self) -> bool {
        self.stored.is_some()
    }

    /// Counts as an edit.
    pub fn touch(&mut self) {
        self.revision = self.revision.wrapping_add(1);
    }

    /// The request that stores `value`, if that is a change. Unless its answer is `confirm`ed, the
    /// record must be read again.
    pub fn write(&mut self, value: &T, ttl: Option<Duration>) -> Result<Option<Request>, Failure> {
        self.write_fields(self.fields_of(value), ttl)
    }

    /// `None` for the default.
    fn fields_of(&self, value: &T) -> Option<String> {
        let size = self.stored.as_deref().map_or(0, str::len) + GROWTH;
        Some(fields(value, size)).filter(|it| *it != fields(&T::default(), GROWTH))
    }

    fn write_fields(
        &mut self,
        fields: Option<String>,
        ttl: Option<Duration>,
    ) -> Result<Option<Request>, Failure> {
        match (&self.stored, &fields) {
            (None, None) => return Ok(None),
            (Some(text), Some(fields)) if wraps(text, fields, self.revision) => return Ok(None),
            _ => self.touch(),
        }
        let value = fields.map(|fields| Arc::<str>::from(wrap(&fields, self.revision)));
        if value.as_ref().is_some_and(|text| text.len() > LARGEST_SIDE_RECORD) {
            return Err(Failure::new("would get a side record that is too large"));
        }
        let op = Op::Replace {
            expected: std::mem::replace(&mut self.stored, value.clone()),
            value,
            ttl,
        };
        Ok(Some(Request { receipt: self.receipt.take(), ..Request::new(&self.key, op) }))
    }

    /// False if the record had changed meanwhile.
    pub fn confirm(&mut self, answer: Answer) -> Result<bool, Failure> {
        let Written::Done(receipt) = answer?.replaced()? else { return Ok(false) };
        self.receipt = receipt;
        Ok(true)
    }

    pub async fn read(link: &Link, key: &Arc<Key>) -> Result<Self, Failure> {
        Self::parse(key, link.ask(key, Op::Read).await)
    }

    pub async fn read_all(link: &Link, keys: &[Arc<Key>]) -> Vec<Result<Self, Failure>> {
        let reads: Vec<_> = keys.iter().map(|key| Request::new(key, Op::Read)).collect();
        let answers = ask_all(link, &reads).await;
        keys.iter().zip(answers).map(|(key, answer)| Self::parse(key, answer)).collect()
    }

    /// For a record that is only an aid, and is better started afresh than left damaged.
    pub async fn read_or_reset(link: &Link, key: &Arc<Key>) -> Result<Self, Failure> {
        match Self::read(link, key).await {
            Err(failure) if failure.kind == FailureKind::Damaged => {
                link.clear(key).await.map(|_| Self::missing(key))
            }
            read => read,
        }
    }

    /// Edits a record that was just read, and does so again for as long as others get in between.
    /// After a lost reply, `edit` may meet its own work.
    pub async fn update<R>(
        &mut self,
        link: &Link,
        ttl: Option<Duration>,
        edit: impl FnMut(&mut T) -> R,
    ) -> Result<R, Failure> {
        self.update_with(link, |_| ttl, edit).await
    }

    /// The same for a record whose lifetime depends on what it says.
    pub async fn update_with<R>(
        &mut self,
        link: &Link,
        ttl: impl Fn(&T) -> Option<Duration>,
        mut edit: impl FnMut(&mut T) -> R,
    ) -> Result<R, Failure> {
        let (deadline, mut retries) = (link.deadline(), Retries::new());
        loop {
            let result = edit(&mut self.value);
            let write = self.write_fields(self.fields_of(&self.value), ttl(&self.value))?;
            let Some(request) = write else { return Ok(result) };
            if self.confirm(link.call(request, link.deadline(), &mut false).await)? {
                return Ok(result);
            }
            if !retries.allow(&link.host, FailureKind::Busy, deadline).await {
                return Err(contended());
            }
            *self = Self::read(link, &self.key).await?;
        }
    }
}

fn damaged(key: &Key, why: &str) -> Failure {
    let name = quoted(key.lock_name());
    // Clearing a record that decides would let done work run again, so no hint advises that.
    let restore =
        "restore it from a backup; the manual's troubleshooting page has the other way out";
    let (what, hint) = match key.kind {
        Kind::Runs | Kind::SlotRuns => ("run record", restore),
        Kind::Once => ("once record", restore),
        _ => ("side record", "the manual's troubleshooting page says how to clear it"),
    };
    Failure::new(format!("has a damaged {what} for {name}: {why}"))
        .kind(FailureKind::Damaged)
        .hint(hint)
}

pub fn contended() -> Failure {
    Failure::new("has a side record that others kept changing").kind(FailureKind::Busy)
}
