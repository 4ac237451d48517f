//! The command, for settings that only another process can be given safely.

#![cfg(feature = "cli")]

use std::path::Path;

use crate::support::at_home;

/// What `tslock run` says, which is nothing if it ran.
pub fn complaint(home: impl AsRef<Path>, url: &str, variables: &[(&str, &str)]) -> String {
    let mut command = at_home(home, "tslock");
    command.args(["run", "job", "--url", url, "--timeout", "10s", "--", "true"]);
    command.envs(variables.iter().copied());
    let output = command.output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() == said.is_empty() && !said.contains("s3cr"), "{said}");
    said
}
