//! Each operation, as a conditional write or a consistent read.

use std::time::Duration;

use serde_json::{Value, json};
use tslock_rules::Instant;
use tslock_store::api::{
    Answer, Failure, FailureKind, Key, Kind, Op, Record, Reply, Request, Taken,
};
use tslock_store::damage::{damaged, side_record};
use tslock_store::net::ServerTime;
use tslock_store::sequential::Exchange;
use uuid::Uuid;

use super::api::{Api, Said};
use super::items::{self, LONGEST_PREFIX, is_live, primary_key};

const PAGE: usize = 1000;

const IS_FREE: &str = "attribute_not_exists(lockUntil) OR lockUntil <= :now";
const IS_OURS: &str = "(contains(lockedBy, :old) OR contains(lockedBy, :new)) AND lockUntil > :now";
/// A lock's end is a date, so a write that was held up would take time off one that overtook it.
const IS_IN_ORDER: &str = "NOT (contains(lockedBy, :new) AND tslockWrite > :write)";
const IS_ABSENT: &str = "attribute_not_exists(recordKey) OR expiresAt <= :now";
const IS_EXPECTED: &str = "recordValue = :old AND NOT (expiresAt <= :now)";

pub struct Session {
    pub api: Api,
}

/// A failure that DynamoDB did not explain ends the connection, which may be out of step.
fn sorted<T>(outcome: Result<T, Failure>) -> Result<Result<T, Failure>, Failure> {
    match outcome {
        Err(failure) if failure.may_have_landed && !failure.is_passing() => Err(failure),
        outcome => Ok(outcome),
    }
}

impl Exchange for Session {
    // A refused write is charged for, and doesn't show the holder.
    const HAS_COSTLY_REFUSALS: bool = true;

    fn read(&mut self, requests: &[Request], deadline: Instant) -> Result<Vec<Answer>, Failure> {
        self.api.deadline = deadline;
        let answers = sorted(self.get(&Vec::from_iter(requests.iter().map(|it| &*it.key))))?;
        Ok(answers.unwrap_or_else(|failure| vec![Err(failure); requests.len()]))
    }

    fn carry_out(&mut self, request: &Request, deadline: Instant) -> Result<Answer, Failure> {
        self.api.deadline = deadline;
        sorted(self.apply(&request.key, &request.op))
    }

    fn is_alive(&mut self) -> bool {
        self.api.http.stream.is_quiet()
    }
}

impl Session {
    fn table(&self, kind: Kind) -> String {
        let settings = &self.api.service.settings;
        if kind.is_lock() { settings.locks.clone() } else { settings.records.clone() }
    }

    fn get(&mut self, keys: &[&Key]) -> Result<Vec<Answer>, Failure> {
        let (kind, table) = (keys[0].kind, self.table(keys[0].kind));
        let mut wanted = keys.to_vec();
        wanted.sort_by_key(|key| &key.text);
        wanted.dedup_by_key(|key| &key.text);
        let wanted = Value::from_iter(wanted.into_iter().map(primary_key));
        let request = json!({"RequestItems": {&table: {"Keys": wanted, "ConsistentRead": true}}});
        let Said { body, time, .. } = self.api.call("BatchGetItem", &request, "")?;
        let (found, skipped) = (&body["Responses"], &body["UnprocessedKeys"][&table]["Keys"]);
        if !found.is_object() {
            return Err(Failure::new("did not answer as DynamoDB does"));
        }
        let answer = |key: &&Key| {
            let key = primary_key(key);
            let is_it = |item: &&Value| items::key_of(kind, item) == key;
            if each(skipped).any(|it| is_it(&it)) {
                return Err(Failure::new("is throttling").kind(FailureKind::Full));
            }
            match each(&found[&table]).find(is_it).filter(|it| is_live(kind, it, time.date)) {
                lock if kind.is_lock() => Ok(Reply::Inspect(lock.map(items::entry))),
                None => Ok(Reply::Read(None)),
                Some(record) => match record["recordValue"]["S"].as_str() {
                    Some(value) => Ok(Reply::record(side_record(value.as_bytes())?)),
                    None => Err(damaged("has an item under this name that holds no record")),
                },
            }
        };
        Ok(keys.iter().map(answer).collect())
    }

    /// If the server has not told its time lately, a read makes it do so.
    fn clock(&mut self, key: &Key) -> Result<ServerTime, Failure> {
        if !self.api.service.server_time().is_some_and(|it| it.is_fresh(tslock_runtime::now())) {
            self.get(&[key])?;
        }
        self.api.service.server_time().ok_or_else(Failure::contended)
    }

    fn apply(&mut self, key: &Key, op: &Op) -> Answer {
        let kind = key.kind;
        let is_done = match op {
            Op::Take { record, ttl } => return self.take(key, record, *ttl),
            Op::Extend { token, record, ttl } => self.hold(key, *token, record, *ttl, IS_OURS)?,
            Op::Release { record, keep } if keep.is_zero() => {
                let token = json!({"S": record.token.to_string()});
                let values = json!({":old": token, ":new": token});
                let clock = self.clock(key)?;
                self.write(kind, ("Key", primary_key(key)), IS_OURS, values, clock)?.is_some()
            }
            Op::Release { record, keep } => self.hold(key, record.token, record, *keep, IS_OURS)?,
            Op::Clear => {
                let (table, key) = (self.table(kind), primary_key(key));
                let request = json!({"TableName": table, "Key": key, "ReturnValues": "ALL_OLD"});
                let Said { body, time, .. } = self.api.call("DeleteItem", &request, "")?;
                body.get("Attributes").is_some_and(|old| is_live(kind, old, time.date))
            }
            Op::Replace { expected, value, ttl } => {
                let clock = self.clock(key)?;
                let end = ttl.map(|ttl| clock.after(ttl, tslock_runtime::now()));
                let new = value.as_deref().map(|value| ("Item", items::record(key, value, end)));
                let (condition, values) = match expected.as_deref() {
                    Some(old) => (IS_EXPECTED, json!({":old": {"S": old}})),
                    None => (IS_ABSENT, json!({})),
                };
                let change = new.unwrap_or_else(|| ("Key", primary_key(key)));
                self.write(kind, change, condition, values, clock)?.is_some()
            }
            Op::List { namespace, prefix, cursor } => {
                let Said { body, time, .. } = self.page(kind, namespace, prefix, cursor)?;
                let live = each(&body["Items"]).filter(|item| is_live(kind, item, time.date));
                let names = live.filter_map(|item| items::name(kind, namespace, item));
                let names = names.filter(|name| name.starts_with(prefix)).map(String::from);
                return Ok(Reply::List { names: names.collect(), next: next(&body) });
            }
            Op::Prune { namespace, cursor } => return self.prune(kind, namespace, cursor),
            _ => return Err(Failure::new("has no such operation")),
        };
        op.done_if(is_done)
    }

    fn take(&mut self, key: &Key, record: &Record, ttl: Duration) -> Answer {
        let condition = format!("({IS_FREE} OR contains(lockedBy, :old))");
        if self.hold(key, record.token, record, ttl, &condition)? {
            return Ok(Reply::Take(Taken::Granted(None)));
        }
        match self.get(&[key])?.remove(0)?.inspected()? {
            Some(rival) if rival.token != Some(record.token) => Ok(Reply::Take(Taken::Held(rival))),
            _ => Err(Failure::contended()),
        }
    }

    fn hold(
        &mut self,
        key: &Key,
        old: Uuid,
        record: &Record,
        ttl: Duration,
        condition: &str,
    ) -> Result<bool, Failure> {
        let clock = self.clock(key)?;
        let mut item = items::lock(key, record, clock.after(ttl, tslock_runtime::now()));
        item["tslockWrite"] = json!({"N": self.api.service.next_write().to_string()});
        let [old, new] = [old, record.token].map(|token| json!({"S": token.to_string()}));
        let values = json!({":old": old, ":new": new, ":write": item["tslockWrite"]});
        let condition = format!("{condition} AND {IS_IN_ORDER}");
        let done_at = self.write(key.kind, ("Item", item), &condition, values, clock)?;
        // The end that was stored is too soon, and another try corrects it.
        if done_at.is_some_and(|it| clock.is_disproved_by(&it)) {
            return Err(Failure::new("has a clock that jumps").kind(FailureKind::Busy).in_doubt());
        }
        Ok(done_at.is_some())
    }

    /// Puts an `Item` or deletes a `Key`. Gives the time, or `None` if the condition is false.
    fn write(
        &mut self,
        kind: Kind,
        (field, subject): (&str, Value),
        condition: &str,
        mut values: Value,
        clock: ServerTime,
    ) -> Result<Option<ServerTime>, Failure> {
        values[":now"] = items::time(kind, clock.earliest(tslock_runtime::now()));
        let mut request = json!({"TableName": self.table(kind), "ConditionExpression": condition});
        request[field] = subject;
        request["ExpressionAttributeValues"] = values;
        let action = if field == "Item" { "PutItem" } else { "DeleteItem" };
        let said = self.api.call(action, &request, "ConditionalCheckFailed")?;
        Ok(said.error.is_empty().then_some(said.time))
    }

    /// ShedLock's table has no sort key, so only a scan lists it. An unlock keeps it small.
    fn page(
        &mut self,
        kind: Kind,
        namespace: &str,
        start: &str,
        cursor: &Option<String>,
    ) -> Result<Said, Failure> {
        let mut request =
            json!({"TableName": self.table(kind), "ConsistentRead": true, "Limit": PAGE});
        if let Some(cursor) = cursor {
            request["ExclusiveStartKey"] = serde_json::from_str(cursor).unwrap_or_default();
        }
        if kind.is_lock() {
            return self.api.call("Scan", &request, "");
        }
        let (mut condition, mut values) =
            ("recordKind = :kind", json!({":kind": {"S": namespace}}));
        if !start.is_empty() {
            condition = "recordKind = :kind AND begins_with(recordKey, :start)";
            values[":start"] = json!({"S": start[..start.floor_char_boundary(LONGEST_PREFIX)]});
        }
        request["KeyConditionExpression"] = condition.into();
        request["ExpressionAttributeValues"] = values;
        request["ProjectionExpression"] = "recordKind, recordKey, recordName, expiresAt".into();
        self.api.call("Query", &request, "")
    }

    fn prune(&mut self, kind: Kind, namespace: &str, cursor: &Option<String>) -> Answer {
        let half_time = tslock_runtime::now() + tslock_runtime::now().until(self.api.deadline) / 2;
        let (Said { body, time, .. }, mut count) = (self.page(kind, namespace, "", cursor)?, 0);
        // Only tslock ends a holder with a UUID of version 8.
        let is_ours = |item: &&Value| {
            items::name(kind, namespace, item).is_some()
                && (!kind.is_lock()
                    || items::entry(item).token.is_some_and(|it| it.get_version_num() == 8))
        };
        for item in each(&body["Items"]).filter(is_ours).filter(|it| !is_live(kind, it, time.date))
        {
            let (condition, values) = match kind.is_lock() {
                true => {
                    ("lockUntil <= :now AND lockedBy = :old", json!({":old": item["lockedBy"]}))
                }
                false => ("expiresAt <= :now", json!({})),
            };
            let key = items::key_of(kind, item);
            count += u64::from(
                self.write(kind, ("Key", key.clone()), condition, values, time)?.is_some(),
            );
            if tslock_runtime::now() > half_time {
                return Ok(Reply::Prune { count, next: Some(key.to_string()) });
            }
        }
        Ok(Reply::Prune { count, next: next(&body) })
    }
}

fn each(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn next(page: &Value) -> Option<String> {
    page.get("LastEvaluatedKey").filter(|key| key.is_object()).map(Value::to_string)
}
