//! The command line, and its help.

mod global;
mod lock;
mod run;

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, Args, Parser, Subcommand};
pub use global::GlobalFlags;
pub use run::RunArguments;
use tslock::parse_duration;

use crate::text::shortened;

const CRONTAB: &str = "\
Put the same crontab lines on every machine, and one of them runs the job:
  TSLOCK_URL=memcached://cache:11211
  0 3 * * * tslock run report --require-url --schedule '0 3 * * *' -- /opt/report.sh";

const RUN_NOTES: &str = "\
Write a DURATION like 500ms, 30s, 5m, 1h30m or 2d.

The command gets TSLOCK_NAME and TSLOCK_SLOT, and where they apply TSLOCK_OCCURRENCE,
TSLOCK_ATTEMPT and TSLOCK_FENCE.

Exit status:
  the command's own, or 128+N if signal N ended it
  0    skipped (see --skip-exit-code)
  2    bad usage
  75   the job is not done: its attempts are used up, or --wait ran out
  124  the lock was lost
  125  the store failed, and the command was not run
  126  the command can't be run
  127  the command was not found";

/// Run a job on one machine at a time
#[derive(Parser)]
#[command(name = "tslock", version, after_help = CRONTAB, mut_args = let_minus_through)]
#[command(mut_subcommands = |it| it.mut_args(let_minus_through))]
pub struct Arguments {
    #[command(subcommand)]
    pub action: Action,
    #[command(flatten)]
    pub global: GlobalFlags,
}

#[derive(Subcommand)]
pub enum Action {
    /// Run a command under a lock, or skip it if the lock is held
    #[command(after_help = format!("{RUN_NOTES}\n\n{CRONTAB}"))]
    Run(RunArguments),
    /// Show who holds a lock
    #[command(after_help = "Exit status: 0 held, 1 free, 2 bad usage, 125 the store failed")]
    Status {
        /// The lock's name
        name: String,
        /// Answer in JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a job's recent runs, newest first
    History {
        /// The job's name
        name: String,
        /// Answer in JSON
        #[arg(long)]
        json: bool,
    },
    /// Show the locks that are held and the jobs that have a history
    #[command(
        after_help = "RECENT reads from old to new: ✓ succeeded, ✗ failed, ! crashed, ? lost, ● running"
    )]
    List {
        /// Show only the names that start with this
        prefix: Option<String>,
        /// Answer in JSON
        #[arg(long)]
        json: bool,
    },
    /// Tell whether jobs have failed or are overdue
    #[command(
        after_help = "Exit status: 0 all are ok or running, 1 one is not, 2 bad usage, 125 the store failed"
    )]
    Check(CheckArguments),
    /// Free a lock whoever holds it, and forget its last tick
    #[command(after_help = "Exit status: 0 the lock is free, 2 bad usage, 125 the store failed")]
    Unlock {
        /// The lock's name
        name: String,
        /// Accept that a holder which is still running may overlap with the next
        #[arg(long, required = true)]
        force: bool,
    },
    /// Erase a job's history and what it has done, so that it could run again
    Forget {
        /// The job's name
        name: String,
        /// Erase only this key
        #[arg(long, value_name = "KEY")]
        once: Option<String>,
    },
    /// Delete tslock's expired records, where the store doesn't
    Prune,
    /// Create what the store needs, such as its tables
    #[command(after_help = "Exit status: 0 the store is ready, 2 bad usage, 125 the store failed")]
    Init {
        /// Only print the statements and grants, for an administrator
        #[arg(long)]
        print: bool,
    },
    /// Try a real lock on each server, and explain what could cost a lock
    #[command(after_help = "Exit status: 0 every server holds locks, 2 bad usage, 125 one fails")]
    Doctor {
        /// Answer in JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    Man {
        /// The folder, which is made if it is missing
        folder: PathBuf,
    },
}

#[derive(Args)]
pub struct CheckArguments {
    /// The jobs [default: every job with a history]
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    /// A job is overdue this long after a due time with no run [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub late_after: Option<Duration>,
    /// A job is also overdue if its last success is older than this
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub max_age: Option<Duration>,
    /// Answer in JSON
    #[arg(long)]
    pub json: bool,
    /// Answer in Prometheus's text format
    #[arg(long, conflicts_with = "json")]
    pub prometheus: bool,
}

/// So that `-5s` or `-1` is refused as negative, and not as an unknown flag.
fn let_minus_through(argument: Arg) -> Arg {
    let is_duration = argument.get_value_names().is_some_and(|names| names == ["DURATION"]);
    let is_count = argument.get_value_names().is_some_and(|names| names == ["N"]);
    argument.allow_hyphen_values(is_duration || is_count)
}

impl Arguments {
    /// Exits after help or a mistake.
    pub fn read() -> Self {
        Self::try_parse().unwrap_or_else(|mistake| {
            // clap quotes a misplaced argument, which may be huge or hold a password. So the message
            // comes from making the same mistake with one that is fit to show.
            let masked =
                env::args_os().map(|word| shortened(&mask_password(&word.to_string_lossy())));
            Self::try_parse_from(masked).err().unwrap_or(mistake).exit()
        })
    }
}

/// The word may be a mistyped URL, so this can't rely on parsing it.
fn mask_password(word: &str) -> String {
    let word = match word.to_ascii_lowercase().find("password=") {
        Some(start) => format!("{}password=***", &word[..start]),
        None => word.to_owned(),
    };
    let Some((login, server)) = word.rsplit_once('@') else { return word };
    let is_before_password = |at: &usize| !login[*at..].starts_with("://");
    match login.match_indices(':').map(|(at, _)| at).find(is_before_password) {
        Some(colon) => format!("{}:***@{server}", &login[..colon]),
        None => word,
    }
}
