//! A job on tokio that runs once per tick, however many copies of this program are running.
//!
//! ```sh
//! TSLOCK_URL=memcached://localhost:11211 cargo run --example tokio_job
//! ```

use std::time::{Duration, SystemTime};

use tslock::{AsyncClient, AsyncLock, Options, Outcome};

const PERIOD: Duration = Duration::from_secs(5);

#[tokio::main]
async fn main() -> tslock::Result<()> {
    let locks = AsyncClient::builder().connect_async()?;
    let options = Options::new().tick(PERIOD);
    loop {
        tokio::time::sleep(until_next_tick()).await;
        match locks.execute_with_lock("report", &options, while_held).await {
            Ok(Outcome { holder: Some(other), .. }) => {
                say(&format!("skipped: {other} has this tick"))
            }
            Ok(Outcome { lock_lost: true, .. }) => say("lost the lock"),
            Ok(_) => {}
            // The store may be back for the next tick.
            Err(error) => say(&format!("failed: {error}")),
        }
    }
}

/// By the wall clock. `tokio::time::interval` would count from each replica's own start.
fn until_next_tick() -> Duration {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    PERIOD - Duration::from_nanos_u128(now.as_nanos() % PERIOD.as_nanos())
}

/// Abandons the report if the lock is lost, since another replica may then start its own.
async fn while_held(lock: AsyncLock) {
    tokio::select! {
        () = build_report() => {}
        () = lock.lost() => {}
    }
}

async fn build_report() {
    say("ran the report");
}

fn say(text: &str) {
    println!("{} {text}", jiff::Timestamp::now().strftime("%T"));
}
