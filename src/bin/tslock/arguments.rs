//! The command line, and its help.

use std::env;
use std::ffi::OsString;
use std::time::Duration;

use clap::{Arg, Args, Parser, Subcommand, ValueEnum, ValueHint};
use log::LevelFilter;
use tslock::binding::{self, ClientHandle};
use tslock::{Client, Options, parse_duration};

use crate::error::CommandError;
use crate::stderr::tell_event;
use crate::text::shortened;

const CRONTAB: &str = "\
Put the same crontab line on every machine, and one of them runs the job:
  0 3 * * * tslock run nightly-report --url memcached://cache:11211 --tick 1d -- /opt/report.sh";

const RUN_NOTES: &str = "\
Write a DURATION like 500ms, 30s, 5m, 1h30m or 2d.

Exit status:
  the command's own, or 128+N if signal N ended it
  0    skipped (see --skip-exit-code)
  2    bad usage
  124  the lock was lost
  125  the store failed, and the command was not run
  126  the command can't be run
  127  the command was not found";

/// Run a job on one machine at a time
#[derive(Parser)]
#[command(name = "tslock", version, after_help = CRONTAB, mut_args = let_minus_through)]
pub struct Arguments {
    #[command(subcommand)]
    pub action: Action,
    #[command(flatten)]
    pub global: GlobalFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct GlobalFlags {
    /// Where locks live, such as memcached://cache:11211 [default: $TSLOCK_URL, or a local folder]
    #[arg(long, global = true, value_hint = ValueHint::Url)]
    url: Option<String>,
    /// Keep these locks apart from other envs' in the same store [default: default]
    #[arg(long, global = true)]
    env: Option<String>,
    /// The name that others see as the holder [default: host:pid]
    #[arg(long, global = true)]
    holder: Option<String>,
    /// How long one call to the store may take [default: 2s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Tell of each step in the lock's life
    #[arg(short, long, global = true, overrides_with = "verbose")]
    verbose: bool,
    /// Show errors only
    #[arg(short, long, global = true, overrides_with = "quiet")]
    quiet: bool,
}

#[derive(Subcommand)]
pub enum Action {
    /// Run a command under a lock, or skip it if the lock is held
    #[command(after_help = format!("{RUN_NOTES}\n\n{CRONTAB}"))]
    Run(Run),
    /// Show who holds a lock
    #[command(after_help = "Exit status: 0 held, 1 free, 2 bad usage, 125 the store failed")]
    Status {
        /// The lock's name
        name: String,
        /// Answer in JSON
        #[arg(long)]
        json: bool,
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
}

#[derive(Args)]
#[command(mut_args = let_minus_through)]
pub struct Run {
    /// The lock's name
    pub name: String,
    /// End the lock after this long, even if the command is still running
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    at_most: Option<Duration>,
    /// Keep the lock for this long, even if the command ends sooner
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    at_least: Option<Duration>,
    /// Free the lock this long after a crash [default: 30s, or none with --at-most]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    lease: Option<Duration>,
    /// Keep trying for this long while the lock is held
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub wait: Option<Duration>,
    /// The longest pause between tries [default: 500ms]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    retry_interval: Option<Duration>,
    /// Run once per tick of a schedule whose shortest gap is this
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub tick: Option<Duration>,
    /// The exit status of a skip
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub skip_exit_code: u8,
    /// What happens to the command if the lock is lost
    #[arg(long, value_name = "ACTION", default_value = "terminate", ignore_case = true)]
    pub on_lost: OnLost,
    /// After a loss, the time between SIGTERM and SIGKILL
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "10s")]
    pub kill_after: Duration,
    /// The command and its arguments; no shell reads them
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OnLost {
    Terminate,
    Continue,
}

/// So that `-5s` is refused as a negative duration, and not as an unknown flag.
fn let_minus_through(argument: Arg) -> Arg {
    let is_duration = argument.get_value_names().is_some_and(|names| names == ["DURATION"]);
    argument.allow_hyphen_values(is_duration)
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

impl GlobalFlags {
    pub fn level(&self) -> LevelFilter {
        match (self.verbose, self.quiet) {
            (true, _) => LevelFilter::Info,
            (false, true) => LevelFilter::Error,
            (false, false) => LevelFilter::Warn,
        }
    }

    /// Closes the client however `work` ends, so that its last events and releases are not cut off.
    pub fn with_client<T>(
        &self,
        work: impl FnOnce(&ClientHandle) -> Result<T, CommandError>,
    ) -> Result<T, CommandError> {
        let client = self.connect()?;
        let ended = work(&client);
        binding::block_on(client.close(std::time::Duration::ZERO));
        ended
    }

    fn connect(&self) -> Result<ClientHandle, CommandError> {
        let mut builder = Client::builder();
        if let Some(url) = &self.url {
            builder = builder.url(url);
        }
        if let Some(env) = &self.env {
            builder = builder.env(env);
        }
        if let Some(holder) = &self.holder {
            builder = builder.holder(holder);
        }
        if let Some(timeout) = self.timeout {
            builder = builder.timeout(timeout);
        }
        if self.verbose {
            builder = builder.on_event(tell_event);
        }
        let client = binding::connect(builder).map_err(|error| self.blame_flag(error.into()))?;
        log::info!(target: "tslock", "env {} on {}", client.env(), client.servers().join(", "));
        Ok(client)
    }

    /// The core's message starts with the setting's name, whether it came from a flag or the URL.
    fn blame_flag(&self, error: CommandError) -> CommandError {
        let given = [
            ("env ", self.env.is_some()),
            ("holder ", self.holder.is_some()),
            ("timeout ", self.timeout.is_some()),
        ];
        error.reword(|message| {
            let is_flag = given.iter().any(|&(name, given)| given && message.starts_with(name));
            if is_flag { format!("--{message}") } else { message }
        })
    }
}

impl Run {
    pub fn options(&self) -> Result<Options, CommandError> {
        type Setter = fn(Options, Duration) -> Options;
        let table: [(&str, &str, Option<Duration>, Setter); 6] = [
            ("--at-most", "lock_at_most_for", self.at_most, Options::lock_at_most_for),
            ("--at-least", "lock_at_least_for", self.at_least, Options::lock_at_least_for),
            ("--lease", "lease", self.lease, Options::lease),
            ("--wait", "wait", self.wait, Options::wait),
            ("--retry-interval", "retry_interval", self.retry_interval, Options::retry_interval),
            ("--tick", "tick", self.tick, Options::tick),
        ];
        let mut options = Options::new();
        for (_, _, value, set) in table {
            options = value.into_iter().fold(options, set);
        }
        let respell =
            |message| table.iter().fold(message, |text: String, row| text.replace(row.1, row.0));
        binding::check_options(&options)
            .map_err(|error| CommandError::from(error).reword(respell))?;
        Ok(options)
    }
}
