//! One context of a kubeconfig, read by kubectl's rules.

use std::collections::BTreeMap;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use tslock_rules::names::quoted;
use tslock_rules::{Error, Result};
use yaml_serde::Value;

use super::credentials::{Secret, Sources};
use super::plugin::Plugin;

/// Leaving one of these out would reach the cluster by another way, or as someone else.
const UNSUPPORTED: [&str; 4] = ["proxy-url", "auth-provider", "username", "as"];
const SUPPORTED: &str =
    "tslock connects directly, and logs in with a token, a client certificate or an exec plugin";

pub struct Context {
    pub server: String,
    pub tls_name: Option<String>,
    pub namespace: Option<String>,
    pub sources: Sources,
    pub origin: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct File {
    #[serde(skip)]
    folder: PathBuf,
    current_context: Option<String>,
    contexts: Option<Vec<Named>>,
    clusters: Option<Vec<Named>>,
    users: Option<Vec<Named>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    #[serde(default, alias = "context", alias = "cluster", alias = "user")]
    fields: Option<BTreeMap<String, Value>>,
}

/// A context, a cluster or a user, with the folder that its paths are relative to.
struct Section<'a> {
    named: &'a Named,
    folder: &'a Path,
}

pub fn load(file: Option<PathBuf>, context: Option<String>) -> Result<Context> {
    let files = paths(file)?.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;
    let current = |file: &File| file.current_context.clone().filter(|name| !name.is_empty());
    let name = context.or_else(|| files.iter().find_map(current)).ok_or_else(|| {
        Error::invalid("the kubeconfig has no current context")
            .with_hint("add ?context= to the URL")
    })?;
    let context = Section::find(&files, "context", &name, |file| &file.contexts)?;
    let cluster = context.text("cluster").unwrap_or_default();
    let cluster = Section::find(&files, "cluster", &cluster, |file| &file.clusters)?;
    let mut sources = Sources {
        authority: cluster.secret("certificate-authority")?,
        is_unverified: cluster.get("insecure-skip-tls-verify") == Some(&Value::Bool(true)),
        ..Sources::default()
    };
    if let Some(user) = context.text("user") {
        let user = Section::find(&files, "user", &user, |file| &file.users)?;
        let token = || Some(Secret::Inline(user.text("token")?.into()));
        sources.token = user.file("tokenFile").or_else(token);
        sources.identity = user.secret("client-certificate")?.zip(user.secret("client-key")?);
        if let Some(exec) = user.get("exec") {
            let plugin = Plugin::new(exec, user.folder, &cluster.for_plugin(&sources));
            sources.plugin = Some(plugin.ok_or_else(|| user.wrong("exec", "is not valid"))?);
        }
    }
    Ok(Context {
        server: cluster.text("server").unwrap_or_default(),
        tls_name: cluster.text("tls-server-name"),
        namespace: context.text("namespace"),
        sources,
        origin: format!("the kubeconfig's context {}", quoted(&name)),
    })
}

fn paths(given: Option<PathBuf>) -> Result<Vec<PathBuf>> {
    if let Some(path) = given {
        return Ok(vec![path]);
    }
    let mut paths = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => Vec::from_iter(env::split_paths(&list)),
        None => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
    };
    let problem = format!("this is not a Kubernetes pod, and there is no kubeconfig at {paths:?}");
    paths.retain(|path| path.exists());
    if paths.is_empty() {
        return Err(
            Error::invalid(problem).with_hint("set KUBECONFIG, or add ?kubeconfig= to the URL")
        );
    }
    Ok(paths)
}

fn read(path: &Path) -> Result<File> {
    let wrong = |why: String| Error::invalid(format!("the kubeconfig {path:?} {why}"));
    let unreadable = |error| wrong(format!("can't be read: {error}"));
    let text = fs::read_to_string(path).map_err(unreadable)?;
    // The parser's own message could quote a token.
    let file = yaml_serde::from_str::<Option<File>>(&text).map_err(|error| {
        wrong(format!("is not valid at line {}", error.location().map_or(1, |at| at.line())))
    })?;
    let mut folder = path::absolute(path).map_err(unreadable)?;
    folder.pop();
    Ok(File { folder, ..file.unwrap_or_default() })
}

impl<'a> Section<'a> {
    /// The first file that has the name wins.
    fn find(
        files: &'a [File],
        what: &str,
        name: &str,
        list: fn(&File) -> &Option<Vec<Named>>,
    ) -> Result<Self> {
        let in_file = |file: &'a File| {
            let named = list(file).iter().flatten().find(|named| named.name == name)?;
            Some(Self { named, folder: &file.folder })
        };
        let missing = || Error::invalid(format!("the kubeconfig has no {what} {}", quoted(name)));
        let section = files.iter().find_map(in_file).ok_or_else(missing)?;
        match UNSUPPORTED.iter().find(|field| section.get(field).is_some()) {
            Some(field) => Err(section.wrong(field, "is not supported").with_hint(SUPPORTED)),
            None => Ok(section),
        }
    }

    fn get(&self, field: &str) -> Option<&'a Value> {
        let value = self.named.fields.as_ref()?.get(field)?;
        (!value.is_null() && value != "").then_some(value)
    }

    fn text(&self, field: &str) -> Option<String> {
        match self.get(field)? {
            Value::Number(number) => Some(number.to_string()),
            value => value.as_str().map(String::from),
        }
    }

    fn file(&self, field: &str) -> Option<Secret> {
        Some(Secret::File(self.folder.join(self.text(field)?)))
    }

    /// What is in `FIELD-data`, or else the file that `FIELD` names.
    fn secret(&self, field: &str) -> Result<Option<Secret>> {
        let inline = format!("{field}-data");
        let Some(text) = self.text(&inline) else { return Ok(self.file(field)) };
        let bytes = STANDARD.decode(text.replace(char::is_whitespace, ""));
        Ok(Some(Secret::Inline(bytes.map_err(|_| self.wrong(&inline, "is not base64"))?)))
    }

    /// What a plugin with `provideClusterInfo` is told of this cluster.
    fn for_plugin(&self, sources: &Sources) -> serde_json::Value {
        let authority = sources.authority.as_ref().and_then(|secret| secret.read().ok());
        let mut extensions =
            self.get("extensions").and_then(Value::as_sequence).into_iter().flatten();
        let own = extensions.find(|it| it["name"] == "client.authentication.k8s.io/exec");
        serde_json::json!({
            "server": self.text("server"),
            "tls-server-name": self.text("tls-server-name"),
            "insecure-skip-tls-verify": sources.is_unverified,
            "certificate-authority-data": authority.map(|bytes| STANDARD.encode(bytes)),
            "config": own.and_then(|it| serde_json::to_value(&it["extension"]).ok()),
        })
    }

    fn wrong(&self, field: &str, why: &str) -> Error {
        Error::invalid(format!("in the kubeconfig, {field} of {} {why}", quoted(&self.named.name)))
    }
}
