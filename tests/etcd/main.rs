//! What is particular to etcd. The conformance suite has the rest.

#![cfg(feature = "etcd")]

mod cluster;
mod connecting;
#[path = "../support/database.rs"]
mod database;
mod keys;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

/// etcd's own client, which speaks gRPC and shares no code with tslock.
#[track_caller]
fn etcdctl(server: &support::Server, arguments: &[&str]) -> String {
    let endpoint = format!("--endpoints=127.0.0.1:{}", server.ports[0]);
    let mut command = Command::new("etcdctl");
    command.args([&endpoint, "--dial-timeout=20s", "--command-timeout=20s"]).args(arguments);
    let output = command.output().expect("etcdctl is missing: apt-get install etcd-client");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
