//! A child after `fork`. It has a program to itself, so that no other test's threads are caught.

#![cfg(unix)]

mod support;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::sleep;

use support::{Server, leased, secs};
use tslock::{Client, ErrorKind};

#[test]
fn a_child_has_its_own_connections_and_threads_and_none_of_its_parents_locks() {
    let server = Server::start("memcached");
    let client = Client::connect(&server.url).unwrap();
    let parents = client.acquire("parent", &leased(secs(2))).unwrap();

    // SAFETY: the child runs only tslock and the allocator, which both allow for it, and leaves by
    // `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            assert!(!parents.is_held() && parents.is_lost() && !parents.unlock().unwrap());
            assert_eq!(parents.renew(secs(1)).unwrap_err().kind(), ErrorKind::Lost);
            assert!(client.try_lock("parent", &leased(secs(2))).unwrap().is_none());
            let own = client.acquire("child", &leased(secs(2))).unwrap();
            let holder = client.status("child").unwrap().unwrap().holder;
            assert!(holder.ends_with(&format!(":{}", std::process::id())));
            sleep(secs(3));
            assert!(own.unlock().unwrap());
            drop(parents);
            client.close();
        }));
        // SAFETY: this ends the process at once.
        unsafe { libc::_exit(outcome.is_err().into()) };
    }
    for _ in 0..1000 {
        assert!(client.status("parent").unwrap().is_some());
    }
    let mut status = -1;
    // SAFETY: `status` is valid for the call.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0);
    assert!(parents.unlock().unwrap());
}
