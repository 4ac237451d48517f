//! Whatever another program has stored, no call panics, and an operator can mend it.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tslock_backends::memory::Table;
use tslock_engine::{ClientHandle, Settings};
use tslock_rules::Instant;
use tslock_runtime::{Host, ManualClock, lock};
use tslock_store::api::{Capabilities, Connection, Failure, Key, Kind, Op, Record, Request};
use tslock_store::api::{Risk, Store, digest, one_at_a_time};
use uuid::Uuid;

use crate::{CheckOptions, Client, ErrorKind, Options, Result};

const NAME: &str = "job";
const HOUR: Duration = Duration::from_secs(3600);
/// 2026-03-03T09:00:00Z.
const NOW: Duration = Duration::from_secs(1_772_528_400);

/// `bytes` is stored as each of a job's side records, and its last line as the tick record.
pub fn side_records(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (document, tick) = text.rsplit_once('\n').unwrap_or((&text, &text));
    let clock = Arc::new(ManualClock::starting_at(SystemTime::UNIX_EPOCH + NOW));
    // Only a store that can't list has an index.
    let lists = bytes.len().is_multiple_of(2);
    let store = Planted { table: Arc::default(), clock: clock.clone(), lists };
    let value = Some(Arc::from(document));
    let own = [Kind::Runs, Kind::Fence, Kind::Queue, Kind::Slots].map(|kind| (kind, NAME));
    let others = [(Kind::Once, "job#v1"), (Kind::Index, &digest(NAME)[..1])];
    for (kind, name) in own.into_iter().chain(others) {
        store.plant(kind, name, Op::Replace { expected: None, value: value.clone(), ttl: None });
    }
    let record =
        Record { holder: tick.into(), token: Uuid::max(), acquired_at: clock.wall_clock() };
    store.plant(Kind::Tick, NAME, Op::Take { record, ttl: HOUR });

    use_and_mend(&Client(ClientHandle::on(clock.clone(), Settings::new(Arc::new(store)), None)));
    // The timers would keep the client alive.
    clock.catch_up(clock.now() + HOUR);
}

/// `bytes` is put in place of each file that a job has in `folder`, which is emptied first.
pub fn files(bytes: &[u8], folder: &Path) {
    let _ = std::fs::remove_dir_all(folder);
    let client = Client::connect(&format!("file://{}", folder.display())).unwrap();
    let kept = Options::new().keep_for(HOUR).lock_at_most_for(HOUR).lock_at_least_for(HOUR);
    assert!(client.run(NAME, &kept, |_| Ok::<_, ()>(())).unwrap().value.is_some());
    let entries = [folder, &folder.join("records")].map(|it| it.read_dir().unwrap());
    for path in entries.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        if path.is_file() {
            std::fs::write(path, bytes).unwrap();
        }
    }
    look(&client);
    blames_the_store(client.run(NAME, &kept, |_| Ok::<_, ()>(())));
    mend(&client);
}

fn use_and_mend(client: &Client) {
    look(client);
    let plain = Options::new();
    for options in [
        plain.clone().schedule("0 9 * * *").timezone("UTC").attempts(3),
        plain.clone().once("v1"),
        plain.clone().tick(HOUR).attempts(2),
        plain.clone().fence(true).keep_for(HOUR),
        plain.clone().slots(3),
        plain.fair(true).wait(Duration::from_millis(20)),
    ] {
        blames_the_store(client.run(NAME, &options, |_| Err::<(), _>(())));
    }
    look(client);
    mend(client);
}

fn look(client: &Client) {
    blames_the_store(client.status(NAME));
    blames_the_store(client.history(NAME));
    blames_the_store(client.list(""));
    blames_the_store(client.check(None, &CheckOptions::new().max_age(HOUR)));
    blames_the_store(client.prune());
}

fn mend(client: &Client) {
    client.force_unlock(NAME).unwrap();
    client.forget(NAME, None).unwrap();
    client.forget(NAME, Some("v1")).unwrap();
    let outcome = client.run(NAME, &Options::new().once("v1"), |_| Ok::<_, ()>(())).unwrap();
    assert!(outcome.value.is_some(), "skipped: {:?}", outcome.reason);
}

#[track_caller]
fn blames_the_store<T>(result: Result<T>) {
    if let Err(error) = result {
        assert_eq!(error.kind(), ErrorKind::Store, "{error}");
    }
}

#[derive(Clone)]
struct Planted {
    table: Arc<Mutex<Table>>,
    clock: Arc<ManualClock>,
    lists: bool,
}

impl Planted {
    fn plant(&self, kind: Kind, name: &str, op: Op) {
        let key = Table::key(kind, &kind.namespace("default"), name).into();
        let (now, wall_clock) = (self.clock.now(), self.clock.wall_clock());
        assert!(
            lock(&self.table)
                .apply(&Request::new(&key, op), now, wall_clock)
                .unwrap()
                .has_written()
        );
    }
}

impl Store for Planted {
    fn servers(&self) -> Vec<String> {
        vec!["the planted store".to_owned()]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { lists: self.lists, ..Capabilities::default() }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(Table::key(kind, namespace, name))
    }

    fn connect(&self, _: usize, _: Instant) -> Result<Box<dyn Connection>, Failure> {
        let Self { table, clock, .. } = self.clone();
        Ok(one_at_a_time(move |it, _| lock(&table).apply(it, clock.now(), clock.wall_clock())))
    }

    fn risks(&self, _: usize, _: Instant) -> Result<Vec<Risk>, Failure> {
        Ok(Vec::new())
    }
}
