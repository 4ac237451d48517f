//! `AsyncClient` on a real executor.

use tokio::time::timeout;
use tslock::{AsyncClient, Options};

use crate::support::{PATIENCE, at_most, eventually, leased, ms, secs};

fn client() -> AsyncClient {
    AsyncClient::connect("memory:").unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn nested_tasks_share_the_lock_and_spawned_ones_do_not() {
    async fn runs(client: AsyncClient) -> bool {
        client.execute_with_lock("job", &Options::new(), async |_| ()).await.unwrap().executed
    }
    let outer = tokio::spawn(async {
        let client = client();
        let task = async |_| {
            tokio::task::yield_now().await;
            (runs(client.clone()).await, tokio::spawn(runs(client.clone())).await.unwrap())
        };
        client.execute_with_lock("job", &Options::new(), task).await.unwrap().value
    });
    assert_eq!(outer.await.unwrap(), Some((true, false)));
}

#[tokio::test]
async fn a_cancelled_task_and_a_dropped_guard_release_their_locks() {
    let (client, options) = (client(), at_most(secs(3600)));
    let endless = client.execute_with_lock("job", &options, |_| std::future::pending::<()>());
    assert!(timeout(ms(100), endless).await.is_err());
    drop(client.acquire("job", &options.clone().wait(PATIENCE)).await.unwrap());
    client.close().await;
    assert_eq!(client.status("job").await.unwrap(), None);
}

#[tokio::test]
async fn lost_ends_on_a_loss_and_not_on_an_unlock() {
    let client = client();
    let lock = client.acquire("job", &Options::new()).await.unwrap();
    assert!(lock.unlock().await.unwrap());
    assert!(timeout(ms(50), lock.lost()).await.is_err());

    let lock = client.acquire("job", &leased(secs(1))).await.unwrap();
    client.force_unlock("job").await.unwrap();
    timeout(PATIENCE, lock.lost()).await.unwrap();
}

#[tokio::test]
async fn a_lease_outlives_a_blocked_executor_with_an_extension_pending() {
    let lock = client().acquire("job", &leased(secs(2))).await.unwrap();
    let mut extension = Box::pin(lock.extend(secs(2)));
    futures_lite::future::poll_once(&mut extension).await;
    let blocked = std::time::Instant::now();
    eventually("three leases have passed", || blocked.elapsed() > secs(6));
    assert!(lock.is_held());
}
