//! Which thread gets a client's I/O, for how long, and which calls a failed connection fails.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, ThreadId};
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::{Host, Job, Scheduler, Step, ThreadPool, block_on, lock};

use super::{Dispatcher, Pending, do_local_io, has_local_io};
use crate::api::{Answer, Capabilities, Connection, Failure, FailureKind, Key, Kind, Op, Reply};
use crate::api::{Request, Risk, Store, Ticket};

/// A server and a machine in one, whose clock moves only when told.
#[derive(Default)]
struct World {
    now: Mutex<Instant>,
    round_trip: Mutex<Duration>,
    scheduler: Scheduler,
    /// Whether the server answers only a connection that waits for it.
    is_late: AtomicBool,
    last_reader: Mutex<Option<ThreadId>>,
    /// Workers for the test to step, if it wants them.
    kept_jobs: Mutex<Option<Vec<Job>>>,
    /// What happens during the next attempt to connect, and how that fails.
    next_refusal: Mutex<Option<Box<dyn FnOnce() -> Failure + Send>>>,
}

struct FakeStore(Arc<World>);

struct FakeConnection {
    world: Arc<World>,
    tickets: Vec<Ticket>,
    is_nonblocking: bool,
}

impl World {
    fn advance(&self, by: Duration) {
        let now = self.now() + by;
        *lock(&self.now) = now;
        while self.scheduler.step(now) {}
    }

    fn was_read_here(&self) -> bool {
        *lock(&self.last_reader) == Some(thread::current().id())
    }
}

impl Host for World {
    fn now(&self) -> Instant {
        *lock(&self.now)
    }

    fn wall_clock(&self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH
    }

    fn random(&self) -> u128 {
        0
    }

    fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    /// It waits for the thread, so that each test goes the same way every time.
    fn start_job(&self, _threads: &Arc<ThreadPool>, mut job: Job) -> std::io::Result<()> {
        if let Some(kept) = &mut *lock(&self.kept_jobs) {
            kept.push(job);
            return Ok(());
        }
        thread::spawn(move || while job() != Step::Finished {}).join().unwrap();
        Ok(())
    }
}

impl Store for FakeStore {
    fn servers(&self) -> Vec<String> {
        vec!["a fake".to_owned()]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    fn key(&self, kind: Kind, _namespace: &str, name: &str) -> tslock_rules::Result<Key> {
        Ok(Key::new(kind, name, name.to_owned()))
    }

    fn connect(&self, _server: usize, _deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        let (world, refusal) = (self.0.clone(), lock(&self.0.next_refusal).take());
        if let Some(refusal) = refusal {
            return Err(refusal());
        }
        Ok(Box::new(FakeConnection { world, tickets: Vec::new(), is_nonblocking: false }))
    }

    fn risks(&self, _server: usize, _deadline: Instant) -> Result<Vec<Risk>, Failure> {
        Ok(Vec::new())
    }
}

impl Connection for FakeConnection {
    fn has_room(&self, _op: &Op, _in_flight: usize) -> bool {
        true
    }

    fn send(&mut self, ticket: Ticket, _request: Request, _deadline: Instant) {
        self.tickets.push(ticket);
    }

    fn receive(&mut self, _deadline: Instant) -> Result<Option<(Ticket, Answer)>, Failure> {
        if self.is_nonblocking && self.world.is_late.load(Ordering::Relaxed) {
            return Ok(None);
        }
        *lock(&self.world.last_reader) = Some(thread::current().id());
        self.world.advance(*lock(&self.world.round_trip));
        Ok(self.tickets.pop().map(|ticket| (ticket, Ok(Reply::Inspect(None)))))
    }

    fn is_alive(&mut self) -> bool {
        true
    }

    fn set_nonblocking(&mut self, is_nonblocking: bool) -> bool {
        self.is_nonblocking = is_nonblocking;
        true
    }
}

/// An event loop on this thread, with one connection that a first call has opened.
fn connected(round_trip: Duration) -> (Arc<World>, Dispatcher) {
    let world = Arc::new(World { round_trip: Mutex::new(round_trip), ..World::default() });
    let store: Arc<dyn Store> = Arc::new(FakeStore(world.clone()));
    let dispatcher = Dispatcher::new(&store, &(world.clone() as Arc<dyn Host>));
    do_local_io();
    expect_answer(submit(&world, &dispatcher));
    assert!(!world.was_read_here(), "connecting can block");
    (world, dispatcher)
}

fn submit<'a>(world: &World, dispatcher: &'a Dispatcher) -> Pending<'a> {
    let key = Arc::new(Key::new(Kind::Lock, "job", "job".to_owned()));
    let deadline = world.now() + Duration::from_secs(2);
    dispatcher.submit(Request::new(&key, Op::Inspect), deadline)
}

#[track_caller]
fn expect_answer(pending: Pending<'_>) {
    let answer = block_on(futures_lite::future::poll_once(pending.answer()));
    assert!(matches!(answer, Some(Ok(Reply::Inspect(None)))), "{answer:?}");
}

const NEAR: Duration = Duration::from_micros(50);

#[test]
fn a_loop_does_its_own_io_with_a_server_that_is_near() {
    let (world, dispatcher) = connected(NEAR);
    let calls = [submit(&world, &dispatcher), submit(&world, &dispatcher)];
    assert!(has_local_io());
    do_local_io();
    calls.into_iter().for_each(expect_answer);
    assert!(world.was_read_here() && !has_local_io());
}

#[test]
fn a_thread_waits_for_a_server_that_is_far() {
    let (world, dispatcher) = connected(Duration::from_millis(1));
    expect_answer(submit(&world, &dispatcher));
    assert!(!world.was_read_here() && !has_local_io());
}

#[test]
fn a_thread_takes_over_from_a_loop_that_is_blocked() {
    let (world, dispatcher) = connected(NEAR);
    let call = submit(&world, &dispatcher);
    world.advance(Duration::from_millis(5));
    expect_answer(call);
    do_local_io();
    assert!(!world.was_read_here() && !has_local_io());
}

#[test]
fn a_thread_waits_for_a_late_answer_and_for_the_next_few() {
    let (world, dispatcher) = connected(NEAR);
    world.is_late.store(true, Ordering::Relaxed);
    let call = submit(&world, &dispatcher);
    do_local_io();
    assert!(has_local_io());
    world.advance(Duration::from_millis(1));
    do_local_io();
    expect_answer(call);
    expect_answer(submit(&world, &dispatcher));

    world.advance(Duration::from_millis(10));
    let call = submit(&world, &dispatcher);
    assert!(has_local_io());
    world.is_late.store(false, Ordering::Relaxed);
    do_local_io();
    expect_answer(call);
}

#[test]
fn a_worker_with_a_slow_server_gives_up_its_thread_after_each_answer() {
    let round_trip = Duration::from_millis(50);
    let (world, dispatcher) = connected(round_trip);
    *lock(&world.kept_jobs) = Some(Vec::new());
    let calls = [(); 10].map(|()| submit(&world, &dispatcher));
    let mut worker = lock(&world.kept_jobs).take().unwrap().pop().unwrap();
    for _ in &calls {
        let before = world.now();
        assert_eq!(worker(), Step::Progressed);
        assert_eq!(before.until(world.now()), round_trip);
    }
    assert_eq!(worker(), Step::Finished);
    calls.into_iter().for_each(expect_answer);
}

/// The answers to a call whose connection fails so, and to one that is made before that is known.
fn answers_around(refusal: Failure) -> [Answer; 2] {
    let (world, dispatcher) = connected(Duration::from_millis(1));
    dispatcher.close_idle_connections();
    let ((refused, is_refused), (go_on, may_go_on)) = (mpsc::channel(), mpsc::channel());
    *lock(&world.next_refusal) = Some(Box::new(move || {
        refused.send(()).unwrap();
        may_go_on.recv().unwrap();
        refusal
    }));
    let calls = thread::scope(|scope| {
        let first = scope.spawn(|| submit(&world, &dispatcher));
        is_refused.recv().unwrap();
        world.advance(Duration::from_millis(1));
        let second = submit(&world, &dispatcher);
        go_on.send(()).unwrap();
        [first.join().unwrap(), second]
    });
    calls.map(|call| block_on(call.answer()))
}

#[test]
fn a_call_is_not_failed_by_a_refusal_that_may_be_older_than_it() {
    let answers = answers_around(Failure::new("can't be reached"));
    assert!(matches!(answers, [Err(_), Ok(Reply::Inspect(None))]), "{answers:?}");
}

#[test]
fn a_denied_login_fails_every_call_that_waited_for_it() {
    let answers = answers_around(Failure::new("denies the login").kind(FailureKind::Denied));
    assert!(matches!(answers, [Err(_), Err(_)]), "{answers:?}");
}
