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
    /// Whether the namespace comes through a merge key, which older releases did not follow.
    pub has_merged_namespace: bool,
    pub sources: Sources,
    pub origin: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct File {
    #[serde(skip)]
    folder: PathBuf,
    /// The contexts that name a cluster themselves, and no namespace.
    #[serde(skip)]
    without_namespace: Vec<String>,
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

/// A context, a cluster or a user, with the file that its paths are relative to.
struct Section<'a> {
    named: &'a Named,
    file: &'a File,
}

/// What kubectl would use, if it finds a kubeconfig with a current context.
pub fn load_usual() -> Result<Option<Context>> {
    let files = read_all(&paths(None).unwrap_or_default())?;
    files.iter().find_map(current).map(|name| choose(&files, Some(name))).transpose()
}

pub fn load(file: Option<PathBuf>, context: Option<String>) -> Result<Context> {
    choose(&read_all(&paths(file)?)?, context)
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<File>> {
    paths.iter().map(|path| read(path)).collect()
}

fn current(file: &File) -> Option<String> {
    file.current_context.clone().filter(|name| !name.is_empty())
}

fn choose(files: &[File], context: Option<String>) -> Result<Context> {
    let name = context.or_else(|| files.iter().find_map(current)).ok_or_else(|| {
        Error::invalid("the kubeconfig has no current context")
            .with_hint("add ?context= to the URL")
    })?;
    let context = Section::find(files, "context", &name, |file| &file.contexts)?;
    let cluster = context.text("cluster").unwrap_or_default();
    let cluster = Section::find(files, "cluster", &cluster, |file| &file.clusters)?;
    let mut sources = Sources {
        authority: cluster.secret("certificate-authority")?,
        is_unverified: cluster.get("insecure-skip-tls-verify") == Some(&Value::Bool(true)),
        ..Sources::default()
    };
    if let Some(user) = context.text("user") {
        let user = Section::find(files, "user", &user, |file| &file.users)?;
        let token = || Some(Secret::Inline(user.text("token")?.into()));
        sources.token = user.file("tokenFile").or_else(token);
        sources.identity = user.secret("client-certificate")?.zip(user.secret("client-key")?);
        if let Some(exec) = user.get("exec") {
            let plugin = Plugin::new(exec, &user.file.folder, &cluster.for_plugin(&sources));
            sources.plugin = Some(plugin.ok_or_else(|| user.wrong("exec", "is not valid"))?);
        }
    }
    Ok(Context {
        server: cluster.text("server").unwrap_or_default(),
        tls_name: cluster.text("tls-server-name"),
        has_merged_namespace: context.file.without_namespace.contains(&name),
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
    let invalid = |error: yaml_serde::Error| {
        wrong(format!("is not valid at line {}", error.location().map_or(1, |at| at.line())))
    };
    let written: Value = yaml_serde::from_str(&text).map_err(invalid)?;
    let merged = merge(written.clone()).map_err(invalid)?;
    // Only text lets a name that looks like a number be read as a name.
    let text =
        if merged == written { text } else { yaml_serde::to_string(&merged).map_err(invalid)? };
    let file = yaml_serde::from_str::<Option<File>>(&text).map_err(invalid)?;
    let contexts = written["contexts"].as_sequence().into_iter().flatten();
    let without_namespace = contexts
        .filter(|it| !it["context"]["cluster"].is_null() && it["context"]["namespace"].is_null())
        .filter_map(|it| it["name"].as_str().map(String::from))
        .collect();
    let mut folder = path::absolute(path).map_err(unreadable)?;
    folder.pop();
    Ok(File { folder, without_namespace, ..file.unwrap_or_default() })
}

/// Follows the `<<` keys. What one brings in may have another.
fn merge(mut value: Value) -> Result<Value, yaml_serde::Error> {
    loop {
        let before = value.clone();
        value.apply_merge()?;
        if value == before {
            return Ok(value);
        }
    }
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
            Some(Self { named, file })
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
        Some(Secret::File(self.file.folder.join(self.text(field)?)))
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
