//! A store's URL, taken apart. No error here shows a part that could be a password.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use percent_encoding::percent_decode_str;
use tslock_rules::names::quoted;
use tslock_rules::{Error, Result};
use url::{Url, form_urlencoded};

use super::api::printable;
pub use super::login::{Login, Password};

/// Room for a password that is a signed token.
const LONGEST_URL: usize = 32 * 1024;
const LONGEST_HOST: usize = 255;
const ENCODE_HINT: &str =
    "in a user name or password, write / ? # @ % & as %2F %3F %23 %40 %25 %26";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPort {
    /// A name or an IP address, with no brackets.
    pub host: String,
    pub port: Option<u16>,
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A Redis sentinel or cluster node may have given it.
        let host = printable(self.host.as_bytes());
        if host.contains(':') {
            write!(f, "[{host}]")?;
        } else {
            f.write_str(&host)?;
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// `scheme://[user:password@]host[:port][,host…][/path][?parameters]`, all percent-decoded.
pub struct Address {
    /// In lower case.
    pub scheme: String,
    /// The user name and the password. `take_login` also reads `password_file`.
    pub login: Option<(String, String)>,
    pub hosts: Vec<HostPort>,
    /// As written, with its leading slash.
    pub path: String,
    /// Each value as a form would mean it, where `+` is a space, and with `+` as itself.
    parameters: BTreeMap<String, (String, String)>,
    asked_for: Vec<&'static str>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > LONGEST_URL {
            return Err(invalid(format!("it is longer than the limit of {LONGEST_URL} bytes")));
        }
        let Some((scheme, rest)) = text.split_once(':') else {
            return Err(invalid("it has no scheme"));
        };
        check_for_settings(scheme)?;
        // On Windows, the C: of file://C:\locks is no server.
        let bare = rest.strip_prefix("//").unwrap_or(rest);
        let has_drive = !bare.starts_with('/') && Path::new(bare).is_absolute();
        if has_drive && scheme.eq_ignore_ascii_case("file") {
            return Self::parse(&format!("file:///{bare}"));
        }
        // A URL has one host, so the list is lifted out and each host is read by itself.
        let (authority, tail) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len())),
            None if rest.is_empty() || rest.starts_with(['/', '?']) => ("", rest),
            None => return Err(invalid("its scheme must be followed by //")),
        };
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        if (authority.contains(':') && tail.contains('@')) || tail.contains('#') {
            return Err(invalid("it has a # or an @ out of place").with_hint(ENCODE_HINT));
        }
        check_for_settings(if hides_password(login) { authority } else { hosts })?;
        let path = tail.split('?').next().unwrap_or_default();
        let has_login = path.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
        if authority.is_empty() && has_login && !scheme.eq_ignore_ascii_case("file") {
            return Err(
                invalid("it has a login in its path").with_hint("put two slashes before it")
            );
        }
        if login.split_once('@').is_some_and(|(_, rest)| rest.contains(',')) {
            let hint = "give one, before the first server; an @ in a password is %40";
            return Err(invalid("it has a login for each server").with_hint(hint));
        }
        let url = Url::parse(&format!("store://{login}@host{tail}")).map_err(invalid)?;
        check_for_stray_password(&url)?;
        let login = (!login.is_empty()).then(|| {
            let password = decode(url.password().unwrap_or_default())?;
            Ok::<_, Error>((decode(url.username())?, password))
        });
        let mut parameters = BTreeMap::new();
        let literal = url.query().unwrap_or_default().replace('+', "%2B");
        let literals = form_urlencoded::parse(literal.as_bytes());
        for ((name, value), (_, literal)) in url.query_pairs().zip(literals) {
            let name = name.trim().to_ascii_lowercase();
            let values = match parameters.remove(&name) {
                None => (value.into_owned(), literal.into_owned()),
                // This is how SQLAlchemy lists several.
                Some((a, b)) if name == "host" => {
                    (format!("{a},{value}"), format!("{b},{literal}"))
                }
                Some(_) => {
                    return Err(invalid(format!("it has the parameter {} twice", quoted(&name))));
                }
            };
            parameters.insert(name, values);
        }
        Ok(Self {
            scheme: scheme.to_ascii_lowercase(),
            login: login.transpose()?,
            hosts: hosts.split_terminator(',').map(parse_host).collect::<Result<_>>()?,
            path: decode(url.path())?,
            parameters,
            asked_for: Vec::new(),
        })
    }

    /// Takes a parameter's value. Those that nobody takes are unknown.
    pub fn take(&mut self, name: &'static str) -> Option<String> {
        self.asked_for.push(name);
        self.parameters.remove(&name.to_ascii_lowercase()).map(|(value, _)| value)
    }

    /// The same for a value such as a password, where `+` is not a space.
    pub fn take_literal(&mut self, name: &'static str) -> Option<String> {
        self.asked_for.push(name);
        self.parameters.remove(name).map(|(_, literal)| literal)
    }

    /// Takes the login in front of the servers, whose password may be in `password_file` instead.
    pub fn take_login(&mut self) -> Result<Option<Login>> {
        let (user, password) = self.login.take().unzip();
        match (user, self.take_password("password_file", password)?) {
            (None, Some(_)) => Err(invalid("it has a password_file, but no user")
                .with_hint("put USER@ before the server")),
            (None, None) => Ok(None),
            (Some(user), password) => {
                Ok(Some(Login { user, password: password.unwrap_or_default() }))
            }
        }
    }

    /// The password that the URL has `given`, or else the file that the parameter `name` names.
    pub fn take_password(
        &mut self,
        name: &'static str,
        given: Option<String>,
    ) -> Result<Option<Password>> {
        match (given.filter(|text| !text.is_empty()), self.take_literal(name)) {
            (Some(_), Some(_)) => Err(invalid(format!("it has both a password and a {name}"))),
            (_, Some(path)) if path.trim().is_empty() => Err(invalid(format!("{name} is empty"))),
            (_, Some(path)) => Ok(Some(Password::File(path.trim().into()))),
            (given, None) => Ok(given.map(Password::Text)),
        }
    }

    /// Gives other clients' spellings of parameters the names that the store takes them by.
    pub fn rename(&mut self, spellings: &[(&str, &str)]) -> Result<()> {
        for (theirs, ours) in spellings {
            let Some(value) = self.parameters.remove(&theirs.to_ascii_lowercase()) else {
                continue;
            };
            if self.parameters.insert((*ours).to_owned(), value).is_some() {
                return Err(invalid(format!("it gives {ours} twice, once as {theirs}")));
            }
        }
        Ok(())
    }

    /// Accepts other clients' parameters that make no difference to a lock. Spaces separate them.
    pub fn ignore(&mut self, names: &str) {
        self.parameters
            .retain(|given, _| !names.split(' ').any(|name| name.eq_ignore_ascii_case(given)));
    }

    /// Refuses other clients' parameters that would matter, and can't be honoured. Each entry is
    /// some names, separated by spaces, and their hint.
    pub fn refuse(&self, unsupported: &[(&str, &'static str)]) -> Result<()> {
        let is_given = |name: &&str| self.parameters.contains_key(&name.to_ascii_lowercase());
        for &(names, hint) in unsupported {
            if let Some(name) = names.split(' ').find(is_given) {
                let refusal = invalid(format!("the parameter {name} is not supported"));
                return Err(refusal.with_hint(hint));
            }
        }
        Ok(())
    }

    /// Takes a parameter that names one of `choices`, in any letter case.
    pub fn take_choice<T: Copy>(
        &mut self,
        name: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>> {
        self.take(name).map(|given| choose(name, &given, choices)).transpose()
    }

    /// Refuses the parameters that were not taken.
    pub fn finish(self) -> Result<()> {
        self.parameters.keys().next().map_or(Ok(()), |unknown| {
            let scheme = self.scheme.split('+').next().unwrap_or_default();
            let known = self.asked_for.join(", ");
            let unknown = quoted(unknown);
            Err(invalid(format!("unknown parameter {unknown}; {scheme}: takes {known}")))
        })
    }
}

pub fn invalid(why: impl fmt::Display) -> Error {
    Error::invalid(format!("invalid store URL: {why}"))
}

/// The one of `choices` that the setting `name` has `given`, in any letter case.
pub fn choose<T: Copy>(name: &str, given: &str, choices: &[(&str, T)]) -> Result<T> {
    let choice = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(given.trim()));
    choice.map(|&(_, value)| value).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
        invalid(format!("{name} is {}, but must be {}", quoted(given), words.join(" or ")))
    })
}

/// Another kind of connection string has its password where a message, or a resolver, would get it.
fn check_for_settings(text: &str) -> Result<()> {
    if !text.contains([';', '=']) {
        return Ok(());
    }
    Err(invalid("it has a ; or an = before its parameters").with_hint(
        "write a URL, as in postgres://user:password@host/database?name=value&name=value",
    ))
}

fn hides_password(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.contains("password=") || text.contains(";pwd=")
}

/// A slip in a separator makes a password, or its end, part of something that a message would show.
fn check_for_stray_password(url: &Url) -> Result<()> {
    let is_password = |name: &str| name.trim().to_ascii_lowercase().ends_with("password");
    let mut others = url.query_pairs().filter(|(name, _)| !is_password(name));
    if hides_password(url.path()) || others.any(|(_, value)| hides_password(&value)) {
        let hint = "a ? starts the parameters, and & goes between them";
        return Err(invalid("it has password= out of place").with_hint(hint));
    }
    let mut after = url.query_pairs().skip_while(|(name, _)| !is_password(name)).skip(1);
    if after.any(|(_, value)| value.is_empty()) {
        return Err(invalid("a parameter after the password has no value").with_hint(ENCODE_HINT));
    }
    Ok(())
}

fn parse_host(text: &str) -> Result<HostPort> {
    let text = text.trim();
    if !text.starts_with('[') && text.matches(':').count() > 1 {
        let hint = "an IPv6 address goes in brackets, as in [::1]:11211";
        return Err(invalid("a server has more than one colon").with_hint(hint));
    }
    // What follows the colon could be a password that lacks its "@host".
    let shown = text.rsplit_once(':').filter(|_| !text.ends_with(']')).map_or(text, |it| it.0);
    let url = Url::parse(&format!("store://{text}"))
        .map_err(|cause| invalid(format!("{cause}, at the server {}", quoted(shown))))?;
    let host = url.host_str().ok_or_else(|| invalid("its list of servers has an empty entry"))?;
    if host.len() > LONGEST_HOST {
        return Err(invalid(format!("the server {} has too long a name", quoted(host))));
    }
    Ok(HostPort { host: decode(host.trim_matches(['[', ']']))?, port: url.port() })
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| invalid("a % escape is not UTF-8").with_hint(ENCODE_HINT))?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_that_a_server_named_cannot_drive_a_terminal() {
        let node = HostPort { host: "node\x1b[2J".to_owned(), port: Some(6379) };
        assert_eq!(node.to_string(), "node\u{fffd}[2J:6379");
    }
}
