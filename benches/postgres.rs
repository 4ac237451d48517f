//! Lock plus unlock on PostgreSQL, beside the bare driver running the same two statements.

mod rounds;
#[path = "../tests/support/mod.rs"]
mod support;

use rounds::compare;
use support::{Server, at_most, secs};
use tokio::net::TcpStream;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Config, NoTls, Row};
use tslock::Client;

const TYPES: [Type; 3] = [Type::TEXT, Type::TEXT, Type::TEXT];
const TAKE: [&(dyn ToSql + Sync); 3] =
    [&"bare", &"60000000", &"bench:00000000-0000-0000-0000-000000000007"];
const RELEASE: [&(dyn ToSql + Sync); 3] = [&"bare", &"0", &":00000000-0000-0000-0000-000000000007"];

fn main() {
    // With no wait for the disk, more of the client's own cost shows.
    for (case, fsync) in [("Rust, PostgreSQL", "on"), ("Rust, PostgreSQL without fsync", "off")] {
        let settings = [&format!("--fsync={fsync}"), "--track_activity_query_size=4096"];
        let server = Server::start_with("postgres", &settings);
        let client = Client::builder().url(&server.url).timeout(secs(60)).connect().unwrap();
        let options = at_most(secs(60));
        let ours = || assert!(client.acquire("job", &options).unwrap().unlock().unwrap());

        // One thread is the driver's fastest way to make one call at a time.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let bare = runtime.block_on(connect(&server));
        let lock = client.acquire("job", &options).unwrap();
        let take = runtime.block_on(our_last_statement(&bare));
        lock.unlock().unwrap();
        let release = runtime.block_on(our_last_statement(&bare));

        let prepare = |statement| runtime.block_on(bare.prepare_typed(statement, &TYPES));
        let (take, release) = (prepare(&take).unwrap(), prepare(&release).unwrap());
        let prepared = async || {
            check(bare.query_one(&take, &TAKE).await.unwrap());
            check(bare.query_one(&release, &RELEASE).await.unwrap());
        };
        compare(case, "the bare driver, prepared", 1, ours, || runtime.block_on(prepared()));
    }
}

async fn connect(server: &Server) -> tokio_postgres::Client {
    let socket = TcpStream::connect(("127.0.0.1", server.ports[0])).await.unwrap();
    socket.set_nodelay(true).unwrap();
    let config: Config = server.url.parse().unwrap();
    let (client, connection) = config.connect_raw(socket, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// Asking the server keeps the two sides' statements the same as ours change.
async fn our_last_statement(bare: &tokio_postgres::Client) -> String {
    let query = "SELECT query FROM pg_stat_activity WHERE application_name = 'tslock'";
    bare.query_one(query, &[]).await.unwrap().get(0)
}

fn check(row: Row) {
    assert!(row.get::<_, bool>(0), "the server refused");
}
