//! Lock plus unlock on the Couchbase stand-in, beside an insert and a remove by the bare SDK.

mod rounds;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Duration;

use couchbase::authenticator::PasswordAuthenticator;
use couchbase::cluster::Cluster;
use couchbase::collection::Collection;
use couchbase::durability_level::DurabilityLevel;
use couchbase::options::cluster_options::ClusterOptions;
use couchbase::options::kv_options::{InsertOptions, RemoveOptions};
use futures_util::future::join_all;
use rounds::compare;
use serde_json::json;
use support::{Server, at_most};
use tokio::runtime::Runtime;
use tslock::Client;

const LIMIT: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 64;

fn main() {
    let server = Server::start("couchbase");
    // What `#[tokio::main]` gives an application.
    let runtime = Runtime::new().unwrap();
    let (_cluster, collection) = runtime.block_on(connect(&server));
    let client = Client::builder().url(&server.url).timeout(LIMIT).connect().unwrap();
    let (awaited, options) = (client.to_async(), at_most(LIMIT));

    compare(
        "Rust, Couchbase",
        "the bare SDK",
        1,
        || assert!(client.acquire("job", &options).unwrap().unlock().unwrap()),
        || runtime.block_on(insert_and_remove(&collection, "job")),
    );

    let names: Vec<_> = (0..AT_ONCE).map(|number| format!("job-{number}")).collect();
    let lock_and_unlock = async |name: &String| {
        assert!(awaited.acquire(name, &options).await.unwrap().unlock().await.unwrap());
    };
    let bare = async |name: &String| insert_and_remove(&collection, name).await;
    compare(
        "Rust, Couchbase, 64 at once",
        "the bare SDK",
        AT_ONCE,
        || drop(runtime.block_on(join_all(names.iter().map(lock_and_unlock)))),
        || drop(runtime.block_on(join_all(names.iter().map(bare)))),
    );
}

async fn connect(server: &Server) -> (Cluster, Collection) {
    let url = url::Url::parse(&server.url).unwrap();
    let password = percent_encoding::percent_decode_str(url.password().unwrap());
    let login = PasswordAuthenticator::new(url.username(), password.decode_utf8_lossy());
    let address = format!("couchbase://127.0.0.1:{}", server.ports[0]);
    let cluster = Cluster::connect(address, ClusterOptions::new(login.into())).await.unwrap();
    let collection = cluster.bucket("locks").default_collection();
    (cluster, collection)
}

async fn insert_and_remove(collection: &Collection, name: &str) {
    let key = format!("__lock_{name}");
    let document = json!({"name": name, "holder": "bench", "requestedDateTime": 1.7e12});
    // As durable as tslock's writes are by default.
    let insert = InsertOptions::new().expiry(LIMIT).durability_level(DurabilityLevel::MAJORITY);
    let stored = collection.insert(&key, document, insert).await.unwrap();
    let remove = RemoveOptions::new().cas(stored.cas()).durability_level(DurabilityLevel::MAJORITY);
    collection.remove(&key, remove).await.unwrap();
}
