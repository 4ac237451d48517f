//! What the stores that share a connection among requests must do about one large value.

use futures_lite::future::block_on;
use futures_util::future::join_all;
use tslock::{Client, Options};

/// The store has a value too large to be a lock under the name `large`.
pub fn only_its_own_name_fails(client: &Client) {
    let client = client.to_async();
    let lock_and_unlock = async |number: u32| {
        let name = if number.is_multiple_of(4) { "large".into() } else { format!("job-{number}") };
        match client.acquire(&name, &Options::new()).await {
            Ok(lock) => assert!(name != "large" && lock.unlock().await.unwrap()),
            Err(error) => {
                assert!(name == "large" && error.message().contains("too large"), "{error}")
            }
        }
    };
    block_on(join_all((0..400).map(lock_and_unlock)));
}
