//! Three nodes that all take writes: Galera on MariaDB, and Group Replication on MySQL.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread::scope;

use serde_json::json;
use tslock::{Client, Options};

use crate::admin::sql;
use crate::database::{connect, fails_with, hour, locks};
use crate::support::{Server, eventually, ms, secs};

const COLUMNS: &str = "name VARCHAR(64) PRIMARY KEY, lock_until DATETIME(3), \
    locked_at DATETIME(3), locked_by VARCHAR(255)";

fn patient(url: &str) -> Client {
    Client::builder().url(url).timeout(secs(60)).connect().unwrap()
}

fn nodes(server: &Server) -> Vec<String> {
    serde_json::from_value(server.tell("cluster.urls")).unwrap()
}

fn on_each(urls: &[String], work: impl Fn(usize, Client) + Sync) {
    let work = &work;
    scope(|scope| {
        for (number, url) in urls.iter().enumerate() {
            scope.spawn(move || work(number, patient(url)));
        }
    });
}

/// Every client tries every key, at about the same moment.
fn each_key_runs_once(urls: &[String], job: &str, keys: usize) {
    let runs = Vec::from_iter((0..keys).map(|_| AtomicU32::new(0)));
    on_each(urls, |_, client| {
        for (key, count) in runs.iter().enumerate() {
            let options = Options::new().once(key.to_string()).wait(secs(60)).retry_interval(ms(2));
            drop(client.run(job, &options, |_| Ok::<_, ()>(count.fetch_add(1, SeqCst))).unwrap());
        }
    });
    assert_eq!(runs.iter().filter(|count| count.load(SeqCst) != 1).count(), 0, "of {keys} keys");
}

/// The clients share the names out among them.
fn holders_never_overlap(urls: &[String], names: &[&str], tries: usize) {
    let inside = Vec::from_iter(names.iter().map(|_| AtomicBool::new(false)));
    let grants = AtomicU32::new(0);
    on_each(urls, |number, client| {
        let (name, inside) = (names[number % names.len()], &inside[number % names.len()]);
        for _ in 0..tries {
            let Some(lock) = client.try_lock(name, &hour()).unwrap() else { continue };
            assert!(!inside.swap(true, SeqCst), "two holders");
            grants.fetch_add(1, SeqCst);
            let extended = lock.extend(secs(3600));
            inside.store(false, SeqCst);
            assert!(extended.is_ok(), "{extended:?} for {number}: {:?}", client.status(name));
            assert!(lock.unlock().unwrap(), "a false loss");
        }
    });
    assert!(grants.load(SeqCst) > 0);
}

/// While one spelling keeps the row, the clients of another can only compete for its spare row.
fn spellings_that_share_a_row_never_overlap(server: &Server, tries: usize) {
    sql(server, &format!("CREATE TABLE loose ({COLUMNS}) COLLATE utf8mb4_general_ci"));
    let urls = nodes(server).into_iter().map(|url| format!("{url}?table=loose"));
    let urls = Vec::from_iter(urls.cycle().take(6));
    holders_never_overlap(&urls, &["job", "Job"], tries);

    let lock = patient(&urls[0]).acquire("job", &hour()).unwrap();
    holders_never_overlap(&urls, &["Job"], tries);
    the_write_to_a_spare_row_needs_no_transaction(server, &urls[0]);
    assert!(lock.unlock().unwrap());
}

/// Repeats that statement of a take as if its transaction had been undone, and a rival had won.
fn the_write_to_a_spare_row_needs_no_transaction(server: &Server, url: &str) {
    sql(server, "SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1");
    assert!(patient(url).acquire("Job", &hour()).unwrap().unlock().unwrap());
    sql(server, "SET GLOBAL general_log = 0");
    let log = sql(server, "SELECT CONVERT(argument USING utf8mb4) FROM mysql.general_log");
    let write = log.split([';', '\n']).find(|it| it.contains("@held = 0")).unwrap();

    let rival = patient(url).acquire("Job", &hour()).unwrap();
    sql(server, &format!("SET @live = 1, @held = 0; {write}"));
    assert!(rival.unlock().unwrap(), "its row was written over");
}

/// A trigger gives the first try a conflict, which may follow a write, and refuses the second.
fn a_take_that_failed_after_a_conflict_is_swept(server: &Server) {
    sql(server, &format!("CREATE TABLE swept ({COLUMNS})"));
    sql(
        server,
        "DELIMITER //\nCREATE TRIGGER refuse BEFORE INSERT ON swept FOR EACH ROW BEGIN \
         SET @error = IF(@error IS NULL, 1213, 1142); \
         SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = @error; END",
    );
    sql(server, "SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1");
    let client = patient(&format!("{}?table=swept&max_connections=1", nodes(server)[0]));
    fails_with(&client, "refused the request");
    let releases = "SELECT 1 FROM mysql.general_log WHERE argument RLIKE 'swept`[ ]SET lock_until'";
    eventually("it sends a release", || !sql(server, releases).is_empty());
    sql(server, "SET GLOBAL general_log = 0");
}

fn the_cluster_keeps_its_word(rounds: usize) {
    let server = Server::start("mysql-cluster");
    let (nodes, proxied) = (nodes(&server), vec![server.url.clone(); 3]);
    locks(&patient(&server.url));
    each_key_runs_once(&nodes, "direct", rounds);
    each_key_runs_once(&proxied, "proxied", rounds);
    holders_never_overlap(&nodes, &["job"], rounds * 5);

    // What one node has just confirmed, the next shows.
    let clients = Vec::from_iter(nodes.iter().map(|url| patient(url)));
    for round in 0..rounds {
        let lock = clients[round % 3].acquire("job", &hour()).unwrap();
        assert!(clients[(round + 1) % 3].status("job").unwrap().is_some());
        assert!(lock.unlock().unwrap());
    }

    spellings_that_share_a_row_never_overlap(&server, rounds * 2);
    a_take_that_failed_after_a_conflict_is_swept(&server);
    sql(&server, &format!("CREATE TABLE apart ({COLUMNS}) ENGINE=MyISAM"));
    fails_with(&connect(&format!("{}?table=apart", nodes[0])), "only InnoDB");

    let client = patient(&server.url);
    let lock = client.acquire("job", &hour()).unwrap();
    for number in [1, 2] {
        server.send(json!(["cluster.stop", number]));
        lock.extend(secs(3600)).unwrap();
        assert!(patient(&server.url).try_lock("job", &hour()).unwrap().is_none());
    }
    assert!(lock.unlock().unwrap());
}

#[test]
#[ignore = "make soak"]
fn thousands_of_keys_run_once_each_on_three_nodes() {
    the_cluster_keeps_its_word(1000);
}

/// `make test-oracle-mysql` skips it, since three of those servers are slow to start.
#[test]
fn keys_run_once_each_on_three_galera_nodes() {
    the_cluster_keeps_its_word(40);
}
