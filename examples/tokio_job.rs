//! A scheduler on tokio whose job runs once for each firing, however many copies of it are running.
//!
//! ```sh
//! TSLOCK_URL=postgres://app@db/shop cargo run --features postgres --example tokio_job
//! ```

use std::time::{Duration, SystemTime};

use tslock::{AsyncClient, Options, Outcome};

const PERIOD: Duration = Duration::from_secs(5);

#[tokio::main]
async fn main() -> tslock::Result<()> {
    let locks = AsyncClient::builder().connect_async()?;
    loop {
        let due = next_firing();
        tokio::time::sleep(due.duration_since(SystemTime::now()).unwrap_or_default()).await;
        // Any scheduler that knows these two times can pass them, whatever its own syntax is.
        let firing = Options::new().due(due).next_due(due + PERIOD);
        match locks.execute_with_lock("report", &firing, |_lock| build_report()).await {
            Ok(Outcome { reason: Some(reason), .. }) => say(&format!("skipped: {reason}")),
            Ok(_) => {}
            // The store may be back for the next firing.
            Err(error) => say(&format!("failed: {error}")),
        }
    }
}

/// By the wall clock. `tokio::time::interval` would count from each replica's own start.
fn next_firing() -> SystemTime {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    SystemTime::UNIX_EPOCH + Duration::from_secs(now - now % PERIOD.as_secs()) + PERIOD
}

async fn build_report() {
    say("ran the report");
}

fn say(text: &str) {
    println!("{} {text}", jiff::Timestamp::now().strftime("%T"));
}
