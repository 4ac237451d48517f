//! Each way to log in, and what the Role must allow.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tslock::{Client, Options};

use crate::database::{connect, doctor, examples, fails_with, hour, locks};
use crate::support::{Server, eventually, ms, secs};
use crate::{MANUAL, Machine, ask, kubectl};

/// A URL for the server, as this user, with any more fields for the cluster.
fn url(server: &Server, machine: &Machine, mut cluster: Value, user: Value) -> String {
    cluster["server"] = format!("https://127.0.0.1:{}", server.ports[0]).into();
    let namespace = ask(server, "namespace");
    machine.url(cluster, user).replace(":?", &format!("://{namespace}?"))
}

fn trusting(server: &Server) -> Value {
    json!({"certificate-authority-data": STANDARD.encode(fs::read(ask(server, "authority")).unwrap())})
}

fn client_certificate(server: &Server) -> [String; 2] {
    let paths = server.tell("kubernetes.client_certificate");
    [0, 1].map(|at| fs::read_to_string(paths[at].as_str().unwrap()).unwrap())
}

/// A plugin that notes each run and prints the file `status`.
fn plugin(machine: &Machine, first: &str) -> Value {
    let script = format!(
        "#!/bin/sh\n{first}\ncd \"$1\" && echo \"$WHO $KUBERNETES_EXEC_INFO\" >> runs && cat status\n"
    );
    let path = machine.write("bin/plugin", script);
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    #[cfg(windows)]
    fs::write(path + ".cmd", "@sh \"%~dpn0\" %*").unwrap();
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "bin/plugin",
        "args": [machine.path("")],
        "env": [{"name": "WHO", "value": "me"}],
        "provideClusterInfo": true,
    }})
}

#[test]
#[ignore = "make test-kubernetes"]
fn a_pod_uses_its_service_account() {
    let (server, machine) = (Server::start("kubernetes"), Machine::new());
    let pod = format!("{}/pod.yaml", server.folder);
    fs::write(&pod, examples(MANUAL, "yaml").next().unwrap()).unwrap();
    assert_eq!(kubectl(&server, &["create", "--filename", &pod]), "pod/report created");
    // No kubelet is here to run it, so this does the kubelet's part.
    machine.write("account/ca.crt", fs::read(ask(&server, "authority")).unwrap());
    machine.write("account/token", ask(&server, "token"));
    machine.write("account/namespace", ask(&server, "namespace"));
    let port = server.ports[0].to_string();
    let pod = [("KUBERNETES_SERVICE_HOST", "127.0.0.1"), ("KUBERNETES_SERVICE_PORT", &port)];
    let folder = machine.path("account");
    let url = format!("kubernetes:?timeout=10s&service_account_dir={}", folder.display());
    let (code, printed) = machine.tslock(&url, &pod, &["doctor"]);
    assert!(code == 0 && printed.contains("the pod's service account"), "{printed}");
    let run = ["run", "job", "--once", "v1", "--", "echo", "it ran"];
    assert!(machine.tslock(&url, &pod, &run).1.contains("it ran"));
    assert!(!machine.tslock(&url, &pod, &run).1.contains("it ran"));
}

#[test]
#[ignore = "make test-kubernetes"]
fn a_token_file_is_read_again_when_its_token_stops_working() {
    let (server, machine) = (Server::start("kubernetes"), Machine::new());
    let url = url(&server, &machine, trusting(&server), json!({"tokenFile": "token"}));
    let (client, stale) = (connect(&url), connect(&server.url));
    fails_with(&client, "(os error 2)");
    machine.write("token", "s3cret");
    fails_with(&client, "refused the login");
    machine.write("token", ask(&server, "token") + "\n");
    let lock = client.acquire("held", &hour()).unwrap();

    // A token ends with its account, once the server's cache of 10 s has forgotten it.
    kubectl(&server, &["delete", "serviceaccount", "tslock"]);
    kubectl(&server, &["create", "serviceaccount", "tslock"]);
    eventually("the old tokens are refused", || {
        stale.status("job").is_err() && client.status("job").is_err()
    });
    machine.write("token", ask(&server, "token"));
    assert!(lock.unlock().unwrap());
}

#[test]
#[ignore = "make test-kubernetes"]
fn tls_is_verified_and_takes_a_client_certificate() {
    let (server, machine) = (Server::start("kubernetes"), Machine::new());
    let [certificate, key] = client_certificate(&server);
    machine.write("my.key", key);
    let user =
        json!({"client-certificate-data": STANDARD.encode(certificate), "client-key": "my.key"});
    let with = |cluster| url(&server, &machine, cluster, user.clone());
    assert_eq!(doctor(&with(trusting(&server))), (true, vec![]));
    fails_with(&connect(&with(json!({}))), "its certificate authority");
    assert_eq!(
        doctor(&with(json!({"insecure-skip-tls-verify": true}))),
        (true, vec!["unverified"])
    );
    let authority = std::path::absolute(ask(&server, "authority")).unwrap();
    let named = |name| json!({"certificate-authority": authority, "tls-server-name": name});
    locks(&connect(&with(named("localhost"))));
    fails_with(&connect(&with(named("other"))), "not valid for name");
}

#[test]
#[ignore = "make test-kubernetes"]
fn a_plugin_is_run_again_only_when_its_answer_is_refused_or_runs_out() {
    let (server, machine) = (Server::start("kubernetes"), Machine::new());
    let url = url(&server, &machine, trusting(&server), plugin(&machine, ""));
    let issue = |status| machine.write("status", json!({"status": status}).to_string());
    let runs = || fs::read_to_string(machine.path("runs")).unwrap();
    let client = connect(&url);
    issue(json!({"token": "s3cret"}));
    fails_with(&client, "refused the login");

    let [certificate, key] = client_certificate(&server);
    issue(json!({"clientCertificateData": certificate, "clientKeyData": key}));
    locks(&client);
    let before = runs();
    (0..5).for_each(|_| locks(&client));
    assert_eq!(runs(), before);
    let request = before.lines().next().unwrap().strip_prefix("me ").unwrap();
    let spec = &serde_json::from_str::<Value>(request).unwrap()["spec"];
    assert_eq!(spec["interactive"], false);
    assert_eq!(spec["cluster"]["server"], format!("https://127.0.0.1:{}", server.ports[0]));

    issue(json!({"token": ask(&server, "token"), "expirationTimestamp": "2001-01-01T00:00:00Z"}));
    let client = connect(&url);
    locks(&client);
    let before = runs();
    eventually("it is run again", || client.status("job").is_ok() && runs() != before);
}

#[test]
#[ignore = "make test-kubernetes"]
fn a_slow_plugin_fails_a_call_on_time_and_serves_a_later_one() {
    let (server, machine) = (Server::start("kubernetes"), Machine::new());
    let waits = plugin(&machine, "until [ -e \"$1/status\" ]; do sleep 0.1; done");
    let url = url(&server, &machine, trusting(&server), waits);
    let client = Client::builder().url(url).timeout(ms(1000)).connect().unwrap();
    fails_with(&client, "exec plugin took that long");
    let status = json!({"status": {"token": ask(&server, "token")}}).to_string();
    fs::rename(machine.write("new", status), machine.path("status")).unwrap();
    eventually("it has logged in", || client.status("job").is_ok());
    assert_eq!(fs::read_to_string(machine.path("runs")).unwrap().lines().count(), 1);
}

#[test]
fn a_plugin_that_fails_is_named_and_its_output_is_not_shown() {
    let (machine, cluster) = (Machine::new(), json!({"server": "https://127.0.0.1:1"}));
    let fails = |user, cause: &str| {
        let url = machine.url(cluster.clone(), user) + "&timeout=10s";
        let (code, printed) = machine.tslock(&url, &[], &["status", "job"]);
        assert!(code != 0 && printed.contains(cause) && !printed.contains("s3cr"), "{printed}");
    };
    let sh =
        |script| json!({"exec": {"apiVersion": "v1", "command": "sh", "args": ["-c", script]}});
    let status = if cfg!(windows) { "code" } else { "status" };
    fails(sh("echo s3cret; exit 3"), &format!("\"sh\" failed (exit {status}: 3)"));
    fails(sh("echo s3cret"), "printed no ExecCredential");
    fails(sh("echo session expired >&2"), "session expired");
    #[cfg(unix)]
    fails(sh("kill $$; exit 3"), "SIGTERM");
    let missing = json!({"apiVersion": "v1", "command": "./none", "installHint": "get it\nhere"});
    fails(json!({"exec": missing}), "get it here");
}

#[test]
#[ignore = "make test-kubernetes"]
fn the_role_has_no_verb_to_spare_and_a_missing_one_is_named() {
    let server = Server::start("kubernetes");
    let client = connect(&server.url);
    let use_everything = |name: &str| {
        let lock = client.acquire(name, &Options::new())?;
        lock.extend(secs(60))?;
        client.status(name).and(client.list("")).and(lock.unlock())
    };
    assert!(use_everything("job").unwrap());
    let verbs = kubectl(&server, &["get", "role", "tslock", "-o", "jsonpath={.rules[0].verbs}"]);
    let verbs: Vec<String> = serde_json::from_str(&verbs).unwrap();
    for verb in &verbs {
        let rest = Vec::from_iter(verbs.iter().filter(|other| *other != verb));
        let patch = json!([{"op": "replace", "path": "/rules/0/verbs", "value": rest}]);
        kubectl(&server, &["patch", "role", "tslock", "--type=json", "-p", &patch.to_string()]);
        server.send(json!(["kubernetes.wait_until_allowed", verb, false]));
        let error = use_everything(verb).unwrap_err().to_string();
        assert!(error.contains(&format!("refused to {verb} leases")), "{error}");
        assert!(error.contains("its Role needs"), "{error}");
    }
}

#[test]
#[ignore = "make test-kubernetes"]
#[cfg(unix)]
fn it_works_in_a_forked_child() {
    crate::database::a_forked_child_leaves_its_parents_connection_alone(&Server::start(
        "kubernetes",
    ));
}
