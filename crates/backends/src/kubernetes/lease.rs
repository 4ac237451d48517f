//! The stored format: a lock or a side record as a `Lease`.
//!
//! A Lease never expires by itself, and the times in its `spec` are a client's. So its life counts
//! from the time that the server puts in `managedFields`, to the time in the `Date` header.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tslock_store::api::{Change, Entry, Failure, Key, Kind, Record};
use tslock_store::damage::damaged;

/// Who the server says made our writes.
pub const MANAGER: &str = "tslock";
const NAME: &str = "tslock/name";
const TOKEN: &str = "tslock/token";
const VALUE: &str = "tslock/value";
const GROUP: &str = "tslock/group";
const LONGEST_SLUG: usize = 40;

/// The server's times are cut to whole seconds.
pub const GRAIN: Duration = Duration::from_secs(1);
/// How far apart the clocks of a cluster's API servers may be.
const SKEW: Duration = Duration::from_secs(1);

/// No env has a space.
pub fn key(kind: Kind, namespace: &str, name: &str) -> Key {
    Key::new(kind, name, format!("{namespace} {name}"))
}

/// An object's name is a lower-case DNS name. The digest tells keys apart; the rest is for people.
pub fn object_name(key: &Key) -> String {
    let words = key.name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let mut slug = String::from_iter(words.flat_map(|word| [word, "-"])).to_ascii_lowercase();
    slug.truncate(LONGEST_SLUG);
    format!("tslock-{slug}{}", hex_digest(&key.text))
}

/// Matches the Leases of one kind in one env.
pub fn selector(namespace: &str) -> String {
    format!("{GROUP}={}", hex_digest(namespace))
}

fn hex_digest(text: &str) -> String {
    Sha256::digest(text)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What `change` stores in place of `version`, as a new object or a merge patch. `None` is a delete.
pub fn to_json(key: &Key, change: Change, version: Option<&str>) -> Option<Value> {
    let lock = |record: &Record, ttl| {
        let spec = json!({
            "holderIdentity": &*record.holder,
            "acquireTime": micro_time(record.acquired_at),
            "renewTime": micro_time(SystemTime::now()),
            "leaseDurationSeconds": seconds(ttl),
        });
        (spec, TOKEN, record.token.to_string())
    };
    let (spec, annotation, content) = match change {
        Change::Hold(record, ttl) => lock(record, ttl.saturating_add(SKEW)),
        Change::Keep(record, keep) => lock(record, keep),
        Change::Record(value, ttl) => {
            (json!({"leaseDurationSeconds": ttl.and_then(seconds)}), VALUE, value.to_string())
        }
        Change::Remove => return None,
    };
    let namespace = key.text.split(' ').next().unwrap_or_default();
    let (env, kind) = namespace.split_once('+').unwrap_or((namespace, "lock"));
    Some(json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {
            "name": object_name(key),
            "resourceVersion": version,
            "labels": {"tslock/kind": kind, GROUP: hex_digest(namespace)},
            "annotations": {
                NAME: key.name,
                "tslock/env": env,
                // The server notes the time only of a write that changes something.
                "tslock/replaces": version.unwrap_or_default(),
                annotation: content,
            },
        },
        "spec": spec,
    }))
}

/// `None`, for over 68 years, is for ever.
fn seconds(ttl: Duration) -> Option<i32> {
    ttl.saturating_add(GRAIN).as_nanos().div_ceil(1_000_000_000).try_into().ok()
}

fn micro_time(time: SystemTime) -> String {
    format!("{:.6}", Timestamp::try_from(time).unwrap_or_default())
}

#[derive(Deserialize)]
pub struct Lease {
    pub metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub resource_version: String,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
    #[serde(default)]
    managed_fields: Vec<Write>,
}

#[derive(Deserialize)]
struct Write {
    #[serde(default)]
    manager: String,
    time: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    holder_identity: String,
    acquire_time: Option<Timestamp>,
    renew_time: Option<Timestamp>,
    lease_duration_seconds: Option<i32>,
}

impl Lease {
    /// When it runs out, by the server's clock.
    pub fn end(&self) -> Result<Timestamp, Failure> {
        let Some(seconds) = self.spec.lease_duration_seconds else { return Ok(Timestamp::MAX) };
        let written = self.last_written().or_else(|| self.copied()).ok_or_else(|| {
            damaged("has a Lease with no managedFields, which alone tell when it runs out")
        })?;
        Ok(written.checked_add(SignedDuration::from_secs(seconds.into())).unwrap_or(Timestamp::MAX))
    }

    /// When tslock last wrote it. Another program's label doesn't make it last longer.
    pub fn last_written(&self) -> Option<Timestamp> {
        let ours = self.metadata.managed_fields.iter().filter(|write| write.manager == MANAGER);
        ours.filter_map(|write| write.time).max()
    }

    /// A restore makes a copy with new `managedFields`, so only a lock's holder can say when the
    /// original was written. That lock was free while it was gone, so no exclusion rests on this.
    fn copied(&self) -> Option<Timestamp> {
        let copied = self.metadata.managed_fields.iter().filter_map(|write| write.time).min()?;
        // Cut as the server cut the original's time, or the copy would outlast it by the fraction.
        let renewed =
            self.spec.renew_time.and_then(|it| Timestamp::from_second(it.as_second()).ok());
        Some(renewed.map_or(copied, |renewed| renewed.min(copied)))
    }

    pub fn name(&self) -> Option<&str> {
        self.annotation(NAME)
    }

    pub fn value(&self) -> Option<&str> {
        self.annotation(VALUE)
    }

    pub fn to_entry(&self) -> Entry {
        let system_time = |time: Timestamp| time.try_into().ok();
        Entry {
            token: self.annotation(TOKEN).and_then(|token| token.parse().ok()),
            acquired_at: self.spec.acquire_time.and_then(system_time),
            expires_at: self.end().ok().filter(|&end| end < Timestamp::MAX).and_then(system_time),
            ..Entry::held_by(self.spec.holder_identity.as_bytes())
        }
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata.annotations.get(name).map(String::as_str)
    }
}
