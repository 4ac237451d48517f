//! The `tslock` command.

mod arguments;
mod doctor;
mod error;
mod process;
mod progress;
mod run;
mod status;
mod stderr;
mod stdout;
mod text;

use std::process::ExitCode;

use clap::CommandFactory;

use arguments::{Action, Arguments};
use error::CommandError;

fn main() -> ExitCode {
    let Arguments { global, action } = Arguments::read();
    stderr::start_logging(global.level());
    let ended = match action {
        Action::Run(job) => run::run(&global, &job),
        Action::Status { name, json } => global.with_client(|it| status::show(it, &name, json)),
        Action::Unlock { name, .. } => global.with_client(|it| status::clear(it, &name)),
        Action::Doctor { json } => global.with_client(|it| doctor::examine(it, json)),
        Action::Completions { shell } => completions(shell),
    };
    ExitCode::from(ended.unwrap_or_else(CommandError::report))
}

fn completions(shell: clap_complete::Shell) -> Result<u8, CommandError> {
    // The generator panics on a failed write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "tslock", &mut script);
    stdout::answer(String::from_utf8_lossy(&script).trim_end())?;
    Ok(0)
}
