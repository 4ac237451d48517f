//! The `tslock` command.

mod arguments;
mod doctor;
mod failure;
mod family;
mod job;
mod output;
mod run;
mod signals;
mod status;
mod waiting;

use std::process::ExitCode;

use clap::CommandFactory;
use tslock::binding::{self, Core};

use arguments::{Action, Arguments, Common};
use failure::Failure;

fn main() -> ExitCode {
    let Arguments { common, action } = Arguments::read();
    output::start_logging(common.level());
    let ended = match action {
        Action::Run(job) => run::run(&common, &job),
        Action::Status { name, json } => with_client(&common, |it| status::show(it, &name, json)),
        Action::Unlock { name, .. } => with_client(&common, |it| status::clear(it, &name)),
        Action::Doctor { json } => with_client(&common, |it| doctor::examine(it, json)),
        Action::Completions { shell } => completions(shell),
    };
    ExitCode::from(ended.unwrap_or_else(Failure::report))
}

/// Closes the client however `work` ends, so that its last events and releases are not cut off.
fn with_client<T>(
    common: &Common,
    work: impl FnOnce(&Core) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let client = common.connect()?;
    let ended = work(&client);
    binding::block_on(client.close());
    ended
}

fn completions(shell: clap_complete::Shell) -> Result<u8, Failure> {
    // The generator panics on a failed write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "tslock", &mut script);
    output::answer(String::from_utf8_lossy(&script).trim_end())?;
    Ok(0)
}
