//! Fences, slots, queues and grace.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::thread;

use futures_lite::future::{block_on, poll_once};
use tslock::Options;

use crate::Subject;
use crate::support::{at_most, eventually, ms, secs};

pub fn fences_rise_and_slots_admit_only_their_count(subject: &Subject) {
    let (a, b) = subject.rivals();
    let fenced = Options::new().fence(true);
    let fences =
        [&a, &b, &a].map(|client| client.acquire("ledger", &fenced).unwrap().fence().unwrap());
    assert!(fences[0] < fences[1] && fences[1] < fences[2] && fences[2] < 1 << 53);

    let slots = |count| Options::new().slots(count);
    let plain = a.acquire("pool", &Options::new()).unwrap();
    let mut held =
        Vec::from_iter([&b, &a, &b].map(|client| client.acquire("pool", &slots(4)).unwrap()));
    assert_eq!(BTreeSet::from_iter(held.iter().map(|lock| lock.slot())), [1, 2, 3].into());
    assert!([2, 4].iter().all(|&count| b.try_lock("pool", &slots(count)).unwrap().is_none()));
    assert_eq!((plain.fence(), held[0].name()), (None, "pool"));

    drop(plain);
    held.pop();
    assert_eq!(b.status("pool").unwrap().unwrap().slots_held, 2);
    if subject.lists_keys() {
        assert_eq!(b.list("pool").unwrap()[0].slots_held, 2);
    }
    assert!(b.force_unlock("pool").unwrap());
    assert!(held.iter().all(|lock| !lock.unlock().unwrap()));

    let brief = a.acquire("leader", &at_most(secs(2)).grace(secs(3600))).unwrap();
    eventually("its time is up", || brief.is_lost());
    thread::sleep(subject.rounding() + ms(50));
    assert!(b.try_lock("leader", &Options::new()).unwrap().is_none(), "the grace keeps rivals out");
    drop(brief);
    assert!(b.try_lock("leader", &Options::new()).unwrap().is_some());
}

pub fn fair_waiters_are_served_in_order_of_arrival(subject: &Subject) {
    let (fair, served) = (Options::new().fair(true).wait(secs(60)), Mutex::new(Vec::new()));
    let clients = ["a", "b", "c", "d", "e"].map(|holder| subject.client(holder));
    let first = clients[0].acquire("job", &fair).unwrap();
    let cancelled = clients[1].to_async();
    let mut cancelled = Box::pin(cancelled.acquire("job", &fair));
    for _ in 0..20 {
        assert!(block_on(poll_once(&mut cancelled)).is_none());
        thread::sleep(ms(10));
    }
    thread::scope(|scope| {
        for (number, client) in clients.iter().enumerate().skip(1) {
            let (fair, served) = (&fair, &served);
            client.status("job").unwrap();
            scope.spawn(move || {
                client.execute_with_lock("job", fair, |_| served.lock().unwrap().push(number))
            });
            // Nothing shows that it has joined the queue, so it gets ample time to.
            thread::sleep(ms(1500));
        }
        drop((cancelled, first));
    });
    assert_eq!(served.into_inner().unwrap(), [1, 2, 3, 4]);
}
