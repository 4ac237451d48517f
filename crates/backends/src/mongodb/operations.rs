//! Each operation, as one command that goes by the server's clock.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bson::{Bson, DateTime, Document, RawDocument, RawDocumentBuf, bson, doc};
use jiff::Timestamp;
use tslock_rules::Instant;
use tslock_store::api::{
    Answer, Entry, Failure, Kind, Op, Record, Reply, Request, Taken, env_prefix,
};
use tslock_store::damage::{damaged, side_record};
use tslock_store::sequential::Exchange;
use uuid::Uuid;

use super::deployment::{Deployment, Primary, is_mongos};
use super::errors::garbled;
use super::marker;
use super::wire::{elements, found, number};
use crate::shedlock::days_before_pruning;

const NOW: &str = "$$NOW";
const PAGE: usize = 500;
/// So many of the largest records fit in a reply.
const MOST_READS: usize = 32;
/// A record that is wanted for longer than this is kept for ever.
const LONGEST_TTL: Duration = Duration::from_secs(1000 * 365 * 86_400);
/// Only tslock ends a holder with a UUID of version 8.
const IS_OURS: &str = ":[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$";
/// The names of ticks and slots, which the default env's empty prefix would match too.
const NO_OTHER_KIND: &str = "(?![-A-Za-z0-9_.:/]+[+](tick|slot):)";

pub struct Session {
    pub deployment: Arc<Deployment>,
    pub primary: Primary,
    deadline: Instant,
}

impl Exchange for Session {
    fn read(&mut self, requests: &[Request], deadline: Instant) -> Result<Vec<Answer>, Failure> {
        let mut answers = Vec::new();
        for some in requests.chunks(MOST_READS) {
            let read = self.attempt(deadline, |it| it.look_up(some))?;
            answers.extend(read.unwrap_or_else(|failure| vec![Err(failure); some.len()]));
        }
        Ok(answers)
    }

    fn carry_out(&mut self, request: &Request, deadline: Instant) -> Result<Answer, Failure> {
        self.attempt(deadline, |it| it.apply(request))
    }

    fn is_alive(&mut self) -> bool {
        self.deployment.prefers(&self.primary.member) && self.primary.wire.stream.is_quiet()
    }
}

impl Session {
    pub fn open(deployment: &Arc<Deployment>, deadline: Instant) -> Result<Self, Failure> {
        Ok(Self {
            primary: deployment.primary(deadline)?,
            deployment: deployment.clone(),
            deadline,
        })
    }

    /// An outer failure ends the connection, and the next one looks for the primary again.
    fn attempt<T>(
        &mut self,
        deadline: Instant,
        work: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<Result<T, Failure>, Failure> {
        self.deadline = deadline;
        self.primary.wire.stream.set_deadline(deadline);
        match work(self) {
            Err(failure) if !self.primary.wire.is_in_step || !failure.is_permanent() => {
                self.deployment.move_on_from(&self.primary.member);
                Err(failure)
            }
            outcome => Ok(outcome),
        }
    }

    /// The server gives up when the caller does.
    pub fn run(&mut self, mut command: Document) -> Result<RawDocumentBuf, Failure> {
        let time_left = tslock_runtime::now().until(self.deadline).as_millis();
        command.insert("maxTimeMS", time_left.clamp(1, i32::MAX as u128) as i32);
        self.primary.wire.run(&self.deployment.settings.database, command)
    }

    pub fn write(&mut self, mut command: Document) -> Result<RawDocumentBuf, Failure> {
        command.insert("writeConcern", doc! {"w": "majority", "j": true});
        self.run(command)
    }

    /// A primary that has been replaced may not know it yet, so a majority confirms each read.
    pub fn find(
        &mut self,
        kind: Kind,
        query: Document,
        most: usize,
    ) -> Result<RawDocumentBuf, Failure> {
        let (collection, most) = (self.collection(kind), most as i32);
        let mut command = doc! {"find": collection, "limit": most, "batchSize": most + 1};
        command.extend(query);
        if self.primary.hello.get_str("setName").is_ok() || is_mongos(&self.primary.hello) {
            command.insert("readConcern", doc! {"level": "linearizable"});
        }
        self.run(command)
    }

    pub fn collection(&self, kind: Kind) -> &str {
        let settings = &self.deployment.settings;
        if kind.is_lock() { &settings.locks } else { &settings.records }
    }

    fn look_up(&mut self, requests: &[Request]) -> Result<Vec<Answer>, Failure> {
        let kind = requests[0].key.kind;
        let ids = requests.iter().map(|request| &*request.key.text).chain([marker::ID]);
        let filter = doc! {"_id": {"$in": Vec::from_iter(ids)}, "$expr": is_live(kind)};
        let reply = self.find(kind, doc! {"filter": filter}, requests.len() + 1)?;
        let documents = found(&reply)?;
        let with_id = |id: &str| documents.iter().find(|it| it.get_str("_id").ok() == Some(id));
        if !kind.is_lock() {
            marker::check(self, with_id(marker::ID).is_some())?;
        }
        let answer = |Request { key, .. }: &Request| match with_id(&key.text) {
            lock if kind.is_lock() => Ok(Reply::Inspect(lock.map(|lock| entry(lock)))),
            None => Ok(Reply::Read(None)),
            Some(record) => match record.get_str("value") {
                Ok(value) => Ok(Reply::record(side_record(value.as_bytes())?)),
                Err(_) => Err(damaged("has a document under this name that holds no record")),
            },
        };
        Ok(requests.iter().map(answer).collect())
    }

    fn apply(&mut self, request: &Request) -> Answer {
        let (id, kind) = (&*request.key.text, request.key.kind);
        let mut this = doc! {"_id": id, "$expr": is_live(kind)};
        let count = match &request.op {
            Op::Take { record, ttl } => return self.take(id, record, *ttl),
            Op::Extend { token, record, ttl } => {
                let mut fields = hold(record, *ttl);
                if *token == record.token {
                    fields.remove("lockedAt");
                }
                self.update(kind, signed(this, token), fields)?
            }
            // The document stays, since ShedLock may assume that one which it has seen is there.
            Op::Release { record, keep } => {
                self.update(kind, signed(this, &record.token), doc! {"lockUntil": after(*keep)})?
            }
            Op::Clear if kind.is_lock() => self.update(kind, this, doc! {"lockUntil": NOW})?,
            Op::Clear => self.delete(kind, this)?,
            Op::Replace { expected: None, value: None, .. } => {
                let reply = self.find(kind, doc! {"filter": this}, 1)?;
                found(&reply)?.is_empty().into()
            }
            Op::Replace { expected, value, ttl } => {
                let end = ttl.filter(|&ttl| ttl < LONGEST_TTL).map_or("$$REMOVE".into(), after);
                let fields = |value: &str| doc! {"value": {"$literal": value}, "expiresAt": end};
                this.extend(expected.as_deref().map(|it| ("value".to_owned(), it.into())));
                match value.as_deref().map(fields) {
                    Some(fields) if expected.is_none() => self.create(kind, id, fields)?,
                    Some(fields) => self.update(kind, this, fields)?,
                    None => self.delete(kind, this)?,
                }
            }
            Op::List { namespace, prefix: start, cursor } => {
                let live = doc! {"$expr": is_live(kind)};
                let (ids, next) = self.page(kind, namespace, start, cursor, live)?;
                let start = env_prefix(namespace);
                let names = ids.iter().filter_map(|id| id.strip_prefix(&start)).map(String::from);
                return Ok(Reply::List { names: names.collect(), next });
            }
            Op::Prune { namespace, cursor } => return self.prune(kind, namespace, cursor),
            _ => return Err(Failure::new("has no such operation")),
        };
        request.op.done_if(count > 0)
    }

    fn take(&mut self, id: &str, record: &Record, ttl: Duration) -> Answer {
        let reply = self.write(doc! {
            "findAndModify": self.collection(Kind::Lock), "query": {"_id": id}, "upsert": true,
            "update": unless_live(Kind::Lock, hold(record, ttl)), "new": true,
        })?;
        let holder = entry(reply.get_document("value").map_err(|_| garbled())?);
        let is_ours = holder.token == Some(record.token);
        Ok(Reply::Take(if is_ours { Taken::Granted(None) } else { Taken::Held(holder) }))
    }

    fn create(&mut self, kind: Kind, id: &str, fields: Document) -> Result<i64, Failure> {
        let upsert = doc! {"q": {"_id": id}, "u": unless_live(kind, fields), "upsert": true};
        let reply = self.write(doc! {"update": self.collection(kind), "updates": [upsert]})?;
        let modified = number(&reply, "nModified").ok_or_else(garbled)?;
        Ok(modified.max(elements(&reply, "upserted").len() as i64))
    }

    fn update(&mut self, kind: Kind, filter: Document, fields: Document) -> Result<i64, Failure> {
        let update = doc! {"q": filter, "u": [{"$set": fields}]};
        let reply = self.write(doc! {"update": self.collection(kind), "updates": [update]})?;
        number(&reply, "n").ok_or_else(garbled)
    }

    fn delete(&mut self, kind: Kind, filter: Document) -> Result<i64, Failure> {
        let delete = doc! {"q": filter, "limit": 0};
        let reply = self.write(doc! {"delete": self.collection(kind), "deletes": [delete]})?;
        number(&reply, "n").ok_or_else(garbled)
    }

    /// Some ids that match `filter`, and the cursor of the next.
    fn page(
        &mut self,
        kind: Kind,
        namespace: &str,
        start: &str,
        cursor: &Option<String>,
        mut filter: Document,
    ) -> Result<(Vec<String>, Option<String>), Failure> {
        let escape = |c: char| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c]);
        let start = String::from_iter((env_prefix(namespace) + start).chars().flat_map(escape));
        let guard = if namespace == "default" { NO_OTHER_KIND } else { "" };
        let last = cursor.as_deref().unwrap_or_default();
        filter.insert("_id", doc! {"$regex": format!("^{guard}{start}"), "$gt": last});
        let query = doc! {"filter": filter, "projection": {"_id": 1}, "sort": {"_id": 1}};
        let reply = self.find(kind, query, PAGE)?;
        let ids = found(&reply)?.into_iter().filter_map(|it| it.get_str("_id").ok());
        let ids = Vec::from_iter(ids.map(String::from));
        let next = ids.get(PAGE - 1).cloned();
        Ok((ids, next))
    }

    fn prune(&mut self, kind: Kind, namespace: &str, cursor: &Option<String>) -> Answer {
        let mut is_spent = doc! {"$expr": {"$not": [is_live(kind)]}};
        if kind.is_lock() {
            let idle = i64::from(days_before_pruning(namespace)) * 86_400_000;
            let is_idle = doc! {"$lte": ["$lockUntil", {"$subtract": [NOW, idle]}]};
            is_spent = doc! {"$expr": is_idle, "lockedBy": {"$regex": IS_OURS}};
        }
        let (ids, next) = self.page(kind, namespace, "", cursor, is_spent.clone())?;
        if ids.is_empty() {
            return Ok(Reply::Prune { count: 0, next });
        }
        is_spent.insert("_id", doc! {"$in": ids});
        Ok(Reply::Prune { count: self.delete(kind, is_spent)?.unsigned_abs(), next })
    }
}

/// An end that can't be read as a date never comes. In an upsert, a new document has no fields.
fn is_live(kind: Kind) -> Bson {
    let (end, without_one) = match kind.is_lock() {
        true => ("$lockUntil", DateTime::MIN.into()),
        false => {
            let is_new = doc! {"$eq": [{"$size": {"$objectToArray": "$$ROOT"}}, 1]};
            ("$expiresAt", bson!({"$cond": [is_new, DateTime::MIN, DateTime::MAX]}))
        }
    };
    let date = doc! {"input": end, "to": "date", "onNull": without_one, "onError": DateTime::MAX};
    bson!({"$gt": [{"$convert": date}, NOW]})
}

/// An upsert's filter can't use the server's clock, so its update makes the choice.
fn unless_live(kind: Kind, fields: Document) -> Bson {
    let choose = |(name, new): (String, Bson)| {
        let choice = bson!({"$cond": [is_live(kind), format!("${name}"), new]});
        (name, choice)
    };
    bson!([{"$set": Document::from_iter(fields.into_iter().map(choose))}])
}

fn hold(record: &Record, ttl: Duration) -> Document {
    doc! {"lockUntil": after(ttl), "lockedAt": NOW, "lockedBy": {"$literal": record.signature()}}
}

fn signed(mut filter: Document, token: &Uuid) -> Document {
    filter.insert("lockedBy", doc! {"$regex": format!(":{token}$")});
    filter
}

/// The server's clock drops the fraction of a millisecond, which must not shorten a lock.
fn after(time: Duration) -> Bson {
    let millis = time.min(LONGEST_TTL).as_nanos().div_ceil(1_000_000) as i64;
    bson!({"$add": [NOW, millis + millis.min(1)]})
}

fn entry(lock: &RawDocument) -> Entry {
    let time = |field| -> Option<SystemTime> {
        let millis = lock.get_datetime(field).ok()?.timestamp_millis();
        Timestamp::from_millisecond(millis).ok()?.try_into().ok()
    };
    let holder = Entry::from_signature(lock.get_str("lockedBy").unwrap_or_default());
    Entry { acquired_at: time("lockedAt"), expires_at: time("lockUntil"), ..holder }
}
