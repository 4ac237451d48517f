//! What is particular to Kubernetes. The conformance suite has the rest.
//!
//! No test may find a real cluster. So a URL that is opened in this process names its kubeconfig,
//! and any other goes to a `Machine`, whose whole environment the test sets.

#![cfg(all(feature = "kubernetes", feature = "cli"))]

mod answers;
mod configuration;
#[path = "../support/database.rs"]
mod database;
mod leases;
mod logins;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use support::{Server, at_home};
use tempfile::TempDir;

const MANUAL: &str = include_str!("../../docs/kubernetes.md");

/// Runs it as the administrator, in the server's namespace.
fn kubectl(server: &Server, arguments: &[&str]) -> String {
    let call = Vec::from_iter(["kubernetes.kubectl"].iter().chain(arguments));
    server.send(json!(call)).as_str().unwrap().to_owned()
}

fn ask(server: &Server, what: &str) -> String {
    server.tell(&format!("kubernetes.{what}")).as_str().unwrap().to_owned()
}

/// A home folder, on a machine that is no pod unless the test says so.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).and(fs::write(&path, content)).unwrap();
        path.display().to_string()
    }

    /// Writes a kubeconfig with this cluster and user, and gives a URL that names it.
    fn url(&self, cluster: Value, user: Value) -> String {
        let kubeconfig = json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
            "clusters": [{"name": "k", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
        });
        format!("kubernetes:?kubeconfig={}", self.write("config", kubeconfig.to_string()))
    }

    /// Gives the command's exit code, and all that it printed.
    fn tslock(&self, url: &str, variables: &[(&str, &str)], arguments: &[&str]) -> (i32, String) {
        let is_pod = variables.iter().any(|(name, _)| *name == "KUBERNETES_SERVICE_HOST");
        assert!(!is_pod || url.contains("service_account_dir=") || url.contains("kubeconfig="));
        let mut command = at_home(&self.0, "tslock");
        for name in ["KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"] {
            command.env(name, "");
        }
        command.envs(variables.iter().copied()).env("TSLOCK_URL", url);
        let output = command.args(arguments).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), printed)
    }
}
