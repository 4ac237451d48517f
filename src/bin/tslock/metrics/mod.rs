//! `tslock metrics`: serves what `check` finds to Prometheus.

mod server;

use std::net::TcpListener;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use tslock::binding::ClientHandle;
use tslock::{ErrorKind, Health};

use crate::arguments::{CheckedJobs, MetricsArguments};
use crate::error::{CommandError, FAILED, USAGE};
use crate::process::exit_when_asked;
use crate::stderr::notice;
use crate::views::{check, prometheus};

/// However many scrape, the store is read no more often than this.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// It returns only if it can't start.
pub fn serve(client: &ClientHandle, arguments: &MetricsArguments) -> Result<u8, CommandError> {
    let MetricsArguments { listen, jobs } = arguments;
    let listener = TcpListener::bind(listen)
        .and_then(|listener| Ok((listener.local_addr()?, listener)))
        .map_err(|error| CommandError::new(USAGE, format!("can't listen on {listen}: {error}")));
    let (address, listener) = listener?;
    exit_when_asked()
        .map_err(|error| CommandError::new(FAILED, format!("can't catch signals: {error}")))?;
    let latest = match check::read(client, jobs) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => return Err(error.into()),
        first => Mutex::new(Reading::new(client, first, true)),
    };
    notice(format_args!("serving http://{address}/metrics"));
    server::serve(&listener, || page(client, jobs, &latest))
}

/// Scrapes that come during a read wait for it, and share it.
fn page(client: &ClientHandle, jobs: &CheckedJobs, latest: &Mutex<Reading>) -> Arc<str> {
    let mut latest = latest.lock().unwrap_or_else(PoisonError::into_inner);
    if latest.ended.elapsed() >= FRESH_FOR {
        *latest = Reading::new(client, check::read(client, jobs), latest.is_up);
    }
    latest.page.clone()
}

/// What one read of the store gave.
struct Reading {
    page: Arc<str>,
    is_up: bool,
    ended: Instant,
}

impl Reading {
    /// It warns once for each outage.
    fn new(client: &ClientHandle, jobs: tslock::Result<Vec<Health>>, was_up: bool) -> Self {
        let page = match &jobs {
            Ok(jobs) => prometheus::metrics(client.env(), jobs, SystemTime::now()),
            Err(error) => {
                if was_up {
                    log::warn!(target: "tslock", "{error}");
                }
                prometheus::up(client.env(), false)
            }
        };
        Self { page: (page + "\n").into(), is_up: jobs.is_ok(), ended: Instant::now() }
    }
}
