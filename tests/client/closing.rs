//! `close`.

use std::thread;

use tslock::{Client, ErrorKind, EventKind, Options};

use crate::memory;
use crate::support::{Events, eventually, leased, secs};

#[test]
fn close_ends_waits_refuses_new_locks_and_unlocks_the_rest() {
    let events = Events::default();
    let client = events.from(Client::builder().url("memory:")).connect().unwrap();
    let lock = client.acquire("job", &Options::new()).unwrap();
    let hour = secs(3600);
    thread::scope(|scope| {
        let waiter = scope.spawn(|| client.try_lock("job", &Options::new().wait(hour)));
        eventually("it waits", || events.count(EventKind::Attempt) == 2);
        client.close();
        assert_eq!(waiter.join().unwrap().unwrap_err().kind(), ErrorKind::Closed);
    });
    assert!(lock.is_lost() && !lock.unlock().unwrap());
    assert_eq!(lock.renew(hour).unwrap_err().kind(), ErrorKind::Lost);
    assert_eq!(client.try_lock("other", &Options::new()).unwrap_err().kind(), ErrorKind::Closed);
    eventually("the lock is free", || client.status("job").unwrap().is_none());
    client.close();
}

#[test]
fn a_client_closed_before_its_first_call_is_closed() {
    let client = memory();
    client.close();
    assert_eq!(client.try_lock("job", &Options::new()).unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn a_running_task_keeps_its_lease_through_close() {
    let client = memory();
    let task = |lock: &tslock::Lock| {
        client.close();
        thread::sleep(secs(3));
        lock.is_held()
    };
    let outcome = client.execute_with_lock("job", &leased(secs(2)), task).unwrap();
    assert_eq!((outcome.value, outcome.lock_lost), (Some(true), false));
    assert_eq!(client.status("job").unwrap(), None);
}
