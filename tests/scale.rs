//! Many leases, many calls and many clients, against real memcached servers.
//!
//! These count the whole process's memory, threads and descriptors, so they run one at a time.

mod support;
#[path = "support/usage.rs"]
mod usage;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::thread::sleep;
use std::time::Duration;

use futures_lite::future::block_on;
use futures_util::{StreamExt, stream};
use support::{Server, at_most, eventually, leased, ms, secs};
use tslock::{AsyncClient, AsyncLock, Client, Options};

/// The timer, a thread for callbacks, and a worker or two for each server.
const MOST_THREADS_PER_SERVER: isize = 5;
const KIB: isize = 1024;

struct Counting;

static ALLOCATED: AtomicIsize = AtomicIsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.fetch_add(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        ALLOCATED.fetch_sub(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[derive(Clone, Copy, Debug)]
struct Usage {
    bytes: isize,
    threads: isize,
    descriptors: isize,
}

impl Usage {
    fn now() -> Self {
        let threads = usage::threads(std::process::id());
        Self {
            bytes: ALLOCATED.load(Ordering::Relaxed),
            threads: threads.iter().filter(|name| name.starts_with("tslock-")).count() as isize,
            descriptors: usage::descriptors() as isize,
        }
    }

    /// The growth since `self`, which must be within the bounds for so many servers.
    #[track_caller]
    fn grew_within(self, bytes: isize, servers: isize) -> Self {
        let now = Self::now();
        let growth = Self {
            bytes: now.bytes - self.bytes,
            threads: now.threads - self.threads,
            descriptors: now.descriptors - self.descriptors,
        };
        let is_bounded = growth.threads <= servers * MOST_THREADS_PER_SERVER;
        assert!(
            is_bounded && growth.descriptors <= servers * 2 && growth.bytes < bytes,
            "{growth:?}"
        );
        growth
    }
}

fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn connect(url: &str, timeout: Duration) -> AsyncClient {
    Client::builder().url(url).timeout(timeout).connect_async().unwrap()
}

fn take_many(client: &AsyncClient, count: usize, options: &Options) -> Vec<AsyncLock> {
    let take = async |number| client.acquire(&format!("job-{number}"), options).await.unwrap();
    block_on(stream::iter(0..count).map(take).buffered(256).collect())
}

#[test]
fn ten_thousand_leases_live_and_a_frozen_server_costs_only_its_own() {
    let _alone = alone();
    let [healthy, frozen] = [(); 2].map(|()| Server::start("memcached"));
    let url = format!("127.0.0.1:{},127.0.0.1:{}", healthy.ports[0], frozen.ports[0]);
    let (client, before) = (connect(&url, secs(2)), Usage::now());
    let locks = take_many(&client, 10_000, &leased(secs(10)));
    sleep(secs(15));
    assert!(locks.iter().all(AsyncLock::is_held));
    println!("10,000 leases: {:?}", before.grew_within(10_000 * 2 * KIB, 2));

    frozen.tell("freeze");
    sleep(secs(11));
    let witness = Client::connect(&healthy.url).unwrap();
    let on_healthy = |lock: &AsyncLock| witness.status(lock.name()).unwrap().is_some();
    assert!(locks.iter().all(|lock| lock.is_held() == on_healthy(lock)));
    assert!((4000..6000).contains(&locks.iter().filter(|lock| lock.is_held()).count()));

    frozen.tell("thaw");
    drop(locks);
    block_on(client.close());
}

#[test]
fn a_hundred_thousand_leases_take_memory_in_proportion() {
    let _alone = alone();
    let server = Server::start("memcached");
    let (client, before) = (connect(&server.url, secs(60)), Usage::now());
    let locks = take_many(&client, 100_000, &leased(secs(300)));
    println!("100,000 leases: {:?}", before.grew_within(100_000 * 2 * KIB, 1));
    let unlock = async |lock: AsyncLock| assert!(lock.unlock().await.unwrap());
    block_on(stream::iter(locks).for_each_concurrent(256, unlock));
    before.grew_within(256 * KIB, 1);
}

#[test]
fn a_hundred_thousand_pairs_leave_nothing_behind() {
    let _alone = alone();
    let server = Server::start("memcached");
    let (client, options, before) = (connect(&server.url, secs(60)), Options::new(), Usage::now());
    let pair = async |number: u32| {
        let lock = client.acquire(&format!("job-{number}"), &options).await.unwrap();
        assert!(lock.unlock().await.unwrap());
    };
    block_on(stream::iter(0..100_000).for_each_concurrent(256, pair));
    println!("100,000 pairs: {:?}", before.grew_within(256 * KIB, 1));
}

#[test]
fn ten_thousand_clients_leave_nothing_behind() {
    let _alone = alone();
    let server = Server::start("memcached");
    let before = Usage::now();
    for _ in 0..10_000 {
        let client = Client::builder().url(&server.url).timeout(secs(60)).connect().unwrap();
        let _lock = client.acquire("job", &Options::new()).unwrap();
        client.close();
    }
    println!("10,000 clients: {:?}", before.grew_within(256 * KIB, 1));
}

/// Listens for the warning that a client will take on no more background work.
struct Backlog {
    is_full: AtomicBool,
}

static BACKLOG: Backlog = Backlog { is_full: AtomicBool::new(false) };

impl log::Log for Backlog {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, line: &log::Record<'_>) {
        let is_full = line.args().to_string().contains("too many releases");
        self.is_full.fetch_or(is_full, Ordering::Relaxed);
    }

    fn flush(&self) {}
}

#[test]
fn background_work_stays_bounded_while_the_store_is_down() {
    let _alone = alone();
    let server = Server::start("memcached");
    let (client, options, before) =
        (connect(&server.url, ms(200)), at_most(secs(3600)), Usage::now());
    server.tell("freeze");
    let fail = async |number: u32| {
        client.try_lock(&format!("job-{number}"), &options).await.unwrap_err();
    };
    log::set_logger(&BACKLOG).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    // Only a call that was sent leaves work behind, and a busy machine sends fewer.
    let until_full = (0..500_000).take_while(|_| !BACKLOG.is_full.load(Ordering::Relaxed));
    block_on(stream::iter(until_full).for_each_concurrent(1000, fail));
    let full = Usage::now();
    block_on(stream::iter(500_000..530_000).for_each_concurrent(1000, fail));
    full.grew_within(2048 * KIB, 1);
    println!("a full backlog: {:?}", before.grew_within(40_000 * KIB, 1));

    server.tell("thaw");
    // Each sweep goes on looking for a late request for this long.
    sleep(secs(21));
    eventually("the backlog is worked off", || Usage::now().bytes - before.bytes < 2048 * KIB);
}
