//! A kubeconfig's `exec` credential plugin, such as `aws eks get-token`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tslock_store::api::{Failure, printable};
use tslock_store::program;

/// So that a clock that is ahead doesn't run the plugin for every request.
const SHORTEST_LIFETIME: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plugin {
    api_version: String,
    command: PathBuf,
    args: Option<Vec<String>>,
    env: Option<Vec<Variable>>,
    install_hint: Option<String>,
    provide_cluster_info: Option<bool>,
    #[serde(skip)]
    request: String,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Issued,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Issued {
    pub token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl Issued {
    pub fn identity(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let pem = |text: &Option<String>| text.clone().filter(|it| !it.is_empty()).map(Vec::from);
        pem(&self.client_certificate_data).zip(pem(&self.client_key_data))
    }

    pub fn lifetime(&self) -> Duration {
        let Some(end) = self.expiration_timestamp else { return Duration::MAX };
        let left = Duration::try_from(Timestamp::now().duration_until(end));
        left.unwrap_or_default().max(SHORTEST_LIFETIME)
    }
}

impl Plugin {
    pub fn new(exec: &yaml_serde::Value, folder: &Path, cluster: &Value) -> Option<Self> {
        let mut plugin = Self::deserialize(exec).ok()?;
        // A bare name is looked for in PATH.
        if plugin.command.components().count() > 1 {
            plugin.command = folder.join(&plugin.command);
        }
        let mut spec = json!({"interactive": false});
        if plugin.provide_cluster_info == Some(true) {
            spec["cluster"] = cluster.clone();
        }
        let request =
            json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
        Some(Self { request: request.to_string(), ..plugin })
    }

    /// Its output is a secret, so no error shows it. Its own messages go to standard error.
    pub fn run(&self) -> Result<Issued, Failure> {
        let failed = |why: String| {
            Failure::new(format!("can't be logged in to: the exec plugin {:?} {why}", self.command))
        };
        let printed = program::run(self.to_command()).map_err(|error| {
            let hint =
                self.install_hint.as_deref().unwrap_or("check that it is installed, in PATH");
            failed(format!("did not start: {error}"))
                .hint(printable(hint.replace('\n', " ").as_bytes()))
        })?;
        let output = printed.map_err(|status| {
            failed(format!("failed ({status})")).hint("check that kubectl can log in")
        })?;
        match serde_json::from_slice(&output) {
            Ok(ExecCredential { status }) => Ok(status),
            Err(_) => Err(failed("printed no ExecCredential".into())),
        }
    }

    fn to_command(&self) -> Command {
        let mut command = program::helper(&self.command);
        command.args(self.args.iter().flatten());
        command.envs(self.env.iter().flatten().map(|it| (&it.name, &it.value)));
        command.env("KUBERNETES_EXEC_INFO", &self.request);
        command
    }
}
