//! A kubeconfig's `exec` credential plugin, such as `aws eks get-token`.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, mem, ptr};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tslock_runtime::ThreadPool;
use tslock_store::api::{Failure, printable};

const LONGEST_RUN: Duration = Duration::from_secs(60);
const LARGEST_OUTPUT: u64 = 1024 * 1024;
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
        let mut child = self.to_command().spawn().map_err(|error| {
            let hint =
                self.install_hint.as_deref().unwrap_or("check that it is installed, in PATH");
            failed(format!("did not start: {error}"))
                .hint(printable(hint.replace('\n', " ").as_bytes()))
        })?;
        let (stdout, (sender, receiver)) = (child.stdout.take(), mpsc::channel());
        let read = move || {
            let mut output = Vec::new();
            let _ = stdout.map(|stdout| stdout.take(LARGEST_OUTPUT).read_to_end(&mut output));
            let _ = sender.send(output);
        };
        let reading = ThreadPool::named("credential plugins' output", 32).run(read);
        let output = reading.ok().and_then(|()| receiver.recv_timeout(LONGEST_RUN).ok());
        if output.is_none() {
            let _ = child.kill();
        }
        // The host may reap children itself, and then only the output tells how it went.
        if let Some(status) = child.wait().ok().filter(|status| !status.success()) {
            return Err(failed(format!("failed ({status})")).hint("check that kubectl can log in"));
        }
        match serde_json::from_slice(&output.unwrap_or_default()) {
            Ok(ExecCredential { status }) => Ok(status),
            Err(_) => Err(failed("printed no ExecCredential".into())),
        }
    }

    fn to_command(&self) -> Command {
        let mut command = Command::new(&self.command);
        command.args(self.args.iter().flatten());
        command.envs(self.env.iter().flatten().map(|it| (&it.name, &it.value)));
        command.env("KUBERNETES_EXEC_INFO", &self.request);
        command.stdin(Stdio::null()).stdout(Stdio::piped());
        // SAFETY: `unblock_signals` makes only calls that are safe between fork and exec.
        unsafe { command.pre_exec(unblock_signals) };
        command
    }
}

/// A child inherits its thread's mask, and tslock's threads block signals.
fn unblock_signals() -> io::Result<()> {
    // SAFETY: the set is plain data, which `sigemptyset` fills in before it is read.
    unsafe {
        let mut none = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
    }
    Ok(())
}
