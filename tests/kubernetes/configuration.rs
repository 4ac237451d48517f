//! Which cluster and namespace a URL leads to. Nothing listens on the ports here.

use serde_json::json;

use crate::database::{examples, is_refused};
use crate::{MANUAL, Machine};

fn kubeconfig(context: &str, port: u16) -> String {
    format!(
        "apiVersion: v1
kind: Config
preferences: {{}}
current-context: {context}
clusters:
- cluster:
    server: https://127.0.0.1:{port}
  name: {context}
contexts:
- context: {{cluster: {context}, namespace: of-{context}}}
  name: {context}
users: null
"
    )
}

#[test]
fn the_url_comes_first_and_a_pod_must_agree_with_its_kubeconfig() {
    let machine = Machine::new();
    let leads_to = |url: &str, variables: &[(&str, &str)], place: &str| {
        let (_, printed) = machine.tslock(url, variables, &["status", "job"]);
        assert!(printed.contains(place), "{url}: {printed}");
    };
    leads_to("kubernetes:", &[], "not a Kubernetes pod, and there is no kubeconfig");
    machine.write(".kube/config", kubeconfig("home", 1));
    leads_to("kubernetes:", &[], "127.0.0.1:1 (namespace of-home)");
    leads_to(" Kubernetes://Jobs/\n", &[], "127.0.0.1:1 (namespace jobs)");

    let [a, b] =
        [("a", 2), ("staging", 3)].map(|(name, port)| machine.write(name, kubeconfig(name, port)));
    let list = [machine.write("empty", ""), format!("{a}.missing"), a, b.clone()];
    let list = std::env::join_paths(list).unwrap();
    let list = ("KUBECONFIG", list.to_str().unwrap());
    leads_to("kubernetes:", &[list], "127.0.0.1:2 (namespace of-a)");
    leads_to("kubernetes:?context=staging", &[list], "127.0.0.1:3 (namespace of-staging)");
    for url in examples(MANUAL, "text").next().unwrap().lines() {
        leads_to(url, &[list], "can't be reached");
    }

    let pod = [list, ("KUBERNETES_SERVICE_HOST", "::1"), ("KUBERNETES_SERVICE_PORT", "4")];
    let url = format!("kubernetes:?service_account_dir={}", machine.path("account").display());
    leads_to(&url, &pod, "automountServiceAccountToken");
    machine.write("account/namespace", "of-pod\n");
    leads_to(
        &url,
        &pod,
        r#""of-pod" at [::1]:4, but the kubeconfig's context "a" leads to "of-a""#,
    );
    leads_to(&format!("{url}&in_cluster=true"), &pod, "[::1]:4 (namespace of-pod)");
    let same = kubeconfig("pod", 4).replace("127.0.0.1", "[::1]");
    for (content, place) in [
        ("", "[::1]:4 (namespace of-pod)"),
        (&same, "[::1]:4 (namespace of-pod)"),
        (&same.replace("of-pod", "other"), r#"leads to "other""#),
    ] {
        let file = machine.write("in-pod", content);
        leads_to(&url, &[("KUBECONFIG", &file), pod[1], pod[2]], place);
    }
    leads_to(&format!("kubernetes:?kubeconfig={b}"), &pod, "127.0.0.1:3 (namespace of-staging)");
}

#[test]
fn mistakes_are_named_and_no_secret_is_shown() {
    let (machine, cluster) = (Machine::new(), json!({"server": "https://127.0.0.1:1"}));
    let url = machine.url(cluster.clone(), json!({"token": "s3cret"}));
    for start in ["//127.0.0.1:6443", "//me:s3cret@jobs", "//jobs/locks", "//a,b"] {
        is_refused(&url.replace(":?", &format!(":{start}?")), "only a namespace");
    }
    is_refused(&url.replace(":?", "://my_jobs?"), "not a Kubernetes namespace");
    is_refused(&format!("{url}&context=prod"), "no context \"prod\"");
    is_refused(&format!("{url}&contxt=prod"), "contxt");
    is_refused(&format!("{url}&server=127.0.0.1:1"), "https://host");
    is_refused(&format!("{url}.missing"), "can't be read");
    for (user, cause) in [
        (json!({"auth-provider": {"name": "oidc"}}), "auth-provider of \"u\" is not supported"),
        (json!({"token": "s3cret", "as": "admin"}), "as of \"u\" is not supported"),
        (json!({"client-certificate-data": "s3cret!"}), "not base64"),
        (json!({"exec": {"args": "s3cret"}}), "exec of \"u\" is not valid"),
        (json!("s3cret"), "not valid at line 1"),
    ] {
        is_refused(&machine.url(cluster.clone(), user), cause);
    }
}

#[test]
fn merge_keys_are_followed_unless_an_older_release_locks_elsewhere() {
    let machine = Machine::new();
    let text = "clusters:
- {name: k, cluster: {<<: {server: 'https://127.0.0.1:1'}}}
contexts:
- {name: base, context: &base {cluster: k, namespace: jobs}}
- {name: copy, context: &copy {<<: *base}}
- {name: 123, context: {<<: *copy}}
- {name: partly, context: {<<: *base, cluster: k}}
";
    let url = format!("kubernetes:?kubeconfig={}&context=", machine.write("config", text));
    for url in [url.clone() + "copy", url.clone() + "123", url.replace(":?", "://jobs?") + "partly"]
    {
        let (_, printed) = machine.tslock(&url, &[], &["status", "job"]);
        assert!(printed.contains("127.0.0.1:1 (namespace jobs)"), "{url}: {printed}");
    }
    is_refused(&(url + "partly"), "through a YAML merge key");
}
