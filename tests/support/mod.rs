//! What the Rust tests and benchmarks share. The servers themselves come from `tests/harness`.

#![allow(dead_code, reason = "each test program uses its own part")]

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tslock::{Builder, Event, EventKind, Options};

/// Far longer than anything should take, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(20);

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn at_most(limit: Duration) -> Options {
    Options::new().lock_at_most_for(limit)
}

pub fn leased(lease: Duration) -> Options {
    Options::new().lease(lease)
}

#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(ms(20));
    }
}

pub fn harness() -> Command {
    let mut command = Command::new("python3");
    command
        .args(["-B", "-S", "-m", "harness"])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests"));
    command
}

/// A program in an environment as bare as cron's: this home folder, and a PATH that has tslock.
#[cfg(feature = "cli")]
pub fn at_home(home: impl AsRef<std::path::Path>, program: &str) -> Command {
    use std::env::{join_paths, split_paths, var_os};

    let ours = std::path::Path::new(env!("CARGO_BIN_EXE_tslock")).parent().unwrap().to_owned();
    let path = join_paths([ours].into_iter().chain(split_paths(&var_os("PATH").unwrap()))).unwrap();
    let (home, mut command) = (home.as_ref(), Command::new(program));
    command.current_dir(home).env_clear().env("PATH", path).env("HOME", home);
    if cfg!(windows) {
        command.env("USERPROFILE", home).env("APPDATA", home).env("LOCALAPPDATA", home);
    }
    command
}

/// A real server, which stops when this is dropped.
pub struct Server {
    pub url: String,
    /// Empty for a unix socket.
    pub ports: Vec<u16>,
    /// Where the server keeps its files.
    pub folder: String,
    harness: Mutex<(Child, BufReader<ChildStdout>)>,
}

impl Server {
    pub fn start(kind: &str) -> Self {
        Self::start_with(kind, &[])
    }

    /// The arguments go to the server's own program.
    pub fn start_with(kind: &str, arguments: &[&str]) -> Self {
        let mut command = harness();
        command.arg(kind).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().expect("python3 is missing: apt-get install python3");
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let hello = read_answer(&mut output);
        let addresses = hello["addresses"].as_array().unwrap().iter();
        Self {
            url: hello["url"].as_str().unwrap().to_owned(),
            ports: addresses.filter_map(|port| Some(port.as_u64()? as u16)).collect(),
            folder: hello["folder"].as_str().unwrap().to_owned(),
            harness: Mutex::new((child, output)),
        }
    }

    /// Calls a method of the harness's `Server`, such as `freeze`, or of its relay, such as
    /// `relay.mute`.
    pub fn tell(&self, method: &str) -> Value {
        self.send(json!([method]))
    }

    /// The same, with arguments: `json!(["relay.delay_replies", 0.5])`.
    pub fn send(&self, call: Value) -> Value {
        let (child, output) = &mut *self.harness.lock().unwrap();
        writeln!(child.stdin.as_ref().unwrap(), "{call}").unwrap();
        read_answer(output)
    }

    /// The URL that leads through the relay.
    pub fn relay_url(&self) -> String {
        self.tell("relay.url").as_str().unwrap().to_owned()
    }
}

fn read_answer(output: &mut impl BufRead) -> Value {
    let mut line = String::new();
    output.read_line(&mut line).unwrap();
    serde_json::from_str(&line).expect("the harness failed, and says why above")
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input, which is its cue to stop.
        let _ = self.harness.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner()).0.wait();
    }
}

/// Collects a client's events.
#[derive(Clone, Default)]
pub struct Events(Arc<Mutex<Vec<Event>>>);

impl Events {
    pub fn from(&self, builder: Builder) -> Builder {
        let events = self.clone();
        builder.on_event(move |event| events.0.lock().unwrap().push(event.clone()))
    }

    pub fn all(&self) -> Vec<Event> {
        self.0.lock().unwrap().clone()
    }

    pub fn count(&self, kind: EventKind) -> usize {
        self.all().iter().filter(|event| event.kind == kind).count()
    }
}
