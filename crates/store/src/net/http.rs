//! HTTP/1.1 requests with JSON bodies, on one connection that is kept open.

use std::collections::VecDeque;
use std::io::{BufRead, Read};

use jiff::fmt::rfc2822::DateTimeParser;
use tslock_rules::Instant;

use super::buffered::Buffered;
use super::server_time::ServerTime;
use crate::api::Failure;

pub const JSON: &str = "application/json";

const LARGEST_HEAD: u64 = 16 * 1024;
const MOST_HEADERS: usize = 64;
/// Room for many of the largest records, in base64.
const LARGEST_BODY: u64 = 32 * 1024 * 1024;

pub struct Http {
    pub stream: Buffered,
    /// What every request carries, each line with its ending.
    headers: Vec<u8>,
    /// When each request that has had no response was queued.
    unanswered: VecDeque<Instant>,
}

pub struct Response {
    pub status: u16,
    pub time: Option<ServerTime>,
    pub body: Vec<u8>,
}

impl Http {
    pub fn new(stream: Buffered, host: &str) -> Self {
        let headers = format!("Host: {host}\r\n").into_bytes();
        Self { stream, headers, unanswered: VecDeque::new() }
    }

    /// For every later request.
    pub fn add_header(&mut self, name: &str, value: &str) {
        write_header(&mut self.headers, name, value);
    }

    /// Queues a request. It goes out, with any others, when a response is waited for.
    pub fn request(&mut self, method: &str, path: &str, content_type: &str, body: &str) {
        self.request_with(method, path, &[("Content-Type", content_type)], body.as_bytes());
    }

    /// The same, with headers for this request alone.
    pub fn request_with(&mut self, method: &str, path: &str, own: &[(&str, &str)], body: &[u8]) {
        let outgoing = &mut self.stream.outgoing;
        for part in [method, " ", path, " HTTP/1.1\r\n"] {
            outgoing.extend_from_slice(part.as_bytes());
        }
        outgoing.extend_from_slice(&self.headers);
        for (name, value) in own {
            write_header(outgoing, name, value);
        }
        write_header(outgoing, "Content-Length", &body.len().to_string());
        outgoing.extend_from_slice(b"\r\n");
        outgoing.extend_from_slice(body);
        self.unanswered.push_back(tslock_runtime::now());
    }

    /// The response to the oldest request that has had none. A failure ends the connection.
    pub fn response(&mut self) -> Result<Response, Failure> {
        if !self.stream.fill_buf()?.iter().zip(b"HTTP/").all(|(got, wanted)| got == wanted) {
            return Err(garbled());
        }
        let head = self.lines_until_a_blank_one()?;
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut parsed = httparse::Response::new(&mut headers);
        parsed.parse(&head).map_err(|_| garbled())?;
        let header = |name: &str| {
            let found = parsed.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
            found.and_then(|it| str::from_utf8(it.value).ok())
        };
        let mut body = Vec::new();
        if header("Transfer-Encoding").is_some() {
            self.read_chunks(&mut body)?;
        } else if let Some(length) = header("Content-Length") {
            self.read_more(&mut body, length.trim().parse().map_err(|_| garbled())?)?;
        } else {
            (&mut self.stream).take(LARGEST_HEAD).read_to_end(&mut body)?;
        }
        let (sent, received) = (self.unanswered.pop_front(), tslock_runtime::now());
        let date = header("Date").and_then(|it| DateTimeParser::new().parse_timestamp(it).ok());
        let time = date.zip(sent).map(|(date, sent)| ServerTime { date, sent, received });
        Ok(Response { status: parsed.code.ok_or_else(garbled)?, time, body })
    }

    fn read_chunks(&mut self, body: &mut Vec<u8>) -> Result<(), Failure> {
        loop {
            match httparse::parse_chunk_size(&self.line()?) {
                Ok(httparse::Status::Complete((_, 0))) => break,
                Ok(httparse::Status::Complete((_, size))) => self.read_more(body, size)?,
                _ => return Err(garbled()),
            }
            self.line()?;
        }
        self.lines_until_a_blank_one().map(drop)
    }

    fn read_more(&mut self, body: &mut Vec<u8>, count: u64) -> Result<(), Failure> {
        let start = body.len();
        if count > LARGEST_BODY - start as u64 {
            return Err(Failure::new("sent a response that is far too large").in_doubt());
        }
        body.resize(start + count as usize, 0);
        Ok(self.stream.read_exact(&mut body[start..])?)
    }

    fn lines_until_a_blank_one(&mut self) -> Result<Vec<u8>, Failure> {
        let mut lines = Vec::new();
        while (lines.len() as u64) < LARGEST_HEAD {
            let line = self.line()?;
            lines.extend(&line);
            if line.trim_ascii().is_empty() {
                return Ok(lines);
            }
        }
        Err(garbled())
    }

    fn line(&mut self) -> Result<Vec<u8>, Failure> {
        let mut line = Vec::new();
        match (&mut self.stream).take(LARGEST_HEAD).read_until(b'\n', &mut line)? {
            _ if line.ends_with(b"\n") => Ok(line),
            count if count as u64 == LARGEST_HEAD => Err(garbled()),
            _ => Err(Failure::dropped().in_doubt()),
        }
    }
}

/// A value can't add lines of its own.
fn write_header(head: &mut Vec<u8>, name: &str, value: &str) {
    head.extend_from_slice(name.as_bytes());
    head.extend_from_slice(b": ");
    for text in value.split(char::is_control) {
        head.extend_from_slice(text.as_bytes());
    }
    head.extend_from_slice(b"\r\n");
}

fn garbled() -> Failure {
    Failure::new("sent something that is not HTTP").in_doubt()
}
