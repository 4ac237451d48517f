//! Couchbase's Python SDK, as a client that shares no code with ours.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;

pub struct PythonSdk(Child, BufReader<ChildStdout>);

impl PythonSdk {
    pub fn connect(url: &str) -> Self {
        let usual = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../venv");
        let venv = std::env::var_os("VENV").map_or(usual, Into::into);
        let mut child = Command::new("env") // Under Wine, that is the way to Linux's programs.
            .arg(format!("{}/bin/python", venv.display()))
            .args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/couchbase/sdk.py"), url])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    /// Calls a method of `Documents` in `sdk.py`.
    pub fn call(&mut self, call: Value) -> Value {
        writeln!(self.0.stdin.as_ref().unwrap(), "{call}").unwrap();
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        serde_json::from_str(&line)
            .expect("the Python SDK failed, as it says above; if it is missing: make venv")
    }
}

impl Drop for PythonSdk {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
