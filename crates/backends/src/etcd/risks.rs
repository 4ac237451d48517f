//! What about a cluster could cost a lock.

use serde::Deserialize;
use serde_json::json;
use tslock_store::api::{Failure, Risk};
use tslock_store::net::JSON;

use super::errors;
use super::gateway::{Empty, Gateway};
use super::messages::{encode, from_decimal};
use super::settings::Settings;

const QUOTA: &str = "etcd_server_quota_backend_bytes ";
/// A cluster that is younger than this may only be waiting for its first compaction.
const MANY_REVISIONS: u64 = 10_000;

#[derive(Deserialize)]
struct Members {
    members: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    #[serde(default, rename = "isLearner")]
    is_learner: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    #[serde(deserialize_with = "from_decimal")]
    db_size: u64,
}

pub fn find(gateway: &mut Gateway, settings: &Settings) -> Vec<Risk> {
    let mut risks = Vec::from_iter(settings.tls.as_ref().and_then(|tls| tls.risk()));
    if settings.login.is_some() && settings.tls.is_none() {
        let problem = "the password is sent in clear, so anyone on the way can read it";
        risks.push(Risk::new("unencrypted", problem, "turn on TLS, and write etcds://"));
    }
    for (what, found) in
        [("its members", of_members(gateway)), ("how full it is", of_space(gateway))]
    {
        risks.extend(Risk::checked(what, found));
    }
    risks
}

fn of_members(gateway: &mut Gateway) -> Result<Option<Risk>, Failure> {
    let Members { members } = gateway.call("cluster/member/list", &json!({}))?;
    let problem = "it has fewer than three members, so the loss of one stops every lock";
    let risk = Risk::new("few_members", problem, "run three members, or five");
    Ok((members.iter().filter(|member| !member.is_learner).count() < 3).then_some(risk))
}

fn of_space(gateway: &mut Gateway) -> Result<Option<Risk>, Failure> {
    let Status { db_size } = gateway.call("maintenance/status", &json!({}))?;
    let (revisions, percent) = (gateway.revision, db_size as f64 * 100.0 / quota(gateway)?);
    let used =
        format!("it has used {percent:.0}% of its quota, and grants no lock once that is full");
    if (revisions >= MANY_REVISIONS || percent >= 10.0) && !was_ever_compacted(gateway)? {
        let problem = format!("{used}; none of its {revisions} revisions was ever compacted");
        let remedy = "start it with --auto-compaction-retention=1h";
        return Ok(Some(Risk::new("no_compaction", problem, remedy)));
    }
    let remedy = "compact and defragment it, or raise --quota-backend-bytes";
    Ok((percent >= 80.0).then(|| Risk::new("nearly_full", used, remedy)))
}

/// In bytes. Only its metrics have it in every version.
fn quota(gateway: &mut Gateway) -> Result<f64, Failure> {
    gateway.http.request("GET", "/metrics", JSON, "");
    gateway.unanswered += 1;
    let metrics = gateway.response()?.body;
    let quota = String::from_utf8_lossy(&metrics)
        .lines()
        .find_map(|line| line.strip_prefix(QUOTA)?.parse().ok());
    quota.ok_or_else(|| Failure::new("does not show its quota at /metrics"))
}

fn was_ever_compacted(gateway: &mut Gateway) -> Result<bool, Failure> {
    gateway.send("kv/range", &json!({"key": encode("shedlock:"), "revision": "1"}));
    let response = gateway.response()?;
    if errors::says(&response, "has been compacted") {
        return Ok(true);
    }
    gateway.parse::<Empty>(&response).map(|_| false)
}
