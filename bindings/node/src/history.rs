//! The calls on jobs' records. A view crosses as JSON, so a new field needs no code here.

use napi::bindgen_prelude::External;
use napi_derive::napi;
use serde_json::json;
use tslock::CheckOptions;
use tslock::binding::Io;

use crate::client::RawClient;
use crate::convert::{LazyValue, duration};

#[napi(catch_unwind)]
pub fn history(id: u32, client: &External<RawClient>, name: String) {
    let core = client.core.clone();
    client.start(id, async move {
        Ok(LazyValue::new(json!(core.history(Io::Background, &name).await?).to_string()))
    });
}

#[napi(catch_unwind)]
pub fn list(id: u32, client: &External<RawClient>, prefix: String) {
    let core = client.core.clone();
    client.start(id, async move {
        Ok(LazyValue::new(json!(core.list(Io::Background, &prefix).await?).to_string()))
    });
}

#[napi(catch_unwind)]
pub fn check(
    id: u32,
    client: &External<RawClient>,
    names: Option<Vec<String>>,
    late_after: Option<f64>,
    max_age: Option<f64>,
) {
    let (core, mut options) = (client.core.clone(), CheckOptions::new());
    options = late_after.map(duration).into_iter().fold(options, CheckOptions::late_after);
    options = max_age.map(duration).into_iter().fold(options, CheckOptions::max_age);
    client.start(id, async move {
        let jobs = core.check(Io::Background, names.as_deref(), &options).await?;
        Ok(LazyValue::new(json!(jobs).to_string()))
    });
}

#[napi(catch_unwind)]
pub fn forget(id: u32, client: &External<RawClient>, name: String, once: Option<String>) {
    let core = client.core.clone();
    client.start(id, async move {
        Ok(LazyValue::new(core.forget(Io::Background, &name, once.as_deref()).await?))
    });
}

#[napi(catch_unwind)]
pub fn prune(id: u32, client: &External<RawClient>) {
    let core = client.core.clone();
    client.start(id, async move { Ok(LazyValue::new(core.prune(Io::Background).await? as f64)) });
}
