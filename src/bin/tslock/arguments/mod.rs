//! The command line, and its help.

mod check;
mod global;
mod job;
mod lock;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

pub use check::{CheckArguments, CheckedJobs, MetricsArguments};
use clap::{Arg, Parser, Subcommand};
pub use global::GlobalFlags;
pub use job::{CatchUpArguments, RunArguments, is_inside};
use tslock::parse_duration;

use crate::text::shortened;

const CRONTAB: &str = "\
Put the same crontab lines on every machine, and one of them runs the job:
  TSLOCK_URL=memcached://cache:11211
  0 3 * * * tslock run report --schedule '0 3 * * *' -- /opt/report.sh";

const RUN_NOTES: &str = "\
Write a DURATION like 500ms, 30s, 5m, 1h30m or 2d.

The command gets TSLOCK_NAME and TSLOCK_SLOT, and where they apply TSLOCK_OCCURRENCE,
TSLOCK_DUE, TSLOCK_DATE, TSLOCK_ATTEMPT and TSLOCK_FENCE.

Exit status:
  the command's own, or 128+N if signal N ended it
  0    there was nothing to do here
  2    bad usage
  75   the job is not done: its attempts are used up, it is paused, or --wait ran out
  124  the lock was lost, or an operator stopped the run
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
    /// Run a command under a lock, once for each due time or key
    #[command(after_help = format!("{RUN_NOTES}\n\n{CRONTAB}"))]
    Run(RunArguments),
    /// Run a scheduled job for the due times that it missed
    #[command(after_help = RUN_NOTES, mut_args = hide_if_only_for_run)]
    CatchUp(CatchUpArguments),
    /// Tell why a job did or didn't run
    #[command(after_help = "\
Exit status: 0 the job has a history, or with --once the key is done; 1 not so; 2 bad usage;
125 the store failed")]
    Describe {
        /// The job's name
        name: String,
        /// Also tell what became of this key
        #[arg(long, value_name = "KEY")]
        once: Option<String>,
        /// Answer in JSON
        #[arg(long)]
        json: bool,
    },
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
    #[command(after_help = "\
RECENT reads from old to new:
  ✓ succeeded, ✗ failed, ! crashed, ? lost, ● running, ○ missed, ‖ paused")]
    List {
        /// Show only the names that start with this
        prefix: Option<String>,
        /// Answer in JSON
        #[arg(long)]
        json: bool,
    },
    /// Tell whether jobs have failed or are overdue
    #[command(after_help = "\
Exit status: 0 all are ok, running or paused; 1 one is not, or there are no jobs; 2 bad usage;
125 the store failed")]
    Check(CheckArguments),
    /// Serve what `check` finds to Prometheus, at /metrics
    Metrics(MetricsArguments),
    /// Let no run of a job start, on any machine, for a time
    Pause {
        /// The job's name
        name: String,
        /// How long the pause lasts [default: 1d]
        #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
        length: Option<Duration>,
        /// Why, for those who find the job paused
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// End a job's pause
    Resume {
        /// The job's name
        name: String,
    },
    /// Stop a job's current run, wherever it is, and let nobody take it over
    Stop {
        /// The job's name
        name: String,
    },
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

fn hide_if_only_for_run(argument: Arg) -> Arg {
    let only_for_run = ["once", "tick", "slots", "again", "due", "next_due"];
    let is_hidden = only_for_run.contains(&argument.get_id().as_str());
    argument.hide(is_hidden)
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
        let mut words: Vec<_> = env::args_os().collect();
        words.iter_mut().take_while(|word| *word != "--").for_each(shorten_unknown_flag);
        Self::try_parse_from(words).unwrap_or_else(|mistake| {
            // clap quotes a misplaced argument, which may be huge or hold a password. So the message
            // comes from making the same mistake with one that is fit to show.
            let masked =
                env::args_os().map(|word| shortened(&mask_password(&word.to_string_lossy())));
            Self::try_parse_from(masked).err().unwrap_or(mistake).exit()
        })
    }
}

/// clap would take seconds to search for a flag that is spelt like a huge one.
fn shorten_unknown_flag(word: &mut OsString) {
    let text = word.to_string_lossy();
    let flag = text.split('=').next().unwrap_or_default();
    if flag.starts_with("--") && shortened(flag) != flag {
        *word = shortened(flag).into();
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
