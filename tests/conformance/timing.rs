//! That the store's own expiry does what the lease rules count on. These run in real time.

use std::thread::sleep;
use std::time::{Duration, Instant};

use tslock::{Client, ErrorKind, Lock, Options};

use crate::Subject;
use crate::support::{PATIENCE, at_most, eventually, leased, ms, secs};

/// What a busy machine may add.
const LEEWAY: Duration = Duration::from_secs(3);

fn wait_for(client: &Client) -> Lock {
    client.acquire("job", &at_most(secs(60)).wait(PATIENCE).retry_interval(ms(25))).unwrap()
}

/// A lock so short that, on a busy machine, its grant may come too late.
fn take_short(client: &Client, name: &str, options: Options) -> (Lock, Instant) {
    let options = options.wait(PATIENCE);
    let attempt = |_| {
        let asked = Instant::now();
        client.acquire(name, &options).ok().map(|lock| (lock, asked))
    };
    (0..5).find_map(attempt).unwrap()
}

pub fn a_short_lock_is_never_free_early_and_soon_free_after(subject: &Subject) {
    let (a, b) = subject.rivals();
    for limit in [ms(300), ms(1900)] {
        let (_lock, asked) = take_short(&a, "job", at_most(limit));
        let _next = wait_for(&b);
        let took = asked.elapsed();
        assert!(took >= limit && took < limit + subject.rounding() + LEEWAY, "{limit:?}: {took:?}");
    }
}

pub fn an_overrunning_holder_is_told_and_leaves_its_successor_alone(subject: &Subject) {
    let (a, b) = subject.rivals();
    let (late, _) = take_short(&a, "job", at_most(secs(1)));
    let (tell, told) = std::sync::mpsc::channel();
    late.on_lost(move || tell.send(()).unwrap());
    let successor = wait_for(&b);
    assert!(late.is_lost() && !late.is_held());
    told.recv_timeout(PATIENCE).unwrap();
    assert_eq!(late.extend(secs(60)).unwrap_err().kind(), ErrorKind::Lost);
    assert!(!late.unlock().unwrap());
    assert!(successor.unlock().unwrap());
}

pub fn the_minimum_outlasts_the_unlock_each_time_the_options_are_used(subject: &Subject) {
    let (a, b) = subject.rivals();
    let options = at_most(secs(60)).lock_at_least_for(secs(2));
    // A store that counts in seconds may, now and then, end a minimum up to one of them early.
    let least = if subject.rounding().is_zero() { secs(2) } else { secs(1) };
    for _ in 0..2 {
        let asked = Instant::now();
        assert!(a.acquire("job", &options).unwrap().unlock().unwrap());
        drop(wait_for(&b));
        let took = asked.elapsed();
        assert!(took >= least && took < secs(2) + subject.rounding() + LEEWAY, "{took:?}");
    }
}

pub fn a_lease_is_kept_through_ten_of_its_lengths(subject: &Subject) {
    let (a, b) = subject.rivals();
    let (lock, _) = take_short(&a, "job", leased(secs(3)));
    for _ in 0..60 {
        sleep(ms(500));
        assert!(b.try_lock("job", &at_most(secs(60))).unwrap().is_none());
    }
    assert!(lock.is_held() && !lock.is_lost());
    b.force_unlock("job").unwrap();
    eventually("a renewal finds the lock gone", || lock.is_lost());
    assert_eq!(b.status("job").unwrap(), None, "a lost lease is not taken again");
}

pub fn extend_and_auto_renew_outlast_the_first_limit(subject: &Subject) {
    let (a, b) = subject.rivals();
    let (extended, _) = take_short(&a, "extended", at_most(secs(3)));
    extended.extend(secs(60)).unwrap();
    let (renewed, _) = take_short(&a, "job", at_most(secs(3)));
    let (asked, lifetime) = (Instant::now(), secs(4) + subject.rounding());
    renewed.auto_renew(ms(300), lifetime).unwrap();

    drop(wait_for(&b));
    assert!(asked.elapsed() >= lifetime && renewed.is_lost());
    assert!(b.try_lock("extended", &at_most(secs(60))).unwrap().is_none());
    assert!(extended.unlock().unwrap());
}
