//! libpq's environment variables, which fill in what a URL leaves out.

use std::env;
use std::path::PathBuf;

use tslock_rules::Result;
use tslock_rules::names::quoted;
use tslock_runtime::os::places;
use tslock_store::url::{Address, choose, invalid};

/// Those that ask for a protection, or may hold one, that tslock can't give.
const REFUSED: [&str; 4] = ["PGSERVICE", "PGSSLCRL", "PGSSLCRLDIR", "PGREQUIREPEER"];

pub fn get(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// A parameter that names one of `choices`, or else its variable.
pub fn choice<T: Copy>(
    address: &mut Address,
    parameter: &'static str,
    variable: &str,
    choices: &[(&str, T)],
) -> Result<Option<T>> {
    match address.take_choice(parameter, choices)? {
        None => only_choice(variable, choices),
        given => Ok(given),
    }
}

pub fn only_choice<T: Copy>(variable: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
    get(variable).map(|given| choose(variable, &given, choices)).transpose()
}

/// A file in `~/.postgresql`, if it is there.
pub fn home_file(name: &str) -> Option<PathBuf> {
    Some(places::postgres_folder()?.join(name)).filter(|path| path.exists())
}

pub fn refuse_unsupported() -> Result<()> {
    REFUSED.into_iter().find(|name| get(name).is_some()).map_or(Ok(()), |name| {
        Err(invalid(format!("{name} is set, and tslock does not support it"))
            .with_hint("unset it for tslock, and write any settings that it needs in the URL"))
    })
}

/// The URL leaves `what` to its `default`, where `variable` would take psql somewhere else.
///
/// Neither can be chosen safely: other replicas may lack the variable, or run a release that
/// ignores it, and locks in two databases don't exclude each other.
pub fn check_default(what: &str, default: &str, variable: &str) -> Result<()> {
    get(variable).filter(|value| value.trim() != default).map_or(Ok(()), |value| {
        let (default, value) = (quoted(default), quoted(&value));
        Err(invalid(format!(
            "it names no {what}, which means {default}, but {variable} is {value}"
        ))
        .with_hint(format!("write the {what} in the URL, the same for every replica")))
    })
}
