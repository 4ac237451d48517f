//! The superuser's own session.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::support::Server;

pub fn folder(server: &Server) -> PathBuf {
    server.folder.clone().into()
}

/// Runs `script` in a session of its own.
#[track_caller]
pub fn sql(server: &Server, script: &str) -> String {
    Psql::open(server).run(script)
}

pub struct Psql(Child, BufReader<ChildStdout>);

impl Psql {
    pub fn open(server: &Server) -> Self {
        let mut psql = Command::new("psql");
        psql.args(["-XqAt", "-v", "ON_ERROR_STOP=1", "-U", "postgres", "-d", "postgres"]);
        psql.arg("-h").arg(folder(server)).arg("-p").arg(server.tell("primary_port").to_string());
        psql.env("PGOPTIONS", "-c search_path=public,tslock");
        psql.env("PGCLIENTENCODING", "UTF8").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = psql.spawn().expect("psql is missing: apt-get install postgresql");
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    /// Gives a line for each row, with `|` between columns.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> String {
        writeln!(self.0.stdin.as_ref().unwrap(), "{script};\n\\echo END").unwrap();
        let mut rows = Vec::new();
        loop {
            match (&mut self.1).lines().next().expect("psql failed, and says why above").unwrap() {
                line if line == "END" => return rows.join("\n"),
                line => rows.push(line),
            }
        }
    }
}

impl Drop for Psql {
    fn drop(&mut self) {
        // A test's forked child may hold its input open, so it is told to leave.
        let _ = writeln!(self.0.stdin.as_ref().unwrap(), "\\q");
        let _ = self.0.wait();
    }
}

/// The URL of the user `app`, with these parameters and no others.
pub fn url(server: &Server, parameters: &str) -> String {
    format!("postgres://app:s3cr%40t%2Fpass@127.0.0.1:{}/postgres?{parameters}", server.ports[0])
}
