//! The flags that every subcommand takes, and the client that they describe.

use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, ValueHint};
use log::LevelFilter;
use tslock::binding::{self, ClientHandle};
use tslock::{Client, parse_duration};

use crate::error::CommandError;
use crate::stderr::tell_event;

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct GlobalFlags {
    /// Where locks live, such as memcached://cache:11211, or file: for one machine [default: $TSLOCK_URL]
    #[arg(long, global = true, value_hint = ValueHint::Url)]
    url: Option<String>,
    /// With =false, a missing URL means a local folder, and is no error
    #[arg(long, global = true, value_name = "BOOL", action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(default_value_t = true, value_parser = BoolishValueParser::new())]
    require_url: bool,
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
        binding::block_on(client.close(Duration::ZERO));
        ended
    }

    fn connect(&self) -> Result<ClientHandle, CommandError> {
        let mut builder = Client::builder().require_url(self.require_url);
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
        let client = binding::connect(builder)?;
        log::info!(target: "tslock", "env {} on {}", client.env(), client.servers().join(", "));
        Ok(client)
    }
}
