//! The `tslock` command.

mod arguments;
mod catch_up;
mod cleanup;
mod control;
mod doctor;
mod error;
mod generate;
mod hold;
mod init;
mod metrics;
mod process;
mod progress;
mod run;
mod spelling;
mod stderr;
mod stdout;
mod text;
mod views;

use arguments::{Action, Arguments};
use error::CommandError;
use views::{check, describe, history, list, status};

fn main() {
    let Arguments { global, action } = Arguments::read();
    stderr::start_logging(global.level());
    let ended = match action {
        Action::Run(arguments) => exit(run::run(&global, &arguments)),
        Action::CatchUp(arguments) => exit(catch_up::catch_up(&global, &arguments)),
        Action::Describe { name, once, json } => {
            global.with_client(|it| describe::show(it, &name, once.as_deref(), json))
        }
        Action::Status { name, json } => global.with_client(|it| status::show(it, &name, json)),
        Action::History { name, json } => global.with_client(|it| history::show(it, &name, json)),
        Action::List { prefix, json } => {
            global.with_client(|it| list::show(it, &prefix.unwrap_or_default(), json))
        }
        Action::Check(arguments) => global.with_client(|it| check::show(it, &arguments)),
        Action::Metrics(arguments) => global.with_client(|it| metrics::serve(it, &arguments)),
        Action::Pause { name, length, reason } => {
            global.with_client(|it| control::pause(it, &name, length, reason.as_deref()))
        }
        Action::Resume { name } => global.with_client(|it| control::resume(it, &name)),
        Action::Stop { name } => global.with_client(|it| control::stop(it, &name)),
        Action::Unlock { name, .. } => global.with_client(|it| cleanup::unlock(it, &name)),
        Action::Forget { name, once } => {
            global.with_client(|it| cleanup::forget(it, &name, once.as_deref()))
        }
        Action::Prune => global.with_client(cleanup::prune),
        Action::Init { print: false } => global.with_client(init::create),
        Action::Init { print: true } => global.with_client(init::print),
        Action::Doctor { json } => global.with_client(|it| doctor::examine(it, json)),
        Action::Completions { shell } => generate::completions(shell),
        Action::Man { folder } => generate::man_pages(&folder),
    };
    exit(ended.map(i32::from))
}

/// On Windows, a command's own status has 32 bits.
fn exit(ended: Result<i32, CommandError>) -> ! {
    std::process::exit(ended.unwrap_or_else(|error| error.report().into()))
}
