//! The arguments of `check` and `metrics`.

use std::net::SocketAddr;
use std::time::Duration;

use clap::Args;
use tslock::parse_duration;

#[derive(Args)]
pub struct CheckArguments {
    #[command(flatten)]
    pub jobs: CheckedJobs,
    /// Answer in JSON
    #[arg(long)]
    pub json: bool,
    /// Answer in Prometheus's text format
    #[arg(long, conflicts_with = "json")]
    pub prometheus: bool,
}

#[derive(Args)]
pub struct MetricsArguments {
    /// Where to listen: 127.0.0.1:9464 for this machine alone, or 0.0.0.0:9464 for any
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub jobs: CheckedJobs,
}

#[derive(Args)]
pub struct CheckedJobs {
    /// The jobs [default: every job with a history]
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    /// A job is overdue this long after a due time with no run [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub late_after: Option<Duration>,
    /// A job is also overdue if its last success is older than this
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub max_age: Option<Duration>,
}

/// A bare port or a host's name would leave it to a guess who can reach the server.
fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim().to_ascii_lowercase().replacen("localhost:", "127.0.0.1:", 1);
    text.parse()
        .map_err(|_| "give an IP address and a port, such as 127.0.0.1:9464 or 0.0.0.0:9464")
}
