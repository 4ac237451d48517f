//! The tables: making them, and checking them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::{Value, json};
use tslock_rules::Instant;
use tslock_store::api::{Failure, FailureKind, Risk};

use super::api::{Api, Service};
use super::settings::Settings;

/// A new table takes some seconds to be ready, whatever the timeout is.
const POLLS: u32 = 480;
const PAUSE: Duration = Duration::from_millis(250);

fn definitions(settings: &Settings) -> [Value; 2] {
    let table = |name: &str, keys: &[(&str, &str)]| {
        let schema = keys.iter().map(|(key, role)| json!({"AttributeName": key, "KeyType": role}));
        let types = keys.iter().map(|(key, _)| json!({"AttributeName": key, "AttributeType": "S"}));
        json!({
            "TableName": name, "BillingMode": "PAY_PER_REQUEST",
            "KeySchema": Value::from_iter(schema), "AttributeDefinitions": Value::from_iter(types),
        })
    };
    let sorted = [("recordKind", "HASH"), ("recordKey", "RANGE")];
    [table(&settings.locks, &[("_id", "HASH")]), table(&settings.records, &sorted)]
}

fn time_to_live(settings: &Settings) -> Value {
    let setting = json!({"AttributeName": "expiresAt", "Enabled": true});
    json!({"TableName": settings.records, "TimeToLiveSpecification": setting})
}

pub fn init(service: &Arc<Service>, deadline: Instant) -> Result<Vec<String>, Failure> {
    let (timeout, mut api) = (tslock_runtime::now().until(deadline), Api::open(service, deadline)?);
    let mut call = |action, body: &Value, expected| {
        api.deadline = tslock_runtime::now() + timeout;
        api.call(action, body, expected)
    };
    let (settings, mut lines) = (&service.settings, Vec::new());
    for (name, table) in [&settings.locks, &settings.records].iter().zip(definitions(settings)) {
        let is_new = call("CreateTable", &table, "ResourceInUse")?.error.is_empty();
        lines.push(format!("{} the table {name}", if is_new { "created" } else { "found" }));
        for poll in 0.. {
            let said = call("DescribeTable", &json!({"TableName": name}), "ResourceNotFound")?;
            match said.body["Table"]["TableStatus"].as_str() {
                Some("ACTIVE" | "UPDATING") => break,
                _ if poll < POLLS => std::thread::sleep(PAUSE),
                _ => return Err(Failure::new(format!("has not made the table {name} ready"))),
            }
        }
    }
    let said = call("DescribeTimeToLive", &json!({"TableName": settings.records}), "")?;
    if said.body["TimeToLiveDescription"]["TimeToLiveStatus"] == "DISABLED" {
        // Some stand-ins have no such setting, and nothing depends on it.
        if call("UpdateTimeToLive", &time_to_live(settings), "UnknownOperation")?.error.is_empty() {
            lines.push(format!("made {} delete its expired records", settings.records));
        }
    }
    Ok(lines)
}

pub fn script(settings: &Settings) -> String {
    let Settings { region, endpoint, .. } = settings;
    let allow = |table: &str, more: &[&str]| {
        let actions = ["BatchGetItem", "DeleteItem", "PutItem"].iter().chain(more);
        let actions = Value::from_iter(actions.map(|action| format!("dynamodb:{action}")));
        let partition = [("cn-", "aws-cn"), ("us-gov-", "aws-us-gov")];
        let partition =
            partition.iter().find(|it| region.starts_with(it.0)).map_or("aws", |it| it.1);
        let resource = format!("arn:{partition}:dynamodb:{region}:*:table/{table}");
        json!({"Effect": "Allow", "Action": actions, "Resource": resource})
    };
    let statements =
        [allow(&settings.locks, &["DescribeTable", "Scan"]), allow(&settings.records, &["Query"])];
    let policy = json!({"Version": "2012-10-17", "Statement": statements});
    let endpoint = endpoint.origin().ascii_serialization().replace('\'', "%27");
    let aws = format!("aws --region {region} --endpoint-url '{endpoint}' dynamodb");
    let ([locks, records], ttl) = (definitions(settings), time_to_live(settings));
    format!(
        "{aws} create-table --cli-input-json '{locks}'\n\
         {aws} create-table --cli-input-json '{records}'\n\
         {aws} wait table-exists --table-name {}\n\
         {aws} update-time-to-live --cli-input-json '{ttl}'\n\
         cat > tslock-policy.json <<'END'\n{policy:#}\nEND\n",
        settings.records
    )
}

/// Each region of a global table judges a condition by its own copy, and would grant the same lock.
fn is_global(description: &Value) -> bool {
    let table = &description["Table"];
    !table["Replicas"][0].is_null() && table["MultiRegionConsistency"] != "STRONG"
}

/// A policy that was written for ShedLock may not allow this, and then `doctor` says so.
pub fn check_before_use(api: &mut Api) -> Result<(), Failure> {
    if api.service.is_checked.load(Ordering::Relaxed) {
        return Ok(());
    }
    let table = json!({"TableName": api.service.settings.locks});
    if is_global(&api.call("DescribeTable", &table, "AccessDenied")?.body) {
        let failure = Failure::new("is a global table, whose regions could each grant one lock");
        return Err(failure.kind(FailureKind::Denied).hint("use a table that is in one region"));
    }
    api.service.is_checked.store(true, Ordering::Relaxed);
    Ok(())
}

pub fn risks(service: &Arc<Service>, deadline: Instant) -> Vec<Risk> {
    let mut risks = Vec::new();
    if service.settings.endpoint.scheme() == "http" {
        let problem = "its requests, with any session token, are sent without TLS";
        risks.push(Risk::new("unencrypted", problem, "give an https:// endpoint"));
    }
    let table = json!({"TableName": service.settings.locks});
    let described =
        Api::open(service, deadline).and_then(|mut it| it.call("DescribeTable", &table, ""));
    risks.extend(described.err().map(|it| Risk::unchecked("that it is no global table", &it)));
    risks
}
