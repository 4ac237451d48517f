//! `root`, through the server's own client, which shares no code with tslock.

use std::io::{BufRead, BufReader, Seek, Write};
use std::process::{Child, Command, Stdio};

use crate::support::Server;

pub const USER: &str = "app@'127.0.0.1'";

pub fn is_oracles() -> bool {
    std::env::var_os("TSLOCK_TEST_MYSQL").is_some_and(|path| !path.is_empty())
}

pub fn socket(server: &Server) -> String {
    server.tell("socket").as_str().unwrap().to_owned()
}

fn client(server: &Server) -> Command {
    let mut command = Command::new("mariadb");
    command.args(["--no-defaults", "--default-character-set=utf8mb4", "-NBn", "-uroot", "app"]);
    command.arg(format!("--socket={}", socket(server)));
    command
}

/// Gives a line for each row, with tabs between its columns.
#[track_caller]
pub fn sql(server: &Server, statements: &str) -> String {
    try_sql(server, statements).unwrap()
}

pub fn try_sql(server: &Server, statements: &str) -> Result<String, String> {
    let mut script = tempfile::tempfile().unwrap();
    script.write_all(statements.as_bytes()).and(script.rewind()).unwrap();
    let output = client(server).stdin(script).output();
    let output = output.expect("mariadb is missing: apt-get install mariadb-server");
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    Ok(String::from_utf8(output.stdout).unwrap().trim_end_matches('\n').to_owned())
}

/// What `mysqldump` gives with its stock options.
pub fn dump(server: &Server) -> String {
    let mut command = Command::new("mariadb-dump");
    command.args(["--no-defaults", "-uroot", "app"]).arg(format!("--socket={}", socket(server)));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A transaction that stays open until this is dropped.
pub struct Transaction(Child);

impl Transaction {
    pub fn begin(server: &Server, write: &str) -> Self {
        let child = client(server).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.unwrap();
        writeln!(child.stdin.as_ref().unwrap(), "BEGIN; {write}; SELECT 'ready';").unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        Self(child)
    }

    pub fn commit_after(self, write: &str) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{write}; COMMIT;").unwrap();
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}
