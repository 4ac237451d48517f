//! Hooks that only a binding uses.

use std::sync::mpsc;
use std::thread::sleep;
use std::time::Duration;

use tslock::binding::{block_on, connect};
use tslock::{Client, EventKind, Options};

#[test]
fn a_weak_core_stops_the_leases_of_a_dropped_client_and_keeps_nothing_alive() {
    let core = connect(Client::builder().url("memory:")).unwrap();
    let weak = core.downgrade().unwrap();
    let lock = block_on(core.acquire("job", &Options::new())).unwrap();
    drop(core);
    assert!(lock.is_held() && !weak.is_gone());

    weak.abandon();
    assert!(!lock.is_held());
    drop(lock);
    assert!(weak.is_gone());
}

#[test]
fn flush_waits_for_the_events_so_far() {
    let (sender, kinds) = mpsc::channel();
    let builder = Client::builder().url("memory:").timeout(Duration::from_secs(30));
    let core = connect(builder.on_event(move |event| {
        sleep(Duration::from_millis(20));
        let _ = sender.send(event.kind);
    }))
    .unwrap();
    block_on(core.acquire("job", &Options::new())).unwrap();
    block_on(core.flush());
    assert_eq!(kinds.try_iter().collect::<Vec<_>>(), [EventKind::Attempt, EventKind::Acquired]);
}
