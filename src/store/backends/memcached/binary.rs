//! memcached's binary protocol.

use std::io::BufRead;

use super::session::{
    Command, LARGEST_VALUE, MOST_STATS, Response, Stats, out_of_memory, oversized,
};
use crate::store::api::Failure;
use crate::store::url::Login;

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

fn opcode(command: &Command) -> u8 {
    match command {
        Command::Get { .. } => GET,
        Command::Add { .. } => ADD,
        Command::Swap { .. } => REPLACE,
        Command::Remove { .. } | Command::Delete { .. } => DELETE,
    }
}

pub fn write(out: &mut Vec<u8>, command: &Command) {
    // An item's extras are its flags, which are zero, and its expiry.
    let extras = |expiry: &u32| u64::from(*expiry).to_be_bytes();
    let opcode = opcode(command);
    match command {
        Command::Get { key } | Command::Delete { key } => {
            write_packet(out, opcode, &[], key, "", 0)
        }
        Command::Remove { key, cas } => write_packet(out, opcode, &[], key, "", *cas),
        Command::Add { key, value, expiry } => {
            write_packet(out, opcode, &extras(expiry), key, value, 0);
        }
        Command::Swap { key, value, expiry, cas } => {
            write_packet(out, opcode, &extras(expiry), key, value, *cas);
        }
    }
}

pub fn read(reader: &mut impl BufRead, command: &Command) -> Result<Response, Failure> {
    let Packet { status, cas, value, .. } = read_packet(reader, opcode(command))?;
    Ok(match (status, command) {
        (OK, Command::Get { .. }) => Response::Item { value, cas },
        (OK, _) => Response::Done { cas: Some(cas) },
        (NOT_FOUND | EXISTS | NOT_STORED, _) => Response::Declined,
        (OUT_OF_MEMORY, _) => Response::Failed(out_of_memory()),
        (AUTH_ERROR, _) => {
            return Err(Failure::new("needs a login").hint("write memcached://user:password@host"));
        }
        _ => Response::Failed(Failure::saying("refused the request", &value)),
    })
}

pub fn write_login(out: &mut Vec<u8>, Login { user, password }: &Login) {
    write_packet(out, SASL_AUTH, &[], "PLAIN", &format!("\0{user}\0{password}"), 0);
}

pub fn read_login(reader: &mut impl BufRead) -> Result<(), Failure> {
    // What a wrong server says is left out, since it may echo the password.
    match read_packet(reader, SASL_AUTH)?.status {
        OK => Ok(()),
        UNKNOWN_COMMAND => Err(Failure::new("has no SASL logins")
            .hint("take the login out of the URL, or start it with -S")),
        _ => Err(Failure::new("refused the login").hint("check the user name and the password")),
    }
}

pub fn write_stats(out: &mut Vec<u8>, group: &str) {
    write_packet(out, STAT, &[], group, "", 0);
}

pub fn read_stats(reader: &mut impl BufRead) -> Result<Stats, Failure> {
    let mut stats = Stats::new();
    for _ in 0..MOST_STATS {
        let Packet { status, key, value, .. } = read_packet(reader, STAT)?;
        if status != OK || key.is_empty() {
            return Ok(stats);
        }
        stats.insert(String::from_utf8_lossy(&key).into(), String::from_utf8_lossy(&value).into());
    }
    Err(oversized())
}

fn write_packet(out: &mut Vec<u8>, opcode: u8, extras: &[u8], key: &str, value: &str, cas: u64) {
    let mut header = [0; 24];
    header[..2].copy_from_slice(&[REQUEST, opcode]);
    header[2..4].copy_from_slice(&(key.len() as u16).to_be_bytes());
    header[4] = extras.len() as u8;
    header[8..12].copy_from_slice(&((extras.len() + key.len() + value.len()) as u32).to_be_bytes());
    header[16..].copy_from_slice(&cas.to_be_bytes());
    for part in [&header, extras, key.as_bytes(), value.as_bytes()] {
        out.extend_from_slice(part);
    }
}

struct Packet {
    status: u16,
    cas: u64,
    key: Vec<u8>,
    value: Vec<u8>,
}

fn read_packet(reader: &mut impl BufRead, opcode: u8) -> Result<Packet, Failure> {
    let malformed = || {
        Failure::new("did not answer in memcached's binary protocol")
            .hint(WRONG_PROTOCOL)
            .in_doubt()
    };
    // A text error can be shorter than a header, so the first byte is checked by itself.
    let mut header = [0; 24];
    reader.read_exact(&mut header[..1])?;
    if header[0] != RESPONSE {
        return Err(malformed());
    }
    reader.read_exact(&mut header[1..])?;
    let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let extras_end = usize::from(header[4]);
    let key_end = extras_end + number(&header[2..4]) as usize;
    let length = number(&header[8..12]) as usize;
    if header[1] != opcode || key_end > length {
        return Err(malformed());
    }
    if length > LARGEST_VALUE {
        return Err(oversized());
    }
    let mut value = vec![0; length];
    reader.read_exact(&mut value)?;
    let key = value.drain(..key_end).skip(extras_end).collect();
    Ok(Packet { status: number(&header[6..8]) as u16, cas: number(&header[16..]), key, value })
}
