//! etcd's messages in JSON, where bytes are base64, 64-bit numbers are text, and a field with its
//! default value is left out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

/// No lease has this id.
pub const NO_LEASE: u64 = 0;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Header {
    #[serde(deserialize_with = "from_decimal")]
    pub raft_term: u64,
    #[serde(deserialize_with = "from_decimal")]
    pub revision: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KeyValue {
    #[serde(deserialize_with = "from_base64")]
    pub key: Vec<u8>,
    #[serde(deserialize_with = "from_base64")]
    pub value: Vec<u8>,
    #[serde(deserialize_with = "from_decimal")]
    pub lease: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Range {
    pub kvs: Vec<KeyValue>,
    pub more: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Transaction {
    pub succeeded: bool,
    responses: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    response_range: Range,
}

impl Transaction {
    /// What was under the key before it.
    pub fn found(self) -> Option<KeyValue> {
        self.each_found().next()?
    }

    pub fn each_found(self) -> impl Iterator<Item = Option<KeyValue>> {
        self.responses.into_iter().map(|mut step| step.response_range.kvs.pop())
    }
}

/// What a key must hold for a transaction to go ahead.
#[derive(Clone, Copy)]
pub enum Expected<'a> {
    Nothing,
    Value(&'a [u8]),
    /// That value, on that lease.
    Leased(&'a [u8], u64),
    Anything,
}

/// Reads the key, and if it is as expected, puts `value` there or else deletes it.
pub fn swap(key: &str, expected: Expected, value: Option<&str>, lease: u64) -> Value {
    let key = encode(key);
    let has_value = |value| json!({"key": key, "target": "VALUE", "value": encode(value)});
    let compare = match expected {
        Expected::Nothing => json!([{"key": key, "target": "VERSION", "version": "0"}]),
        Expected::Value(value) => json!([has_value(value)]),
        Expected::Leased(value, lease) => {
            let lease = lease.cast_signed().to_string();
            json!([has_value(value), {"key": key, "target": "LEASE", "lease": lease}])
        }
        Expected::Anything => json!([]),
    };
    let read = json!({"request_range": {"key": key}});
    let write = match value.map(encode) {
        Some(value) => {
            json!({"request_put": {"key": key, "value": value, "lease": lease.to_string()}})
        }
        None => json!({"request_delete_range": {"key": key}}),
    };
    json!({"compare": compare, "success": [read, write], "failure": [read]})
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

fn from_base64<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<u8>, D::Error> {
    STANDARD.decode(String::deserialize(json)?).map_err(D::Error::custom)
}

/// Another client may have chosen a negative id.
pub fn from_decimal<'de, D: Deserializer<'de>>(json: D) -> Result<u64, D::Error> {
    String::deserialize(json)?.parse().map(i64::cast_unsigned).map_err(D::Error::custom)
}
