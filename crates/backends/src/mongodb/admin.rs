//! What `init` makes, and what `doctor` looks for.

use std::sync::Arc;

use bson::doc;
use serde_json::Value;
use tslock_rules::Instant;
use tslock_store::api::{Failure, Risk, printable};

use super::deployment::Deployment;
use super::marker;
use super::operations::Session;
use super::settings::Settings;
use super::wire::{elements, found, number};

/// The first write makes a collection, so only the markers and the index are left to make.
pub fn init(deployment: &Arc<Deployment>, deadline: Instant) -> Result<Vec<String>, Failure> {
    let Settings { database, records, .. } = &deployment.settings;
    let index = doc! {"key": {"expiresAt": 1}, "name": "expiresAt_1", "expireAfterSeconds": 0};
    let mut session = Session::open(deployment, deadline)?;
    marker::write(&mut session)?;
    session.write(doc! {"createIndexes": records, "indexes": [index]})?;
    Ok(vec![format!("{database}.{records} has the index that deletes expired records")])
}

pub fn script(settings: &Settings) -> String {
    let user = settings.login.as_ref().map_or("app", |login| &login.user);
    let source = settings.auth_source.as_ref().unwrap_or(&settings.default_auth_source);
    let [user, source, database, locks, records] =
        [user, source, &settings.database, &settings.locks, &settings.records].map(Value::from);
    format!(
        r#"const locks = db.getSiblingDB({database});
locks.getCollection({records}).createIndex({{"expiresAt": 1}}, {{"expireAfterSeconds": 0}});
const actions = ["find", "insert", "update", "remove", "listIndexes"];
locks.createRole({{"role": "tslock", "roles": [], "privileges": [
  {{"resource": {{"db": {database}, "collection": {locks}}}, "actions": actions}},
  {{"resource": {{"db": {database}, "collection": {records}}}, "actions": actions}}
]}});
db.getSiblingDB({source}).grantRolesToUser({user}, [{{"role": "tslock", "db": {database}}}]);
"#
    )
}

pub fn risks(deployment: &Arc<Deployment>, deadline: Instant) -> Vec<Risk> {
    let settings = &deployment.settings;
    let mut risks = Vec::from_iter(settings.tls.as_ref().and_then(|tls| tls.risk()));
    if settings.login.is_some() && settings.tls.is_none() {
        let problem = "the login is sent without TLS, so the password can be guessed from it, \
            and the connection taken over";
        risks.push(Risk::new("unencrypted", problem, "add ?tls=true to the URL"));
    }
    let mut session = match Session::open(deployment, deadline) {
        Ok(session) => session,
        Err(failure) => {
            risks.push(Risk::unchecked("its members and indexes", &failure));
            return risks;
        }
    };
    let count = |field| elements(&session.primary.hello, field).len();
    if (1..3).contains(&(count("hosts") + count("passives"))) {
        let problem = "fewer than three members hold data, so the loss of one stops every lock";
        risks.push(Risk::new("few_members", problem, "run three members that are not arbiters"));
    }
    for (collection, end) in [(&settings.locks, "lockUntil"), (&settings.records, "expiresAt")] {
        match early_deletion(&mut session, collection, end) {
            Ok(risk) => risks.extend(risk),
            Err(failure) => {
                risks.push(Risk::unchecked(&format!("the indexes of {collection}"), &failure));
            }
        }
    }
    risks
}

/// A TTL index on any field but `end` deletes documents that are still in use.
fn early_deletion(session: &mut Session, name: &str, end: &str) -> Result<Option<Risk>, Failure> {
    let reply = session.run(doc! {"listIndexes": name})?;
    let harmful = found(&reply)?.into_iter().find(|index| {
        let is_on_end = index.get_document("key").is_ok_and(|key| number(key, end).is_some());
        number(index, "expireAfterSeconds").is_some() && !is_on_end
    });
    Ok(harmful.map(|index| {
        let index = printable(index.get_str("name").unwrap_or_default().as_bytes());
        let problem = format!("the TTL index {index} of {name} can delete what is still in use");
        Risk::new("ttl_index", problem, "drop that index")
    }))
}
