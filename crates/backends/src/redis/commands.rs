//! The commands for each operation, and what their replies mean.
//!
//! A script is sent whole each time: `EVALSHA` would cost another round trip after every restart.

use std::time::{Duration, SystemTime};

use tslock_store::api::{Answer, Entry, Failure, FailureKind, Kind, LARGEST_SIDE_RECORD};
use tslock_store::api::{Op, Reply, Request, Taken};
use tslock_store::damage::{oversized, side_record};
use uuid::Uuid;

use super::refusal::{self, Redirect};
use super::resp::Value;
use super::settings::Settings;

/// No lock's value is near this long.
const LARGEST_LOCK: usize = 64 * 1024;
/// How many keys one `SCAN` looks at.
const PAGE: &str = "1000";

/// Takes a lock as `SET … NX` and `GET` do, but first tries each command that it will need, on a
/// lock of one millisecond. A lock that can't be released would stop the job until its limit.
///
/// If an earlier try has landed, it is written again, since `WAIT` covers only a connection's own
/// writes.
const REHEARSE_AND_TAKE: &str = "\
local key, value = KEYS[1], ARGV[1]
for _, step in ipairs{
  {'SET', key, value, 'NX', 'PX', '1'}, {'GET', key}, {'PEXPIRE', key, '1'}, {'DEL', key}
} do
  local reply = redis.pcall(unpack(step))
  if not reply then
    local found = redis.call('GET', key)
    if found == value then redis.call('PEXPIRE', key, ARGV[2]) end
    return found
  end
  if type(reply) == 'table' and reply.err then return {err = reply.err .. ' (' .. step[1] .. ')'} end
end
return redis.call('SET', key, value, 'PX', ARGV[2])";

/// If the value ends in `ARGV[1]`, runs the command in the other arguments on the key.
const IF_MINE: &str = "\
local value = redis.call('GET', KEYS[1])
if not value or value:sub(-#ARGV[1]) ~= ARGV[1] then return 0 end
redis.call(ARGV[2], KEYS[1], unpack(ARGV, 3))
return 1";

/// The same if `ARGV[1]` is `=` and the whole value, or is empty and there is none. Here too, what
/// an earlier try has left is written again.
const IF_UNCHANGED: &str = "\
local value = redis.call('GET', KEYS[1])
if (value and '=' .. value or '') ~= ARGV[1] then
  if value == ARGV[3] then redis.pcall(ARGV[2], KEYS[1], unpack(ARGV, 3)) end
  return 0
end
redis.call(ARGV[2], KEYS[1], unpack(ARGV, 3))
return 1";

/// twemproxy hangs up on a bare `PUBLISH`.
const PUBLISH: &str = "redis.call('PUBLISH', KEYS[1], ARGV[1]) return 1";

pub fn largest_value(kind: Kind) -> usize {
    if kind.is_lock() { LARGEST_LOCK } else { LARGEST_SIDE_RECORD }
}

/// A command that does nothing, needs only a lock's rights, and that only a cluster refuses.
pub fn cluster_test(settings: &Settings) -> [String; 5] {
    let [a, b] = ["a", "b"].map(|name| settings.key(Kind::Lock, "", name));
    ["EVAL".into(), "return 1".into(), "2".into(), a, b]
}

/// Passes the request's one or two commands to `send`.
pub fn write(
    request: &Request,
    settings: &Settings,
    takes_by_script: bool,
    mut send: impl FnMut(&[&str]),
) {
    let key = request.key.text.as_str();
    let mut run =
        |script, arguments: &[&str]| send(&[&["EVAL", script, "1", key], arguments].concat());
    let mine = |token: &Uuid| format!(":{token}");
    match &request.op {
        Op::Take { record, ttl } if takes_by_script => {
            run(REHEARSE_AND_TAKE, &[&record.to_value(), &millis(*ttl)]);
        }
        // One `SET … NX GET` would do, but only from Redis 7.
        Op::Take { record, ttl } => {
            send(&["SET", key, &record.to_value(), "NX", "PX", &millis(*ttl)]);
            send(&["GET", key]);
        }
        // Unlike `SET`, `PEXPIRE` works when the server's memory is full.
        Op::Extend { token, record, ttl } if *token == record.token => {
            run(IF_MINE, &[&mine(token), "PEXPIRE", &millis(*ttl)]);
        }
        Op::Extend { token, record, ttl } => {
            run(IF_MINE, &[&mine(token), "SET", &record.to_value(), "PX", &millis(*ttl)]);
        }
        Op::Release { record, keep } if keep.is_zero() => {
            run(IF_MINE, &[&mine(&record.token), "DEL"]);
        }
        Op::Release { record, keep } => {
            run(IF_MINE, &[&mine(&record.token), "PEXPIRE", &millis(*keep)]);
        }
        Op::Inspect => {
            send(&["GET", key]);
            send(&["PTTL", key]);
        }
        Op::Clear => send(&["DEL", key]),
        Op::Replace { expected, value, ttl } => {
            let expected = &expected.as_ref().map(|it| format!("={it}")).unwrap_or_default();
            match (value, ttl) {
                (None, _) => run(IF_UNCHANGED, &[expected, "DEL"]),
                (Some(value), None) => run(IF_UNCHANGED, &[expected, "SET", value]),
                (Some(value), Some(ttl)) => {
                    run(IF_UNCHANGED, &[expected, "SET", value, "PX", &millis(*ttl)]);
                }
            }
        }
        Op::List { namespace, prefix, cursor } => {
            let pattern = escape(&settings.key(request.key.kind, namespace, prefix)) + "*";
            send(&["SCAN", cursor.as_deref().unwrap_or("0"), "MATCH", &pattern, "COUNT", PAGE]);
            // A node of a cluster would list its own keys, and not say that there are more.
            if !settings.is_cluster() && !settings.is_proxy() {
                send(&cluster_test(settings).each_ref().map(String::as_str));
            }
        }
        Op::Notify { message } => run(PUBLISH, &[message]),
        // Nothing is left to prune, so that is never asked.
        Op::Read | Op::Prune { .. } => send(&["GET", key]),
    }
}

/// What the replies to `write`'s commands mean, or `None` if they can't be this request's.
pub fn answer(
    request: &Request,
    settings: &Settings,
    first: Value,
    second: Option<Value>,
) -> Option<Answer> {
    let refusal = |reply| match reply {
        Value::Error(words) => Some(refusal::of(&words, request)),
        Value::Oversized => Some(oversized()),
        _ => None,
    };
    Some(match (&request.op, first, second) {
        (Op::Take { .. }, Value::Status, _) => request.op.done(None),
        (Op::Take { .. }, Value::Nil, Some(found)) | (Op::Take { .. }, found, None) => {
            match found {
                Value::Bytes(value) => Ok(Reply::Take(Taken::Held(entry(&value)))),
                Value::Nil => Err(Failure::contended()),
                other => Err(refusal(other)?),
            }
        }
        (Op::Inspect | Op::Read, Value::Nil, _) | (Op::Inspect, _, Some(Value::Integer(-2))) => {
            request.op.unmatched()
        }
        (Op::Inspect, Value::Bytes(value), left) => {
            Ok(Reply::Inspect(Some(Entry { expires_at: expiry(left), ..entry(&value) })))
        }
        (Op::Read, Value::Bytes(value), _) => side_record(&value).map(Reply::record),
        (Op::List { .. }, _, Some(test)) if refusal::shows_a_cluster(&test) => {
            Err(Redirect::to_any_node())
        }
        (Op::List { namespace, .. }, page @ Value::Array(_), _) => {
            Ok(names(&page, &settings.key(request.key.kind, namespace, ""))?)
        }
        (op, Value::Integer(count @ (0 | 1)), None) if !op.is_read() => op.done_if(count == 1),
        (op, other, _) => match (op, refusal(other)?) {
            // Whatever the key holds, it is not our lock.
            (
                Op::Extend { .. } | Op::Release { .. },
                Failure { kind: FailureKind::Damaged, .. },
            ) => request.op.unmatched(),
            (_, failure) => Err(failure),
        },
    })
}

/// TSLock writes a lock's expiry where ShedLock and tslock write when it was taken. Version 1 signs
/// its values with the host `tslock`, but version 2's have our shape, so only their time tells.
fn entry(value: &[u8]) -> Entry {
    let entry = Entry::from_value(value);
    let is_version_1 = entry.token.is_none() && entry.holder.starts_with("tslock:");
    let acquired_at = entry.acquired_at.filter(|&time| !is_version_1 && time <= SystemTime::now());
    Entry { acquired_at, ..entry }
}

fn names(page: &Value, start: &str) -> Option<Reply> {
    let [cursor, keys] = page.items() else { return None };
    let names = keys.items().iter().filter_map(|key| key.text()?.strip_prefix(start));
    let next = Some(cursor.text()?).filter(|&cursor| cursor != "0").map(str::to_owned);
    Some(Reply::List { names: names.map(str::to_owned).collect(), next })
}

/// A pattern that matches only `text`.
fn escape(text: &str) -> String {
    let escaped = |c| r"\*?[]".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}

/// Rounded up, and one more since Redis rounds its own clock down. It adds them to that clock in 64
/// bits.
fn millis(ttl: Duration) -> String {
    (ttl.as_nanos().div_ceil(1_000_000) + 1).min(1 << 62).to_string()
}

fn expiry(left: Option<Value>) -> Option<SystemTime> {
    let Value::Integer(millis) = left? else { return None };
    SystemTime::now().checked_add(Duration::from_millis(millis.try_into().ok()?))
}
