//! `execute_with_lock`, guards and waiting.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Instant;

use tslock::{ErrorKind, Options};

use crate::memory;
use crate::support::{PATIENCE, at_most, eventually, ms, secs};

#[test]
fn the_lock_is_released_however_the_task_ends() {
    let client = memory();
    let failed = client.execute_with_lock("job", &Options::new(), |_| "x".parse::<u8>()).unwrap();
    assert!(failed.executed && !failed.lock_lost && failed.value.unwrap().is_err());
    assert_eq!(client.status("job").unwrap(), None);

    let run = || client.execute_with_lock("job", &Options::new(), |_| panic!("its own"));
    let panic = catch_unwind(AssertUnwindSafe(run)).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"its own"));
    assert_eq!(client.status("job").unwrap(), None);
}

#[test]
fn a_guard_unlocks_when_dropped_and_may_outlive_its_client() {
    let client = memory();
    drop(client.acquire("job", &Options::new()).unwrap());
    let lock = client.acquire("job", &Options::new()).unwrap();
    drop(client);
    assert!(lock.unlock().unwrap());
}

#[test]
fn a_task_that_loses_its_lock_still_gives_its_value() {
    let client = memory();
    let outcome = client.execute_with_lock("job", &Options::new(), |_| client.force_unlock("job"));
    let outcome = outcome.unwrap();
    assert!(outcome.lock_lost && outcome.value.unwrap().unwrap());
}

#[test]
fn a_nested_task_shares_the_lock_only_under_the_same_name_client_and_thread() {
    let client = memory();
    let runs = |name| client.execute_with_lock(name, &Options::new(), |_| ()).unwrap().executed;
    let outer = |lock: &tslock::Lock| {
        assert!(runs("job") && lock.is_held());
        let between = client.execute_with_lock("other", &Options::new(), |_| runs("job"));
        assert_eq!(between.unwrap().value, Some(true));
        assert!(client.try_lock("job", &Options::new()).unwrap().is_none());
        assert!(!thread::scope(|scope| scope.spawn(|| runs("job")).join().unwrap()));

        let stranger = memory();
        let _rival = stranger.acquire("job", &Options::new()).unwrap();
        assert!(!stranger.execute_with_lock("job", &Options::new(), |_| ()).unwrap().executed);
    };
    assert!(!client.execute_with_lock("job", &Options::new(), outer).unwrap().lock_lost);
    assert_eq!(client.status("job").unwrap(), None);
}

#[test]
fn a_nested_task_cannot_unlock_its_outer_task() {
    let client = memory();
    let outer = |lock: &tslock::Lock| {
        let inner = client.execute_with_lock("job", &Options::new(), tslock::Lock::unlock);
        assert!(inner.unwrap().value.unwrap().unwrap());
        assert!(lock.is_held() && client.status("job").unwrap().is_some());
        assert!(lock.unlock().unwrap() && client.status("job").unwrap().is_none());
    };
    assert!(!client.execute_with_lock("job", &Options::new(), outer).unwrap().lock_lost);
}

#[test]
fn a_task_nested_in_a_lost_lock_is_an_ordinary_attempt() {
    let client = memory();
    let outer = |lock: &tslock::Lock| {
        client.force_unlock("job").unwrap();
        let _rival = client.acquire("job", &Options::new()).unwrap();
        assert!(lock.extend(secs(1)).is_err());
        client.execute_with_lock("job", &Options::new(), |_| ()).unwrap().executed
    };
    assert_eq!(client.execute_with_lock("job", &Options::new(), outer).unwrap().value, Some(false));
}

#[test]
fn a_wait_ends_with_the_lock_or_with_its_time() {
    let client = memory();
    let lock = client.acquire("job", &Options::new()).unwrap();
    let started = Instant::now();
    let refusal = client.acquire("job", &Options::new().wait(ms(150))).unwrap_err();
    assert!(refusal.kind() == ErrorKind::Unavailable && started.elapsed() >= ms(150));
    thread::scope(|scope| {
        let waiter = scope.spawn(|| client.acquire("job", &Options::new().wait(PATIENCE)));
        thread::sleep(ms(50));
        drop(lock);
        assert!(waiter.join().unwrap().unwrap().is_held());
    });
}

#[test]
fn renew_takes_back_a_lock_that_ran_out_and_a_late_callback_fires_at_once() {
    let client = memory();
    let lock = client.acquire("job", &at_most(secs(60))).unwrap();
    drop(lock.extend(ms(50)));
    eventually("it runs out", || lock.is_lost());
    let (tell, told) = std::sync::mpsc::channel();
    lock.on_lost(move || tell.send(()).unwrap());
    told.try_recv().unwrap();
    lock.renew(secs(60)).unwrap();
    assert!(lock.is_held() && client.status("job").unwrap().is_some());
}
