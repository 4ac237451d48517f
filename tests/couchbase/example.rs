use std::time::Duration;

use tslock::{Client, ErrorKind, Options};

pub fn bill(client: &Client, run: impl FnOnce()) -> tslock::Result<()> {
    let options = Options::new()
        .lock_at_most_for(Duration::from_secs(15))
        .wait(Duration::from_secs(10))
        .retry_interval(Duration::from_secs(1));
    match client.acquire("billing", &options) {
        Ok(lock) => {
            lock.auto_renew(Duration::from_secs(5), Duration::from_secs(600))?;
            run(); // The lock is released at the end of this block.
        }
        Err(error) if error.kind() == ErrorKind::Unavailable => println!("skipped: {error}"),
        Err(error) => return Err(error),
    }
    Ok(())
}
