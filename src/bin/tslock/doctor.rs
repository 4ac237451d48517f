//! `tslock doctor`.

use serde::Serialize;
use tslock::binding::{Checkup, ClientHandle};

use crate::error::{CommandError, FAILED};
use crate::stdout::{answer, answer_in_json};
use crate::text::rounded;

/// What `--json` prints. Scripts rely on it, so fields may only be added.
#[derive(Serialize)]
struct Report<'a> {
    ok: bool,
    servers: Vec<Server<'a>>,
}

#[derive(Serialize)]
struct Server<'a> {
    server: &'a str,
    ok: bool,
    latency_ms: Option<f64>,
    error: Option<&'a str>,
    hint: Option<&'a str>,
    risks: Vec<Risk<'a>>,
}

#[derive(Serialize)]
struct Risk<'a> {
    code: &'a str,
    problem: &'a str,
    remedy: &'a str,
}

pub fn examine(client: &ClientHandle, json: bool) -> Result<u8, CommandError> {
    let checkups = client.doctor()?;
    let ok = checkups.iter().all(|checkup| checkup.probe.is_ok());
    if json {
        answer_in_json(&Report { ok, servers: checkups.iter().map(report).collect() })?;
    } else {
        answer(checkups.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
    }
    Ok(if ok { 0 } else { FAILED })
}

fn report(checkup: &Checkup) -> Server<'_> {
    let error = checkup.probe.as_ref().err();
    let risks = checkup.risks.iter();
    Server {
        server: &checkup.server,
        ok: error.is_none(),
        latency_ms: checkup.probe.as_ref().ok().map(|took| took.as_micros() as f64 / 1000.0),
        error: error.map(tslock::Error::message),
        hint: error.and_then(tslock::Error::hint),
        risks: risks
            .map(|risk| Risk { code: risk.code, problem: &risk.problem, remedy: risk.remedy })
            .collect(),
    }
}

fn describe(Checkup { server, probe, risks, .. }: &Checkup) -> String {
    let mut text = match probe {
        Ok(took) => format!("ok: {server} holds locks (a renewal took {})", rounded(*took)),
        Err(error) => format!("failed: {error}"),
    };
    for risk in risks {
        text += &format!("\n  risk: {}\n    remedy: {}", risk.problem, risk.remedy);
    }
    text
}
