//! memcached's text protocol, in the subset that proxies pass on.

use std::io::{self, BufRead, Read};

use tslock_store::api::{Failure, FailureKind};
use tslock_store::cas::{Response, Verb};

use super::protocol::{ALREADY_EXPIRED, Command, MOST_STATS, Stats, TOO_MANY_CONNECTIONS};
use super::protocol::{full, needs_login, out_of_memory, refused_login};

pub const WRONG_PROTOCOL: &str =
    "a SASL login or -B binary needs ?protocol=binary, and TLS needs memcacheds://";

const LONGEST_LINE: u64 = 1024;
const END_OF_ITEM: &[u8] = b"\r\nEND\r\n";

pub fn write(out: &mut Vec<u8>, Command { verb, key, value, expiry, .. }: Command) {
    let length = value.len();
    let text = match verb {
        Verb::Get => format!("gets {key}\r\n"),
        Verb::Add => format!("add {key} 0 {expiry} {length}\r\n{value}\r\n"),
        Verb::Swap(cas) => format!("cas {key} 0 {expiry} {length} {cas}\r\n{value}\r\n"),
        // `delete` takes no CAS.
        Verb::Remove(cas) => format!("cas {key} 0 {ALREADY_EXPIRED} 0 {cas}\r\n\r\n"),
        Verb::Delete => format!("delete {key}\r\n"),
    };
    out.extend_from_slice(text.as_bytes());
}

pub fn read(reader: &mut impl BufRead, command: Command) -> Result<Response, Failure> {
    let line = read_line(reader)?;
    let words: Vec<_> = line.split(' ').collect();
    Ok(match (command.verb, words.as_slice()) {
        (_, ["SERVER_ERROR", "out", "of", "memory", ..]) => Response::Failed(out_of_memory()),
        // A proxy says this when its own connection broke, perhaps after the command went down it.
        (_, ["SERVER_ERROR", ..]) => Response::Failed(
            Failure::saying("failed", line.as_bytes()).kind(FailureKind::Dropped).in_doubt(),
        ),
        (_, ["CLIENT_ERROR", "unauthenticated", ..]) => return Err(needs_login()),
        (Verb::Get, ["END"]) => Response::Declined,
        (Verb::Get, ["VALUE", key, _flags, length, cas]) if *key == command.key => {
            let (Ok(length), Ok(cas)) = (length.parse(), cas.parse()) else {
                return Err(malformed());
            };
            let item = command.read_item(reader, length, cas)?;
            let mut end = [0; END_OF_ITEM.len()];
            reader.read_exact(&mut end)?;
            if end == END_OF_ITEM { item } else { return Err(malformed()) }
        }
        (Verb::Get, _) => return Err(malformed()),
        (_, ["STORED" | "DELETED"]) => Response::Done { cas: 0 },
        (_, ["NOT_STORED" | "EXISTS" | "NOT_FOUND"]) => Response::Declined,
        _ => return Err(malformed()),
    })
}

/// A server with logins ignores the key. One without takes this for an item, so the key is ours, and
/// the item has expired before anyone can read the password in it.
pub fn write_login(out: &mut Vec<u8>, user: &str, password: &str) {
    let login = format!("{user} {password}");
    let command = format!("set tslock:login 0 -1 {}\r\n{login}\r\n", login.len());
    out.extend_from_slice(command.as_bytes());
}

pub fn read_login(reader: &mut impl BufRead) -> Result<(), Failure> {
    match read_line(reader)?.split(' ').next() {
        Some("STORED") => Ok(()),
        Some("CLIENT_ERROR") => Err(refused_login()),
        _ => Err(malformed()),
    }
}

pub fn write_stats(out: &mut Vec<u8>, group: &str) {
    out.extend_from_slice(format!("stats {group}").trim_end().as_bytes());
    out.extend_from_slice(b"\r\n");
}

pub fn read_stats(reader: &mut impl BufRead) -> Result<Stats, Failure> {
    let mut stats = Stats::new();
    for _ in 0..MOST_STATS {
        match read_line(reader)?.splitn(3, ' ').collect::<Vec<_>>().as_slice() {
            ["END"] => return Ok(stats),
            ["STAT", name, value] => stats.insert((*name).to_owned(), (*value).to_owned()),
            _ => return Err(malformed()),
        };
    }
    Err(malformed())
}

fn read_line(reader: &mut impl BufRead) -> Result<String, Failure> {
    let mut line = Vec::new();
    let length = reader.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    match line.strip_suffix(b"\r\n") {
        Some(line) if line == TOO_MANY_CONNECTIONS.as_bytes() => Err(full()),
        Some(line) => Ok(String::from_utf8_lossy(line).into_owned()),
        None if line.ends_with(b"\n") || length as u64 == LONGEST_LINE => Err(malformed()),
        None => Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
    }
}

// What a wrong server says is left out, since it may echo the password.
fn malformed() -> Failure {
    Failure::new("did not answer in memcached's text protocol").hint(WRONG_PROTOCOL).in_doubt()
}
