//! memcached's binary protocol.

use std::io::{BufRead, Read};

use tslock_store::api::{Failure, FailureKind};
use tslock_store::cas::{Response, Verb};

use super::protocol::{Command, MOST_STATS, Stats, TOO_MANY_CONNECTIONS};
use super::protocol::{full, needs_login, out_of_memory, refused_login};

pub const WRONG_PROTOCOL: &str = "a proxy, ElastiCache Serverless or a -Y login needs ?protocol=text, and TLS needs memcacheds://";

const REQUEST: u8 = 0x80;
const RESPONSE: u8 = 0x81;

const GET: u8 = 0x00;
const ADD: u8 = 0x02;
const REPLACE: u8 = 0x03;
const DELETE: u8 = 0x04;
const STAT: u8 = 0x10;
const SASL_AUTH: u8 = 0x21;

const OK: u16 = 0x00;
const NOT_FOUND: u16 = 0x01;
const EXISTS: u16 = 0x02;
const NOT_STORED: u16 = 0x05;
const AUTH_ERROR: u16 = 0x20;
const UNKNOWN_COMMAND: u16 = 0x81;
const OUT_OF_MEMORY: u16 = 0x82;

/// No reply but an item is near this long.
const LONGEST_MESSAGE: usize = 4096;

fn opcode(verb: Verb) -> u8 {
    match verb {
        Verb::Get => GET,
        Verb::Add => ADD,
        Verb::Swap(_) => REPLACE,
        Verb::Remove(_) | Verb::Delete => DELETE,
    }
}

pub fn write(out: &mut Vec<u8>, Command { verb, key, value, expiry, .. }: Command) {
    // An item's extras are its flags, which are zero, and its expiry.
    let (opcode, extras) = (opcode(verb), u64::from(expiry).to_be_bytes());
    match verb {
        Verb::Get | Verb::Delete => write_packet(out, opcode, &[], key, "", 0),
        Verb::Remove(cas) => write_packet(out, opcode, &[], key, "", cas),
        Verb::Add => write_packet(out, opcode, &extras, key, value, 0),
        Verb::Swap(cas) => write_packet(out, opcode, &extras, key, value, cas),
    }
}

pub fn read(reader: &mut impl BufRead, command: Command) -> Result<Response, Failure> {
    let Head { status, cas, value_length, .. } = read_head(reader, opcode(command.verb))?;
    if (status, command.verb) == (OK, Verb::Get) {
        return command.read_item(reader, value_length, cas);
    }
    let message = read_message(reader, value_length)?;
    Ok(match status {
        OK => Response::Done { cas },
        NOT_FOUND | EXISTS | NOT_STORED => Response::Declined,
        OUT_OF_MEMORY => Response::Failed(out_of_memory()),
        AUTH_ERROR => return Err(needs_login()),
        _ => Response::Failed(Failure::saying("refused the request", message.as_bytes())),
    })
}

pub fn write_login(out: &mut Vec<u8>, user: &str, password: &str) {
    write_packet(out, SASL_AUTH, &[], "PLAIN", &format!("\0{user}\0{password}"), 0);
}

pub fn read_login(reader: &mut impl BufRead) -> Result<(), Failure> {
    let Head { status, value_length, .. } = read_head(reader, SASL_AUTH)?;
    // What a wrong server says is left out, since it may echo the password.
    read_message(reader, value_length)?;
    match status {
        OK => Ok(()),
        UNKNOWN_COMMAND => Err(Failure::new("has no SASL logins")
            .kind(FailureKind::Denied)
            .hint("take the login out of the URL, or start it with -S")),
        _ => Err(refused_login()),
    }
}

pub fn write_stats(out: &mut Vec<u8>, group: &str) {
    write_packet(out, STAT, &[], group, "", 0);
}

pub fn read_stats(reader: &mut impl BufRead) -> Result<Stats, Failure> {
    let mut stats = Stats::new();
    for _ in 0..MOST_STATS {
        let Head { status, key, value_length, .. } = read_head(reader, STAT)?;
        let value = read_message(reader, value_length)?;
        if status != OK || key.is_empty() {
            return Ok(stats);
        }
        stats.insert(key, value);
    }
    Err(malformed())
}

fn write_packet(out: &mut Vec<u8>, opcode: u8, extras: &[u8], key: &str, value: &str, cas: u64) {
    let mut header = [0; 24];
    header[..2].copy_from_slice(&[REQUEST, opcode]);
    header[2..4].copy_from_slice(&(key.len() as u16).to_be_bytes());
    header[4] = extras.len() as u8;
    header[8..12].copy_from_slice(&((extras.len() + key.len() + value.len()) as u32).to_be_bytes());
    header[16..].copy_from_slice(&cas.to_be_bytes());
    out.extend_from_slice(&header);
    for part in [extras, key.as_bytes(), value.as_bytes()].into_iter().filter(|it| !it.is_empty()) {
        out.extend_from_slice(part);
    }
}

/// A packet, up to its value.
struct Head {
    status: u16,
    cas: u64,
    key: String,
    value_length: usize,
}

fn read_head(reader: &mut impl BufRead, opcode: u8) -> Result<Head, Failure> {
    // A text error can be shorter than a header, so the first byte is checked by itself.
    let start = reader.fill_buf()?;
    if start.starts_with(TOO_MANY_CONNECTIONS.as_bytes()) {
        return Err(full());
    } else if start.first().is_some_and(|&magic| magic != RESPONSE) {
        return Err(malformed());
    }
    let mut header = [0; 24];
    reader.read_exact(&mut header)?;
    let [_, answered, k1, k0, extras, _, s1, s0, b3, b2, b1, b0, _, _, _, _, cas @ ..] = header;
    let (extras, key) = (usize::from(extras), usize::from(u16::from_be_bytes([k1, k0])));
    let value_length = (u32::from_be_bytes([b3, b2, b1, b0]) as usize).checked_sub(extras + key);
    let value_length = value_length.filter(|_| answered == opcode).ok_or_else(malformed)?;
    if extras > 0 {
        reader.read_exact(&mut [0; u8::MAX as usize][..extras])?;
    }
    let (status, cas) = (u16::from_be_bytes([s1, s0]), u64::from_be_bytes(cas));
    Ok(Head { status, cas, key: read_message(reader, key)?, value_length })
}

fn read_message(reader: &mut impl Read, length: usize) -> Result<String, Failure> {
    if length == 0 {
        return Ok(String::new());
    } else if length > LONGEST_MESSAGE {
        return Err(malformed());
    }
    let mut message = vec![0; length];
    reader.read_exact(&mut message)?;
    Ok(String::from_utf8_lossy(&message).into_owned())
}

fn malformed() -> Failure {
    Failure::new("did not answer in memcached's binary protocol").hint(WRONG_PROTOCOL).in_doubt()
}
