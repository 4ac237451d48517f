//! Whatever a server sends, from its greeting on, its backend doesn't panic, and nothing that it
//! passes on can drive a terminal.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tslock_backends::open::open;
use tslock_rules::Instant;
use tslock_store::api::{Answer, Connection, Kind, Op, Record, Reply, Request, Store, Taken};
use tslock_store::net::replay;
use uuid::Uuid;

/// No socket is opened to these, nor to any server that a reply names.
const URLS: [&str; 9] = [
    "redis://server",
    "redis+sentinel://server/main",
    "redis+cluster://server",
    "postgres://app:secret@server/db?sslmode=disable",
    "mysql://app:secret@server/db?ssl-mode=disabled",
    "etcd://server",
    "kubernetes:?kubeconfig=FILE",
    "mongodb://server",
    "dynamodb://id:secret@locks?region=local&endpoint=http://server",
];
const KUBECONFIG: &str = "{current-context: a, contexts: [{name: a, context: {cluster: a}}], \
    clusters: [{name: a, cluster: {server: 'http://server'}}]}";
/// Stands between what one connection gets and what the next does.
const NEXT: &[u8] = b"<next>";
const PATIENCE: Duration = Duration::from_secs(5);
const TTL: Duration = Duration::from_secs(30);

/// The first byte picks the store, and the rest is what its server sends. `folder` is scratch.
pub fn server_replies(bytes: &[u8], folder: &Path) {
    let Some((&choice, mut rest)) = bytes.split_first() else { return };
    let mut connections = Vec::new();
    while let Some(at) = rest.windows(NEXT.len()).position(|window| window == NEXT) {
        connections.push(&rest[..at]);
        rest = &rest[at + NEXT.len()..];
    }
    replay::set(connections.into_iter().chain([rest]), folder);
    let file = folder.join("kubeconfig");
    if !file.exists() {
        std::fs::write(&file, KUBECONFIG).unwrap();
    }
    converse(&URLS[usize::from(choice) % URLS.len()].replace("FILE", &file.to_string_lossy()));
}

/// Asks for each operation and then what `doctor` does. The seeds are real servers' answers to this.
pub fn converse(url: &str) {
    let (store, deadline) = (open(url).unwrap().store, tslock_runtime::now() + PATIENCE);
    match store.connect(0, deadline) {
        Ok(mut connection) => {
            let answers = (0..).zip(requests(&*store)).map_while(|(ticket, request)| {
                connection.send(ticket, request, deadline);
                receive(&mut *connection, deadline)
            });
            answers.for_each(check);
        }
        Err(failure) => check(Err(failure)),
    }
    match store.risks(0, deadline) {
        Ok(risks) => risks.iter().for_each(|risk| check_text(&risk.problem)),
        Err(failure) => check(Err(failure)),
    }
    store.details(0, deadline).iter().for_each(|detail| check_text(detail));
}

/// `None` once the connection has ended.
fn receive(connection: &mut dyn Connection, deadline: Instant) -> Option<Answer> {
    while tslock_runtime::now() < deadline {
        match connection.receive(deadline) {
            Ok(None) => {}
            Ok(Some((_, answer))) => return Some(answer),
            Err(failure) => {
                check(Err(failure));
                break;
            }
        }
    }
    None
}

fn check(answer: Answer) {
    match answer {
        Ok(Reply::Take(Taken::Held(entry)) | Reply::Inspect(Some(entry))) => {
            check_text(&entry.holder)
        }
        Ok(_) => {}
        Err(failure) => {
            check_text(&failure.message);
            failure.hint.iter().for_each(|hint| check_text(hint));
        }
    }
}

#[track_caller]
fn check_text(text: &str) {
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
}

fn requests(store: &dyn Store) -> Vec<Request> {
    let namespace = |kind: Kind| kind.namespace("default").into_owned();
    let [lock, runs] = [Kind::Lock, Kind::Runs]
        .map(|kind| Arc::new(store.key(kind, &namespace(kind), "job").unwrap()));
    let [ours, rivals] = [1, 2].map(|token| Record {
        holder: "web".into(),
        token: Uuid::from_u128(token),
        acquired_at: SystemTime::UNIX_EPOCH,
    });
    let mut ops = vec![
        (&lock, Op::Take { record: ours.clone(), ttl: TTL }),
        (&lock, Op::Take { record: rivals, ttl: TTL }),
        (&lock, Op::Extend { token: ours.token, record: ours.clone(), ttl: TTL }),
        (&lock, Op::Inspect),
        (&runs, Op::Replace { expected: None, value: Some("{}".into()), ttl: Some(TTL) }),
        (&runs, Op::Read),
    ];
    for key in [&lock, &runs] {
        let (namespace, prefix) = (namespace(key.kind), String::new());
        if store.capabilities().needs_pruning {
            ops.push((key, Op::Prune { namespace: namespace.clone(), cursor: None }));
        }
        ops.push((key, Op::List { namespace, prefix, cursor: None }));
    }
    ops.extend([(&lock, Op::Release { record: ours, keep: TTL }), (&lock, Op::Clear)]);
    ops.into_iter().map(|(key, op)| Request::new(key, op)).collect()
}
