//! Finds a password where libpq does: in the URL, in `PGPASSWORD`, or in the password file.

use std::fs;

use tslock_runtime::os::file::is_private;
use tslock_store::api::{Failure, FailureKind};

use super::hosts::Host;
use super::settings::Settings;

/// The file is read at each login, so that a password can be changed under a running client.
pub fn find(settings: &Settings, host: &Host) -> Result<String, Failure> {
    if let Some(password) = &settings.password {
        return password.read();
    }
    let missing = Failure::new("could not be logged in to: password missing")
        .kind(FailureKind::Denied)
        .hint("give it in the URL, in ?password_file=, in PGPASSWORD, or in ~/.pgpass");
    let file = settings.passfile.as_ref();
    let file =
        file.and_then(|path| Some((path, fs::metadata(path).ok().filter(|it| it.is_file())?)));
    let Some((path, metadata)) = file else { return Err(missing) };
    if !is_private(&metadata) {
        let path = path.display();
        return Err(missing.hint(format!("{path} is ignored while others can read it: chmod 600")));
    }
    let wanted = [&*host.name, &host.port.to_string(), &settings.database, &settings.user];
    let contents = fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&contents).lines().find_map(|line| read(line, wanted)).ok_or(missing)
}

/// A line is `host:port:database:user:password`, where `*` matches anything and `\` escapes.
fn read(line: &str, wanted: [&str; 4]) -> Option<String> {
    let mut rest = Some(line).filter(|line| !line.starts_with('#'))?;
    for wanted in wanted {
        let (field, after) = split_field(rest);
        if field != wanted && !rest.starts_with("*:") {
            return None;
        }
        rest = after?;
    }
    Some(split_field(rest).0)
}

/// The first field, and what follows its colon.
fn split_field(text: &str) -> (String, Option<&str>) {
    let (mut field, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => return (field, Some(characters.as_str())),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    (field, None)
}
