//! A client's own load, a distant server or one slow key must cost no other lock.
//!
//! The margins are those of real use, so these run one at a time. The simulation has harsher cases.

#![cfg(feature = "full")]

#[path = "support/distance.rs"]
mod distance;
#[allow(dead_code, reason = "the PostgreSQL tests use the rest")]
#[path = "postgres/psql.rs"]
mod psql;
mod support;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use distance::url_at;
use futures_lite::future::{block_on, poll_once};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use psql::{Psql, sql};
use support::{Server, at_most, eventually, leased, ms, secs};
use tslock::{AsyncClient, AsyncLock, Client, Options, Result};

fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// With the default timeout, and its first connection open.
fn connect(url: &str) -> AsyncClient {
    let client = Client::connect(url).unwrap();
    eventually("it locks", || client.acquire("warm-up", &Options::new()).is_ok());
    client.to_async()
}

fn take(
    client: &AsyncClient,
    name: &str,
    count: usize,
    at_once: usize,
    options: &Options,
) -> Vec<Result<AsyncLock>> {
    let take = async |number| client.acquire(&format!("{name}-{number}"), options).await;
    block_on(stream::iter(0..count).map(take).buffer_unordered(at_once).collect())
}

fn held(locks: &[Result<AsyncLock>]) -> usize {
    locks.iter().flatten().filter(|lock| lock.is_held()).count()
}

fn slow_down_writes(server: &Server, each: Duration) {
    let seconds = each.as_secs_f64();
    sql(server, &format!(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_sleep({seconds}); RETURN NEW; END';
         CREATE TRIGGER dawdle AFTER INSERT OR UPDATE ON shedlock FOR EACH ROW EXECUTE FUNCTION dawdle()"
    ));
}

#[test]
fn slow_writes_cost_no_attempt_and_no_lease_and_overload_is_named() {
    let (_alone, server) = (alone(), Server::start("postgres"));
    let client = connect(&server.url);
    slow_down_writes(&server, ms(20));
    let mut leases = take(&client, "first", 150, 150, &leased(secs(6)));
    leases.extend(take(&client, "more", 50, 10, &leased(secs(6))));
    sleep(secs(7));
    assert_eq!(held(&leases), 200);

    let flood = take(&client, "flood", 20_000, 20_000, &at_most(secs(60)));
    let mut errors = flood.iter().filter_map(|result| result.as_ref().err());
    assert!(errors.clone().all(|error| !error.to_string().contains("address")));
    assert!(errors.any(|error| error.message().contains("this client is overloaded")));
    assert!(held(&flood) > 0);
    sleep(secs(3));
    assert_eq!(held(&leases), 200);
    block_on(client.close());
}

#[test]
fn rows_that_another_transaction_has_locked_cost_only_their_own_leases() {
    let (_alone, server) = (alone(), Server::start("postgres"));
    let (client, mut psql) = (connect(&server.url), Psql::open(&server));
    let stuck = take(&client, "stuck", 12, 1, &leased(secs(3)));
    let others = take(&client, "other", 5, 1, &leased(secs(3)));
    psql.run("BEGIN; SELECT FROM shedlock WHERE name LIKE 'stuck%' FOR UPDATE");
    sleep(secs(5));
    assert_eq!((held(&stuck), held(&others)), (0, 5));
}

#[test]
fn a_flood_of_calls_to_a_distant_server_costs_no_lease() {
    for kind in ["redis", "memcached"] {
        let (_alone, server) = (alone(), Server::start(kind));
        let client = connect(&url_at(&server, ms(50)));
        let leases = take(&client, "job", 20, 20, &leased(secs(4)));
        let (end, answered) = (Instant::now() + secs(6), AtomicUsize::new(0));
        let flood = async || {
            while Instant::now() < end {
                answered.fetch_add(client.status("job-0").await.is_ok().into(), Ordering::Relaxed);
            }
        };
        block_on(join_all((0..8000).map(|_| flood())));
        assert_eq!(held(&leases), 20, "{kind}");
        assert!(answered.into_inner() > 0);
    }
}

#[test]
fn a_lease_outlasts_two_hundred_threads_of_its_client_that_wait_for_it() {
    let (_alone, server) = (alone(), Server::start("redis"));
    let client = connect(&url_at(&server, ms(50))).to_blocking();
    let lease = client.acquire("job", &leased(secs(3))).unwrap();
    thread::scope(|scope| {
        for _ in 0..200 {
            scope.spawn(|| {
                assert!(client.try_lock("job", &Options::new().wait(secs(5))).unwrap().is_none())
            });
        }
    });
    assert!(lease.unlock().unwrap());
}

#[test]
fn ten_thousand_leases_of_one_client_are_kept_fifty_milliseconds_away() {
    for kind in ["memcached", "redis"] {
        let (_alone, server) = (alone(), Server::start(kind));
        let client = connect(&url_at(&server, ms(50)));
        let leases = take(&client, "job", 10_000, 500, &leased(secs(10)));
        sleep(secs(12));
        assert_eq!(held(&leases), 10_000, "{kind}");
        block_on(client.close());
    }
}

#[test]
fn three_hundred_clients_keep_a_lease_each_fifty_milliseconds_away() {
    let (_alone, server) = (alone(), Server::start("memcached"));
    let url = url_at(&server, ms(50));
    let clients = Vec::from_iter((0..300).map(|_| AsyncClient::connect(&url).unwrap()));
    let take = async |number: usize| {
        clients[number].acquire(&format!("job-{number}"), &leased(secs(6))).await
    };
    let leases: Vec<_> = block_on(stream::iter(0..300).map(take).buffer_unordered(16).collect());
    sleep(secs(8));
    assert_eq!(held(&leases), 300);
}

#[test]
fn a_distant_pooler_that_takes_no_pipeline_costs_no_attempt_and_no_lease() {
    let (_alone, server) = (alone(), Server::start("postgres-pgbouncer"));
    let client = connect(&url_at(&server, ms(20)));
    let mut leases = take(&client, "first", 110, 110, &leased(secs(10)));
    leases.extend(take(&client, "more", 290, 20, &leased(secs(10))));
    sleep(secs(11));
    assert_eq!(held(&leases), 400);
    block_on(client.close());
}

#[test]
fn close_waits_for_the_sweeps_of_cancelled_takes() {
    let (_alone, server) = (alone(), Server::start("redis"));
    let (client, witness) =
        (connect(&url_at(&server, ms(100))), Client::connect(&server.url).unwrap());
    let (names, hour) =
        (Vec::from_iter((0..100).map(|number| format!("job-{number}"))), at_most(secs(3600)));
    let taken = || names.iter().filter(|name| witness.status(name).unwrap().is_some()).count();
    let mut takes = Vec::from_iter(names.iter().map(|name| Box::pin(client.try_lock(name, &hour))));
    takes.iter_mut().for_each(|take| assert!(block_on(poll_once(take)).is_none()));
    eventually("the takes land", || taken() == 100);
    drop(takes);
    block_on(client.close());
    assert_eq!(taken(), 0);
}

#[test]
fn close_goes_on_releasing_for_as_long_as_the_store_answers() {
    let (_alone, server) = (alone(), Server::start("postgres"));
    let client = connect(&server.url);
    let locks = take(&client, "job", 1500, 100, &at_most(secs(3600)));
    assert_eq!(held(&locks), 1500);
    // Even on every connection, that takes longer than the timeout.
    slow_down_writes(&server, ms(15));
    block_on(client.close());
    let count = "SELECT count(*) FROM shedlock WHERE lock_until > timezone('utc', now())";
    assert_eq!(sql(&server, count), "0");
}

#[test]
fn calls_share_the_connections_that_the_url_or_the_server_allows() {
    let (_alone, server) = (alone(), Server::start("postgres"));
    let connections =
        || sql(&server, "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app'");
    let capped = connect(&format!("{}?max_connections=2", server.url));
    slow_down_writes(&server, ms(20));
    assert_eq!(held(&take(&capped, "capped", 16, 16, &Options::new())), 16);
    assert_eq!(connections(), "2");

    sql(&server, "ALTER ROLE app CONNECTION LIMIT 3");
    let client = connect(&server.url).to_blocking();
    thread::scope(|scope| {
        for number in 0..16 {
            let client = &client;
            scope.spawn(move || {
                client.acquire(&format!("job-{number}"), &Options::new()).unwrap().unlock().unwrap()
            });
        }
    });
}

#[test]
fn a_burst_of_two_hundred_fair_waiters_is_all_served() {
    ten_clients_are_served(20);
}

#[test]
#[ignore = "make soak"]
fn a_burst_of_a_thousand_fair_waiters_is_all_served() {
    ten_clients_are_served(100);
}

fn ten_clients_are_served(waiters_each: usize) {
    for kind in ["redis", "memcached"] {
        let (_alone, server) = (alone(), Server::start(kind));
        let (fair, served) = (Options::new().fair(true).wait(secs(300)), AtomicUsize::new(0));
        let wait = async |client: &AsyncClient| {
            let lock = client.acquire("job", &fair).await.unwrap();
            served.fetch_add(1, Ordering::Relaxed);
            assert!(lock.unlock().await.unwrap());
        };
        let clients = [(); 10].map(|()| connect(&format!("{}?timeout=10s", server.url)));
        thread::scope(|scope| {
            for client in &clients {
                scope.spawn(|| block_on(join_all((0..waiters_each).map(|_| wait(client)))));
            }
        });
        assert_eq!(served.into_inner(), waiters_each * 10, "{kind}");
    }
}

#[test]
fn a_fair_waiter_that_is_blocked_holds_up_no_other_of_its_client() {
    let (_alone, server) = (alone(), Server::start("redis"));
    let (client, fair) = (connect(&server.url), Options::new().fair(true).wait(secs(20)));
    let mut peer = redis::Client::open(&*server.url).unwrap().get_connection().unwrap();
    let held = block_on(client.acquire("job", &fair)).unwrap();
    let mut blocked = Box::pin(client.acquire("job", &fair));
    eventually("it is in the queue", || {
        assert!(block_on(poll_once(&mut blocked)).is_none());
        redis::cmd("EXISTS").arg("tslock:default+queue:job").query(&mut peer).unwrap()
    });
    assert!(block_on(held.unlock()).unwrap());
    assert!(block_on(client.try_lock("job", &fair)).unwrap().is_some());
}

#[test]
fn a_check_of_a_thousand_jobs_over_a_slow_link_outlasts_the_timeout() {
    let (_alone, server) = (alone(), Server::start("redis"));
    let once = Options::new().once("key");
    assert!(Client::connect(&server.url).unwrap().run("job", &once, |_| Ok::<_, &str>(())).is_ok());
    let mut peer = redis::Client::open(&*server.url).unwrap().get_connection().unwrap();
    let copy = "for _, key in ipairs(redis.call('KEYS', 'tslock:*:job')) do
        local padded = '{\"padding\":\"' .. ('x'):rep(5000) .. '\",' .. redis.call('GET', key):sub(2)
        for number = 1, 999 do redis.call('SET', key .. number, padded) end
    end";
    redis::cmd("EVAL").arg(copy).arg(0).exec(&mut peer).unwrap();
    // The relay passes on 64 KB at a time, so this is at most 13 Mbit/s.
    let client = connect(&server.relay_url());
    server.send(serde_json::json!(["relay.delay_replies", 0.04]));
    let report = block_on(client.check(None, &tslock::CheckOptions::new())).unwrap();
    assert_eq!(report.len(), 1000);
}
