//! The flags of `run` and `catch-up` that come from the core's table of options.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use tslock::Options;
use tslock::binding::{OPTIONS, OptionKind, OptionSpec, OptionValue};

use crate::spelling::{flag_name, with_flags};

/// The options that were given.
pub struct LockFlags(Vec<(&'static OptionSpec, OptionValue)>);

impl LockFlags {
    pub fn options(&self) -> tslock::Result<Options> {
        let mut options = Options::new();
        for (spec, value) in &self.0 {
            spec.set(&mut options, value.clone())?;
        }
        Ok(options)
    }
}

fn flag(spec: &'static OptionSpec) -> Arg {
    // clap keeps names for the life of the program.
    let long: &str = flag_name(spec.name).leak();
    let unabridged: &str = spec.name.replace('_', "-").leak();
    let flag = Arg::new(spec.name)
        .long(long)
        .aliases((unabridged != long).then_some(unabridged))
        .help(match spec.default {
            "none" | "false" => spec.summary.to_owned(),
            default => format!("{} [default: {default}]", spec.summary),
        })
        .help_heading("Lock options")
        .value_parser(|text: &str| spec.parse(text).map_err(|error| with_flags(&error)));
    match spec.kind {
        OptionKind::Duration => flag.value_name("DURATION"),
        OptionKind::Count => flag.value_name("N"),
        OptionKind::Time => flag.value_name("TIME"),
        OptionKind::Text => flag.value_name(match spec.name {
            "schedule" => "CRON",
            "timezone" => "ZONE",
            "once" => "KEY",
            "on_lost" => "ACTION",
            _ => "TEXT",
        }),
        // Only after `=`, or the flag would take the lock's name for its value.
        OptionKind::Flag => flag
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
    }
}

impl Args for LockFlags {
    fn augment_args(command: Command) -> Command {
        command.args(OPTIONS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for LockFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |spec: &'static OptionSpec| Some((spec, matches.get_one(spec.name).cloned()?));
        Ok(Self(OPTIONS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
