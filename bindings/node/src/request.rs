//! A client's calls that take no lock. Each crosses as JSON, and so does the core's answer, so a
//! record's new field needs no code here.

use napi::bindgen_prelude::External;
use napi_derive::napi;
use serde::Deserialize;
use serde_json::{Value, json};
use tslock::CheckOptions;
use tslock::binding::ClientHandle;

use crate::client::RawClient;
use crate::convert::{LazyValue, duration, from_json};

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Request {
    Status { name: String },
    ForceUnlock { name: String },
    History { name: String },
    List { prefix: String },
    Check { names: Option<Vec<String>>, late_after: Option<f64>, max_age: Option<f64> },
    Describe { name: String, once: Option<String> },
    Pause { name: String, length: Option<f64>, reason: Option<String> },
    Resume { name: String },
    Stop { name: String },
    Forget { name: String, once: Option<String> },
    Prune,
    Close { drain: f64 },
}

#[napi(catch_unwind)]
pub fn request(id: u32, client: &External<RawClient>, request: String) {
    let answer = answer(client.core.clone(), from_json(&request));
    client.start(id, async move { Ok(LazyValue::new(answer.await?.to_string())) });
}

async fn answer(core: ClientHandle, request: Request) -> tslock::Result<Value> {
    Ok(match request {
        Request::Status { name } => json!(core.status(&name).await?),
        Request::ForceUnlock { name } => json!(core.force_unlock(&name).await?.was_held),
        Request::History { name } => json!(core.history(&name).await?),
        Request::List { prefix } => json!(core.list(&prefix).await?),
        Request::Check { names, late_after, max_age } => {
            let mut options = CheckOptions::new();
            options.late_after = late_after.map_or(options.late_after, duration);
            options.max_age = max_age.map(duration);
            json!(core.check(names.as_deref(), &options).await?)
        }
        Request::Describe { name, once } => json!(core.describe(&name, once.as_deref()).await?),
        Request::Pause { name, length, reason } => {
            json!(core.pause(&name, length.map(duration), reason.as_deref()).await?)
        }
        Request::Resume { name } => json!(core.resume(&name).await?),
        Request::Stop { name } => json!(core.stop(&name).await?),
        Request::Forget { name, once } => json!(core.forget(&name, once.as_deref()).await?),
        Request::Prune => json!(core.prune().await?),
        Request::Close { drain } => json!(core.close(duration(drain)).await),
    })
}
