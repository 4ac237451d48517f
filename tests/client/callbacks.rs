//! Users' code never runs where it could hold up a renewal or another loss.

use std::sync::{Arc, Barrier, mpsc};

use tslock::{Client, Options};

use crate::support::{PATIENCE, at_most, ms};

#[test]
fn lost_callbacks_that_block_hold_up_no_other() {
    let client = Client::connect("memory:").unwrap();
    let (all_told, (sender, passed)) = (Arc::new(Barrier::new(20)), mpsc::channel());
    let watch = |number| {
        let lock = client.acquire(&format!("job-{number}"), &at_most(ms(1000))).unwrap();
        let (all_told, sender) = (all_told.clone(), sender.clone());
        lock.on_lost(move || drop(sender.send(all_told.wait())));
        lock
    };
    let _locks = Vec::from_iter((0..20).map(watch));
    passed.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn a_closure_whose_destructor_waits_on_tslock_does_not_deadlock() {
    struct CallsOnDrop(Client, mpsc::Sender<bool>);
    impl Drop for CallsOnDrop {
        fn drop(&mut self) {
            // A wait needs the timer thread.
            let refused = self.0.try_lock("held", &Options::new().wait(ms(20))).unwrap().is_none();
            self.1.send(refused).unwrap();
        }
    }
    let (client, (sender, dropped)) = (Client::connect("memory:").unwrap(), mpsc::channel());
    let _held = client.acquire("held", &Options::new()).unwrap();
    let (in_callback, in_listener) =
        (CallsOnDrop(client.clone(), sender.clone()), CallsOnDrop(client, sender));
    let other = Client::builder()
        .url("memory:")
        .on_event(move |_| _ = std::hint::black_box(&in_listener))
        .connect_async()
        .unwrap();
    let lock = futures_lite::future::block_on(other.acquire("job", &Options::new())).unwrap();
    lock.on_lost(move || drop(in_callback));
    // The release in the background then lets go of both closures.
    drop((other, lock));
    assert_eq!([(); 2].map(|()| dropped.recv_timeout(PATIENCE)), [Ok(true); 2]);
}
