//! Living in another program's process: its runtime, its forks, its signals and its limits.

use std::process::{self, Command};
use std::{env, thread};

use futures_lite::future;
use tokio::runtime::Builder;
use tslock::Options;

use crate::support::{Server, eventually, leased, ms, secs};
use crate::usage::{descriptors, threads};
use crate::{at, builder, connect};

/// Runs the calling test in a process of its own, where no other test's threads are.
fn alone(test: impl FnOnce()) {
    if env::var_os("TSLOCK_TEST_ALONE").is_some() {
        return test();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]).env("TSLOCK_TEST_ALONE", "1");
    let output = command.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
}

fn sdk_threads() -> usize {
    threads(process::id()).iter().filter(|name| name.starts_with("tslock-couch")).count()
}

#[test]
fn clients_work_and_are_dropped_inside_an_applications_runtime() {
    let server = Server::start("couchbase");
    // With no timers or sockets turned on, the SDK would panic if it used either of these.
    for mut runtime in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let (runtime, url) = (runtime.build().unwrap(), server.url.clone());
        let task = runtime.spawn(async move {
            let client = connect(&url);
            // More calls than a task's budget allows without yielding.
            for _ in 0..150 {
                assert!(client.acquire("job", &Options::new()).unwrap().unlock().unwrap());
            }
            let lock = client.to_async().acquire("job", &Options::new()).await.unwrap();
            assert!(lock.unlock().await.unwrap());
            drop(lock);
            connect(&url.replace("/locks", "/ephemeral")).status("job").unwrap()
        });
        assert_eq!(runtime.block_on(task).unwrap(), None);
    }
}

#[test]
fn a_silent_node_holds_up_no_lock_on_another() {
    let server = Server::start("couchbase");
    let client = connect(&server.url).to_async();
    let stuck = async { panic!("it ended first: {:?}", client.status("on a silent node").await) };
    let healthy = async {
        client.status("job").await.unwrap(); // Logging in may take longer than the lease.
        let lock = client.acquire("job", &leased(secs(2))).await.unwrap();
        thread::sleep(secs(3));
        lock.unlock().await.unwrap()
    };
    assert!(future::block_on(future::or(stuck, healthy)));
}

#[test]
fn a_lease_outlives_the_runtime_that_took_it() {
    let server = Server::start("couchbase");
    let client = connect(&server.url);
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let lock = runtime.block_on(async { client.acquire("job", &leased(secs(4))).unwrap() });
    drop(runtime);
    thread::sleep(secs(5));
    assert!(lock.unlock().unwrap());
}

#[test]
#[cfg(unix)]
fn a_forked_child_has_its_own_connections_and_leaves_the_parents_lock_alone() {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    alone(|| {
        let server = Server::start("couchbase");
        let client = connect(&server.relay_url());
        let lock = client.acquire("parent", &crate::support::at_most(secs(600))).unwrap();
        let connections = || server.tell("relay.connections").as_u64().unwrap();
        let before = connections();
        // SAFETY: the child runs only this test's code, and leaves by `_exit`.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let passed = catch_unwind(AssertUnwindSafe(|| {
                assert!(client.try_lock("parent", &Options::new()).unwrap().is_none());
                let own = client.acquire("child", &leased(secs(2))).unwrap();
                thread::sleep(ms(2500));
                assert!(own.unlock().unwrap());
                drop((lock, own));
                client.close();
                drop(client);
            }));
            // SAFETY: it ends the child without running the parent's exit handlers.
            unsafe { libc::_exit(passed.is_err().into()) };
        }
        let mut status = -1;
        eventually("the child ends", || {
            assert!(client.acquire("meanwhile", &Options::new()).unwrap().unlock().unwrap());
            // SAFETY: it writes only to `status`.
            unsafe { libc::waitpid(child, &mut status, libc::WNOHANG) == child }
        });
        assert_eq!(status, 0);
        assert!(connections() > before);
        assert!(lock.unlock().unwrap());
    });
}

#[test]
fn many_clients_share_one_thread_and_leave_nothing_behind() {
    alone(|| {
        let server = Server::start("couchbase");
        let used = |number| {
            let client = builder(&server.url).env(format!("env-{number}")).connect().unwrap();
            assert!(client.acquire("job", &Options::new()).unwrap().unlock().unwrap());
            client
        };
        // tokio keeps a pair of descriptors from its first runtime on.
        let at_rest = descriptors() + 2;
        let is_at_rest = || sdk_threads() == 0 && descriptors() <= at_rest;

        let clients: Vec<_> = (0..100).map(used).collect();
        assert_eq!(sdk_threads(), 1);
        assert!(descriptors() < at_rest + 10);
        clients.iter().for_each(tslock::Client::close);
        eventually("closed clients let go", is_at_rest);

        (0..20).map(used).for_each(drop);
        eventually("dropped clients let go", is_at_rest);

        let misspelt = builder(&at(&server, "lokcs")).timeout(ms(500)).connect().unwrap();
        misspelt.try_lock("job", &Options::new()).unwrap_err();
        eventually("the SDK stops looking for the bucket", is_at_rest);
    });
}

#[test]
#[cfg(unix)]
fn the_sdk_writes_to_its_sockets_where_sigpipe_is_blocked() {
    alone(|| {
        let server = Server::start("couchbase");
        let client = connect(&server.url);
        client.status("job").unwrap();
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let mut statuses = threads.flat_map(|it| std::fs::read_to_string(it.path().join("status")));
        let status = statuses.find(|status| status.contains("tslock-couch")).unwrap();
        let blocked = status.lines().find_map(|line| line.strip_prefix("SigBlk:")).unwrap();
        let blocked = u64::from_str_radix(blocked.trim(), 16).unwrap();
        assert_ne!(blocked & 1 << (libc::SIGPIPE - 1), 0);
    });
}
