//! What about a cluster could cost a lock.

use serde::Deserialize;
use serde_json::json;
use tslock_store::api::Risk;

use super::gateway::Gateway;
use super::settings::Settings;

#[derive(Deserialize)]
struct Members {
    members: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    #[serde(default, rename = "isLearner")]
    is_learner: bool,
}

pub fn find(gateway: &mut Gateway, settings: &Settings) -> Vec<Risk> {
    let mut risks = Vec::from_iter(settings.tls.as_ref().and_then(|tls| tls.risk()));
    let Ok(Members { members }) = gateway.call("cluster/member/list", &json!({})) else {
        return risks;
    };
    if members.iter().filter(|member| !member.is_learner).count() < 3 {
        let problem = "it has fewer than three members, so the loss of one stops every lock";
        risks.push(Risk::new("few_members", problem, "run three members, or five"));
    }
    risks
}
