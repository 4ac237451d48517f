//! The event callback.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use tslock::{Client, ErrorKind, EventKind, Options};

use crate::support::{Events, PATIENCE, Server, leased, secs};

#[test]
fn events_tell_a_locks_life_in_order() {
    let events = Events::default();
    let client = events.from(Client::builder().url("memory:").holder("me")).connect().unwrap();
    let task = |lock: &tslock::Lock| {
        client.try_lock("job", &Options::new()).unwrap();
        lock.extend(secs(1)).unwrap();
    };
    assert!(client.execute_with_lock("job", &Options::new(), task).unwrap().executed);
    let _lock = client.acquire("job", &Options::new()).unwrap();
    client.close();

    let describe = |event: &tslock::Event| {
        assert_eq!(event.name, "job");
        let holder = event.holder.as_ref().map_or(String::new(), |holder| format!(" {holder}"));
        let elapsed = event.elapsed.map_or("", |_| " timed");
        format!("{}{holder}{elapsed}{}", event.kind, event.error.as_ref().map_or("", |_| " why"))
    };
    assert_eq!(
        events.all().iter().map(describe).collect::<Vec<_>>().join(", "),
        "attempt, acquired me timed, task_started, attempt, skipped me timed, renewed, \
         task_finished timed, released timed, attempt, acquired me timed, lost why, released timed"
    );
}

#[test]
fn a_store_failure_is_an_error_event_and_no_skip() {
    let (server, events) = (Server::start("memcached"), Events::default());
    let client = events.from(Client::builder().url(&server.url)).connect().unwrap();
    server.tell("kill");
    client.try_lock("job", &Options::new()).unwrap_err();
    client.close();
    let [attempt, error] = &events.all()[..] else { panic!("{:?}", events.all()) };
    assert_eq!((attempt.kind, error.kind), (EventKind::Attempt, EventKind::Error));
    assert_eq!(error.error.as_ref().unwrap().kind(), ErrorKind::Store);
}

#[test]
fn a_stuck_or_panicking_callback_delays_no_renewal_and_no_news_of_a_loss() {
    let builder = Client::builder().url("memory:").on_event(|event| match event.kind {
        EventKind::Attempt => panic!("a callback's own bug"),
        _ => thread::sleep(PATIENCE * 2),
    });
    let client = builder.connect().unwrap();
    let [kept, stuck, told] = ["a", "b", "c"].map(|n| client.acquire(n, &leased(secs(2))).unwrap());
    let (tell, news) = mpsc::channel();
    stuck.on_lost(|| thread::sleep(PATIENCE * 2));
    told.on_lost(move || tell.send(()).unwrap());
    client.force_unlock("b").unwrap();
    thread::sleep(secs(3));
    client.force_unlock("c").unwrap();
    news.recv_timeout(PATIENCE).unwrap();
    assert!(kept.unlock().unwrap());
}

#[test]
fn a_callback_may_call_and_close_its_client() {
    let shared = Arc::new(OnceLock::<Client>::new());
    let (inside, (tell, told)) = (shared.clone(), mpsc::channel());
    let builder = Client::builder().url("memory:").timeout(secs(3600)).on_event(move |event| {
        if event.kind == EventKind::Acquired {
            let status = inside.wait().status(&event.name);
            inside.wait().close();
            tell.send(status).unwrap();
        }
    });
    let client = builder.connect().unwrap();
    let _lock = client.acquire("job", &Options::new()).unwrap();
    // Only now, since a close would end an `acquire` that is still in progress.
    shared.set(client).unwrap();
    assert!(told.recv_timeout(PATIENCE).unwrap().unwrap().is_some());
}
