//! `tslock doctor`.

use serde::Serialize;
use tslock::binding::{Checkup, ClientHandle};

use crate::error::{CommandError, FAILED};
use crate::stdout::{answer, answer_in_json};
use crate::text::{printable, rounded};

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
    details: &'a [String],
    history: History<'a>,
    risks: Vec<Risk<'a>>,
}

#[derive(Serialize)]
struct History<'a> {
    ok: bool,
    error: Option<&'a str>,
    hint: Option<&'a str>,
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
        let lines = checkups.iter().flat_map(describe).map(|line| printable(&line));
        answer(lines.collect::<Vec<_>>().join("\n"))?;
    }
    Ok(if ok { 0 } else { FAILED })
}

fn report(checkup: &Checkup) -> Server<'_> {
    let error = checkup.probe.as_ref().err();
    let no_history = checkup.history.as_ref().err();
    let risks = checkup.risks.iter();
    Server {
        server: &checkup.server,
        ok: error.is_none(),
        latency_ms: checkup.probe.as_ref().ok().map(|took| took.as_micros() as f64 / 1000.0),
        error: error.map(tslock::Error::message),
        hint: error.and_then(tslock::Error::hint),
        details: &checkup.details,
        history: History {
            ok: no_history.is_none(),
            error: no_history.map(tslock::Error::message),
            hint: no_history.and_then(tslock::Error::hint),
        },
        risks: risks
            .map(|risk| Risk { code: risk.code, problem: &risk.problem, remedy: risk.remedy })
            .collect(),
    }
}

fn describe(Checkup { server, probe, history, details, risks }: &Checkup) -> Vec<String> {
    let mut lines = vec![match probe {
        Ok(took) => format!("ok: {server} holds locks (a renewal took {})", rounded(*took)),
        Err(error) => format!("failed: {}", error.message()),
    }];
    lines.extend(details.iter().map(|detail| format!("  {detail}")));
    match (probe, history) {
        (Err(error), _) => lines.extend(error.hint().map(|hint| format!("  hint: {hint}"))),
        (_, Ok(())) => lines.push("  history: can be kept".to_owned()),
        (_, Err(error)) => {
            lines.push(format!("  history: can't be kept: {}", error.message()));
            lines.push("    so --schedule, --once, --attempts and --fence will fail".to_owned());
            lines.extend(error.hint().map(|hint| format!("    remedy: {hint}")));
        }
    }
    for risk in risks {
        let label = if risk.is_unchecked() { "unknown" } else { "risk" };
        lines.push(format!("  {label}: {}", risk.problem));
        lines.push(format!("    remedy: {}", risk.remedy));
    }
    lines
}
