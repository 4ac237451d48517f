//! Which cluster and namespace a `kubernetes:` URL means.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tslock_rules::names::quoted;
use tslock_rules::{Error, Result};
use tslock_store::credentials::CredentialCache;
use tslock_store::url::{Address, HostPort, invalid};
use url::Url;

use super::credentials::{Secret, Sources};
use super::kubeconfig::{self, Context};

const SERVICE_ACCOUNT_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// What a pod may call its own cluster's API server.
const SERVICE_NAMES: [&str; 4] = [
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
];
const FORMS: &str = "write kubernetes: or kubernetes://namespace; \
    the server and the login come from the pod or the kubeconfig";

pub struct Settings {
    pub server: Server,
    pub namespace: String,
    pub credentials: CredentialCache<Sources>,
    /// Where the login came from, for `doctor`.
    pub origin: String,
}

pub struct Server {
    pub address: HostPort,
    /// What comes before each path, as behind Rancher.
    pub prefix: String,
    /// The name that its certificate must have, or `None` for plain HTTP.
    pub tls_name: Option<String>,
}

impl Settings {
    pub fn from_address(address: &mut Address) -> Result<Self> {
        let has_extras = address.login.is_some() || !address.path.trim_matches('/').is_empty();
        let namespace = match &address.hosts[..] {
            [] if !has_extras => None,
            [HostPort { host, port: None }] if !has_extras => Some(host.to_ascii_lowercase()),
            _ => return Err(invalid("it may name only a namespace").with_hint(FORMS)),
        };
        let [file, context, server, folder] =
            ["kubeconfig", "context", "server", "service_account_dir"]
                .map(|name| address.take_literal(name).map(|value| value.trim().to_owned()));
        let is_in_cluster = address.take_choice("in_cluster", &[("true", ())])?.is_some();
        let names_kubeconfig = file.is_some() || context.is_some();
        let context = match (if names_kubeconfig { None } else { pod_server() }, folder) {
            (Some(server), folder) => {
                let folder = Path::new(folder.as_deref().unwrap_or(SERVICE_ACCOUNT_DIR));
                let pod = service_account(server, folder)?;
                if !is_in_cluster {
                    check_against_kubectl(&pod, namespace.is_some())?;
                }
                pod
            }
            (None, None) if !is_in_cluster => kubeconfig::load(file.map(PathBuf::from), context)?,
            (None, _) => {
                let hint = "they need KUBERNETES_SERVICE_HOST, and no kubeconfig or context";
                let problem = "in_cluster and service_account_dir are for use in a pod";
                return Err(invalid(problem).with_hint(hint));
            }
        };
        let namespace = match (namespace, context.namespace) {
            (Some(given), _) => given,
            (None, Some(merged)) if context.has_merged_namespace && merged != "default" => {
                return Err(Error::invalid(format!(
                    "{} gets the namespace {} through a YAML merge key, \
                     but an older tslock locks in \"default\"",
                    context.origin,
                    quoted(&merged),
                ))
                .with_hint("name the namespace in the URL, as in kubernetes://jobs"));
            }
            (None, own) => own.unwrap_or_else(|| "default".into()),
        };
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if !(1..=63).contains(&namespace.len()) || !namespace.bytes().all(is_allowed) {
            let problem = format!("{} is not a Kubernetes namespace", quoted(&namespace));
            return Err(Error::invalid(problem).with_hint(FORMS));
        }
        let server = Server::parse(&server.unwrap_or(context.server), context.tls_name)?;
        // As with kubectl, no credentials go over plain HTTP.
        let (sources, origin) = match server.tls_name {
            Some(_) => (context.sources, context.origin),
            None => (Sources::default(), "no credentials, over plain HTTP".into()),
        };
        Ok(Self { server, namespace, credentials: CredentialCache::new(sources), origin })
    }
}

impl Server {
    fn parse(text: &str, tls_name: Option<String>) -> Result<Self> {
        let wrong = || Error::invalid("the Kubernetes server must be given as https://host[:port]");
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(wrong)?;
        let host = url.host_str().ok_or_else(wrong)?.trim_matches(['[', ']']).to_owned();
        Ok(Self {
            prefix: url.path().trim_end_matches('/').to_owned(),
            tls_name: (url.scheme() == "https").then(|| tls_name.unwrap_or_else(|| host.clone())),
            address: HostPort { host, port: url.port_or_known_default() },
        })
    }
}

/// The API server's URL, if this is a pod.
fn pod_server() -> Option<String> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let host = HostPort { host: variable("KUBERNETES_SERVICE_HOST")?, port: None };
    Some(format!("https://{host}:{}", variable("KUBERNETES_SERVICE_PORT")?))
}

/// kubectl prefers a kubeconfig to the pod, so either choice could put a job's replicas in two
/// places. It takes the pod's namespace if the context has none.
fn check_against_kubectl(pod: &Context, url_has_namespace: bool) -> Result<()> {
    let hint = "add ?in_cluster=true to the URL for the pod's, or ?context= for the kubeconfig's";
    let usual = kubeconfig::load_usual().map_err(|error| error.with_hint(hint))?;
    let Some(kubectl) = usual else { return Ok(()) };
    let [ours, theirs] =
        [pod, &kubectl].map(|it| Server::parse(&it.server, None).map(|it| it.address));
    let (ours, theirs) = (ours?, theirs?);
    let is_same_cluster = ours == theirs || SERVICE_NAMES.contains(&&*theirs.host);
    let [pods, other] = [&pod.namespace, &kubectl.namespace].map(Option::as_deref);
    if is_same_cluster && (url_has_namespace || other.or(pods) == pods) {
        return Ok(());
    }
    let [pods, other] = [pods, other.or(pods)].map(|it| quoted(it.unwrap_or_default()));
    Err(Error::invalid(format!(
        "this pod is in the namespace {pods} at {ours}, but {} leads to {other} at {theirs}",
        kubectl.origin
    ))
    .with_hint(hint))
}

fn service_account(server: String, folder: &Path) -> Result<Context> {
    let path = folder.join("namespace");
    let namespace = fs::read_to_string(&path).map_err(|error| {
        Error::invalid(format!("this pod has no service account: {}: {error}", path.display()))
            .with_hint("set automountServiceAccountToken: true, or add ?kubeconfig= to the URL")
    })?;
    let file = |name| Some(Secret::File(folder.join(name)));
    Ok(Context {
        server,
        tls_name: None,
        namespace: Some(namespace.trim().to_owned()),
        has_merged_namespace: false,
        sources: Sources { authority: file("ca.crt"), token: file("token"), ..Sources::default() },
        origin: "the pod's service account".into(),
    })
}
