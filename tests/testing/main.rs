//! The testing kit, and on its clock, the rules for jobs. Python and Node test only what their
//! wrappers add.

#![cfg(feature = "testing")]

mod alarms;
mod defaults;
mod kit;
mod operating;
mod schedules;

use std::pin::Pin;
use std::sync::Once;
use std::time::{Duration, SystemTime};

use futures_lite::future::{block_on, pending, poll_once};
use tslock::testing::Store;
use tslock::{AsyncClient, CheckOptions, Client, JobState, Options, Outcome, Reason};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(24 * 3600);

fn pair(store: &Store) -> (Client, Client) {
    (store.connect("a").unwrap(), store.connect("b").unwrap())
}

/// A store whose clock only the test moves.
fn still() -> Store {
    Store::builder().auto_advance(false).build().unwrap()
}

fn since(store: &Store, start: SystemTime) -> Duration {
    store.now().duration_since(start).unwrap()
}

fn time(text: &str) -> SystemTime {
    text.parse::<jiff::Timestamp>().unwrap().try_into().unwrap()
}

fn once(key: &str) -> Options {
    Options::new().once(key)
}

fn on(expression: &str) -> Options {
    Options::new().schedule(expression).timezone("UTC")
}

/// Gives why the call was skipped.
fn succeed(client: &Client, options: &Options) -> Option<Reason> {
    client.run("job", options, |_| Ok::<_, ()>(())).unwrap().reason
}

fn fail(client: &Client, options: &Options) {
    assert!(client.run("job", options, |_| Err::<(), _>(())).unwrap().executed);
}

fn state(client: &Client) -> JobState {
    client.check(Some(&["job"]), &CheckOptions::new()).unwrap()[0].state
}

type Ended = tslock::Result<Outcome<Result<(), ()>>>;

/// A call that goes on beside the test.
struct Call {
    future: Pin<Box<dyn Future<Output = Ended>>>,
    ended: Option<Ended>,
}

impl Call {
    fn with<F>(
        client: &Client,
        options: &Options,
        task: impl FnOnce(tslock::AsyncLock) -> F + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), ()>>,
    {
        let (client, options): (AsyncClient, _) = (client.to_async(), options.clone());
        let future = Box::pin(async move { client.run("job", &options, task).await });
        let mut call = Self { future, ended: None };
        call.ended();
        call
    }

    /// Its task succeeds as soon as it starts.
    fn quick(client: &Client, options: &Options) -> Self {
        Self::with(client, options, async |_| Ok(()))
    }

    /// Its task ends with what it is sent.
    fn slow(
        client: &Client,
        options: &Options,
    ) -> (Self, futures_channel::oneshot::Sender<Result<(), ()>>) {
        let (end, ending) = futures_channel::oneshot::channel();
        (Self::with(client, options, async |_| ending.await.unwrap()), end)
    }

    /// Its task never ends.
    fn hung(client: &Client, options: &Options) -> Self {
        Self::with(client, options, |_| pending())
    }

    /// Lets it get as far as it can.
    fn ended(&mut self) -> Option<&Ended> {
        for _ in 0..50 {
            self.ended = self.ended.take().or_else(|| block_on(poll_once(&mut self.future)));
        }
        self.ended.as_ref()
    }

    fn outcome(&mut self) -> Outcome<Result<(), ()>> {
        self.ended().expect("it is still waiting").clone().unwrap()
    }
}

/// Keeps the warnings that name a job of a test's own, whichever thread logs them.
struct Log(std::sync::Mutex<Vec<String>>);
static LOG: Log = Log(std::sync::Mutex::new(Vec::new()));

impl log::Log for Log {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

/// Takes the warnings so far about the job `name`. The first call starts the log.
fn warnings(store: &Store, name: &str) -> Vec<String> {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        log::set_logger(&LOG).map(|()| log::set_max_level(log::LevelFilter::Warn)).unwrap()
    });
    store.advance(Duration::ZERO).unwrap();
    LOG.0.lock().unwrap().extract_if(.., |line| line.contains(&format!("{name:?}"))).collect()
}
