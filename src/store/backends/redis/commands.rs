//! The commands for each operation, and what their replies mean.

use std::time::{Duration, SystemTime};

use redis::{Cmd, Value, cmd};
use uuid::Uuid;

use super::refusal;
use super::wire::Wire;
use crate::store::api::{Answer, Entry, Failure, FailureKind, Op, Reply, Request};

/// If the value ends in `ARGV[1]`, runs the command in the other arguments on the key.
///
/// It is sent whole each time: `EVALSHA` would cost another round trip after every restart.
const IF_MINE: &str = "\
local value = redis.call('GET', KEYS[1])
if not value or value:sub(-#ARGV[1]) ~= ARGV[1] then return 0 end
redis.call(ARGV[2], KEYS[1], unpack(ARGV, 3))
return 1";

pub fn queue(wire: &mut Wire, request: &Request) {
    let key = &request.key.text;
    match &request.op {
        // One `SET … NX GET` would do, but only from Redis 7.
        Op::Take { record, ttl } => {
            let value = record.to_value();
            wire.queue(cmd("SET").arg(key).arg(value).arg("NX").arg("PX").arg(millis(*ttl)));
            wire.queue(cmd("GET").arg(key));
        }
        // Unlike `SET`, `PEXPIRE` works when the server's memory is full.
        Op::Extend { token, record, ttl } if *token == record.token => {
            wire.queue(if_mine(key, token, "PEXPIRE").arg(millis(*ttl)));
        }
        Op::Extend { token, record, ttl } => {
            let value = record.to_value();
            wire.queue(if_mine(key, token, "SET").arg(value).arg("PX").arg(millis(*ttl)));
        }
        Op::Release { record, keep } if keep.is_zero() => {
            wire.queue(&if_mine(key, &record.token, "DEL"));
        }
        Op::Release { record, keep } => {
            wire.queue(if_mine(key, &record.token, "PEXPIRE").arg(millis(*keep)));
        }
        Op::Inspect => {
            wire.queue(cmd("GET").arg(key));
            wire.queue(cmd("PTTL").arg(key));
        }
        Op::Clear => wire.queue(cmd("DEL").arg(key)),
        _ => {}
    }
}

/// Reads the replies to what `queue` sent. The outer error is the connection's.
pub fn read(wire: &mut Wire, op: &Op) -> Result<Answer, Failure> {
    Ok(match op {
        Op::Take { .. } => match (wire.read()?, wire.read()?) {
            (Value::Okay, _) => Ok(Reply::Done(None)),
            (Value::Nil, Value::BulkString(value)) => Ok(Reply::Held(Entry::from_value(&value))),
            (Value::Nil, Value::Nil) => Err(Failure::contended()),
            (Value::Nil, other) | (other, _) => Err(failure(other)),
        },
        Op::Inspect => match (wire.read()?, wire.read()?) {
            (Value::Nil, _) | (_, Value::Int(-2)) => Ok(Reply::Missing),
            (Value::BulkString(value), left) => {
                Ok(Reply::Held(Entry { expires_at: expiry(&left), ..Entry::from_value(&value) }))
            }
            (other, _) => Err(failure(other)),
        },
        Op::Extend { .. } | Op::Release { .. } | Op::Clear => match wire.read()? {
            Value::Int(1) => Ok(Reply::Done(None)),
            Value::Int(0) => Ok(Reply::Missing),
            other => match failure(other) {
                // Whatever the key holds, it is not our lock.
                Failure { kind: FailureKind::Damaged, .. } => Ok(Reply::Missing),
                failure => Err(failure),
            },
        },
        _ => Err(Failure::new("keeps no side records")),
    })
}

fn if_mine(key: &str, token: &Uuid, command: &str) -> Cmd {
    let mut script = cmd("EVAL");
    script.arg(IF_MINE).arg(1).arg(key).arg(format!(":{token}")).arg(command);
    script
}

/// Rounded up, and one more since Redis rounds its own clock down.
fn millis(ttl: Duration) -> u64 {
    ttl.as_nanos().div_ceil(1_000_000) as u64 + 1
}

fn expiry(left: &Value) -> Option<SystemTime> {
    let Value::Int(millis) = *left else { return None };
    SystemTime::now().checked_add(Duration::from_millis(millis.try_into().ok()?))
}

fn failure(reply: Value) -> Failure {
    match reply {
        Value::ServerError(error) => refusal::of("the request", &error),
        _ => Failure::new("sent a reply that does not fit the request").in_doubt(),
    }
}
