//! Exclusion and ownership, with no waiting on the clock.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use futures_lite::future::{block_on, yield_now};
use futures_util::future::join_all;
use tslock::{ErrorKind, Options};

use crate::Subject;
use crate::support::{at_most, ms, secs};

const HOUR: Duration = Duration::from_secs(3600);

pub fn a_held_lock_refuses_everyone_until_it_is_unlocked(subject: &Subject) {
    let (a, b) = subject.rivals();
    let lock = a.acquire("job", &Options::new()).unwrap();
    assert!(lock.is_held());
    assert!(a.try_lock("job", &Options::new()).unwrap().is_none(), "it is not re-entrant");
    let refusal = b.acquire("job", &Options::new()).unwrap_err();
    assert_eq!((refusal.kind(), refusal.holder()), (ErrorKind::Unavailable, Some("a")));
    let skipped = b.execute_with_lock("job", &Options::new(), |_| panic!("it ran")).unwrap();
    assert_eq!((skipped.executed, skipped.holder.as_deref()), (false, Some("a")));

    assert!(lock.unlock().unwrap());
    assert!(!lock.is_held() && !lock.is_lost());
    let next = b.acquire("job", &Options::new()).unwrap();
    assert!(lock.unlock().unwrap(), "a second unlock repeats the answer");
    assert_eq!(lock.extend(HOUR).unwrap_err().kind(), ErrorKind::Lost);
    assert_eq!(lock.renew(HOUR).unwrap_err().kind(), ErrorKind::Lost);
    assert!(next.unlock().unwrap());
}

pub fn status_shows_the_holder_and_force_unlock_evicts_it(subject: &Subject) {
    let (a, b) = subject.rivals();
    assert_eq!(b.status("job").unwrap(), None);
    assert!(!b.force_unlock("job").unwrap());

    let before = SystemTime::now() - secs(1);
    let lock = a.acquire("job", &at_most(HOUR)).unwrap();
    let status = b.status("job").unwrap().unwrap();
    let now = before..SystemTime::now() + secs(5);
    assert_eq!((status.name.as_str(), status.holder.as_str()), ("job", "a"));
    assert!(now.contains(&status.acquired_at.unwrap()));
    assert!(status.expires_at.is_none_or(|at| now.contains(&(at - HOUR))), "{status:?}");

    assert!(b.force_unlock("job").unwrap());
    assert_eq!(b.status("job").unwrap(), None);
    assert!(!lock.unlock().unwrap());
    assert!(lock.is_lost());
    assert!(b.acquire("job", &at_most(HOUR)).unwrap().unlock().unwrap());
}

pub fn a_holder_whose_lock_changed_hands_cannot_harm_its_successor(subject: &Subject) {
    // One client and one holder name, so that only the token tells them apart.
    let client = subject.client("a");
    for options in [at_most(HOUR), at_most(HOUR).lock_at_least_for(secs(1))] {
        for extends_first in [false, true] {
            let late = client.acquire("job", &options).unwrap();
            client.force_unlock("job").unwrap();
            let successor = client.acquire("job", &at_most(HOUR)).unwrap();
            if extends_first {
                assert_eq!(late.extend(HOUR).unwrap_err().kind(), ErrorKind::Lost);
                assert!(late.is_lost() && !late.is_held());
            }
            assert!(!late.unlock().unwrap());
            assert!(successor.unlock().unwrap());
        }
    }
}

pub fn awkward_names_are_ordinary_distinct_locks(subject: &Subject) {
    let (a, b) = subject.rivals();
    let long = ["x".repeat(300), "x".repeat(1024), "x".repeat(1023) + "y", "é".repeat(512)];
    let short = ["job", "Job", "tâche", "deploy-🚀", "../x", "a/b", "a_b", ".", "%41", "A", "\\"];
    let spaced = ["nightly report", "job ", "'; drop table shedlock; --"];
    let mut names: Vec<&str> = long.iter().map(String::as_str).chain(short).collect();
    if subject.speaks_memcached_text() {
        for name in spaced {
            let refusal = a.try_lock(name, &at_most(HOUR)).unwrap_err().to_string();
            assert!(refusal.contains("space") && refusal.contains("text protocol"), "{refusal}");
        }
    } else {
        names.extend(spaced);
    }
    let locks: Vec<_> = names.iter().map(|name| a.acquire(name, &at_most(HOUR)).unwrap()).collect();
    for lock in locks {
        assert!(b.try_lock(lock.name(), &at_most(HOUR)).unwrap().is_none(), "{}", lock.name());
        assert_eq!(b.status(lock.name()).unwrap().unwrap().name, lock.name());
        assert!(lock.unlock().unwrap(), "{}", lock.name());
    }
}

pub fn locks_of_thirty_days_and_more_exclude(subject: &Subject) {
    let (a, b) = subject.rivals();
    for days in [30, 31, 365] {
        let limit = HOUR * 24 * days;
        let lock = a.acquire("job", &at_most(limit).lock_at_least_for(limit)).unwrap();
        assert!(b.try_lock("job", &at_most(HOUR)).unwrap().is_none(), "{days} days");
        lock.extend(limit).unwrap();
        assert!(lock.unlock().unwrap());
        assert!(b.force_unlock("job").unwrap(), "the minimum of {days} days was kept");
    }
}

pub fn renew_takes_a_vanished_lock_again_unless_another_has_it(subject: &Subject) {
    let (a, b) = subject.rivals();
    let lock = a.acquire("job", &at_most(HOUR)).unwrap();
    lock.renew(HOUR).unwrap();
    assert!(!lock.is_lost());

    b.force_unlock("job").unwrap();
    let rival = b.acquire("job", &at_most(HOUR)).unwrap();
    assert_eq!(lock.renew(HOUR).unwrap_err().kind(), ErrorKind::Unavailable);
    assert!(rival.unlock().unwrap());

    lock.renew(HOUR).unwrap();
    assert!(lock.is_held() && lock.is_lost());
    assert!(b.try_lock("job", &at_most(HOUR)).unwrap().is_none());
    assert!(!lock.unlock().unwrap(), "it was not ours without a break");
    assert_eq!(b.status("job").unwrap(), None);
}

fn patient(subject: &Subject) -> Options {
    // Couchbase's stand-in is in Python. Asked more often, it can keep every release in a queue.
    // An API server, MongoDB and DynamoDB's stand-in are as slow.
    let is_slow = ["couchbase", "kubernetes", "mongodb", "dynamodb"]
        .iter()
        .any(|start| subject.kind.starts_with(start));
    let interval = if is_slow { secs(2) } else { ms(200) };
    Options::new().wait(secs(120)).retry_interval(interval)
}

pub fn contenders_never_overlap(subject: &Subject) {
    let clients = ["a", "b", "c", "d"].map(|holder| subject.client(holder));
    let (inside, runs) = (AtomicBool::new(false), AtomicUsize::new(0));
    let task = |_: &tslock::Lock| {
        assert!(!inside.swap(true, Ordering::SeqCst), "two holders");
        thread::sleep(ms(1));
        runs.fetch_add(1, Ordering::SeqCst);
        inside.store(false, Ordering::SeqCst);
    };
    thread::scope(|scope| {
        for client in clients.iter().cycle().take(200) {
            scope.spawn(|| {
                assert!(
                    !client.execute_with_lock("job", &patient(subject), task).unwrap().lock_lost
                )
            });
        }
    });
    assert_eq!(runs.into_inner(), 200);
}

pub fn async_contenders_never_overlap(subject: &Subject) {
    let client = subject.client("a").to_async();
    let (options, inside) = (patient(subject), [(); 10].map(|()| AtomicBool::new(false)));
    let contend = async |number: usize| {
        let (name, inside) = (format!("job-{}", number % 10), &inside[number % 10]);
        let task = async |lock: tslock::AsyncLock| {
            assert!(!inside.swap(true, Ordering::SeqCst), "two holders");
            lock.extend(HOUR).await.unwrap();
            yield_now().await;
            inside.store(false, Ordering::SeqCst);
        };
        client.execute_with_lock(&name, &options, task).await.unwrap()
    };
    let outcomes = block_on(join_all((0..200).map(contend)));
    assert!(outcomes.iter().all(|outcome| outcome.executed && !outcome.lock_lost));
}

pub fn a_tick_runs_once(subject: &Subject) {
    let (a, b) = subject.rivals();
    let hourly = Options::new().tick(HOUR);
    let blocker = b.acquire("job", &at_most(HOUR)).unwrap();
    assert!(a.try_lock("job", &hourly).unwrap().is_none());
    drop(blocker);
    assert!(a.acquire("job", &hourly).unwrap().unlock().unwrap(), "a refusal spends no tick");

    let skipped = b.execute_with_lock("job", &hourly.clone().wait(HOUR), |_| ()).unwrap();
    assert_eq!((skipped.executed, skipped.holder.as_deref()), (false, Some("a")));
    assert_eq!(b.status("job").unwrap(), None);

    // To a schedule this dense, the record is of an earlier tick.
    thread::sleep(ms(20));
    assert!(b.acquire("job", &Options::new().tick(ms(20))).unwrap().unlock().unwrap());
    assert!(a.try_lock("job", &hourly).unwrap().is_none());

    assert!(!b.force_unlock("job").unwrap());
    assert!(a.try_lock("job", &hourly).unwrap().is_some(), "force_unlock clears the record");
}
