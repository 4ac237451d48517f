//! Puts one question to several servers at once, over connections that it keeps.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::{ThreadPool, lock};
use tslock_store::api::{Connection, Failure, FailureKind};
use tslock_store::url::HostPort;

use crate::redis::connection::RedisConnection;
use crate::redis::settings::Settings;

/// It is the same however little time the caller has, since one server's word can be a veto.
const PATIENCE: Duration = Duration::from_secs(1);
const MOST_THREADS: usize = 128;

type Question<T> = dyn Fn(&mut RedisConnection, &HostPort) -> Result<T, Failure> + Send + Sync;

pub struct Witnesses {
    settings: Arc<Settings>,
    /// By address.
    known: Mutex<HashMap<String, Arc<Mutex<Witness>>>>,
}

#[derive(Default)]
struct Witness {
    connection: Option<RedisConnection>,
    /// Whether it let its last question run out. It is then asked one at a time, and not waited for.
    is_silent: bool,
    open_questions: u32,
}

impl Witnesses {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, known: Mutex::default() }
    }

    /// Adds to `answers` until they are enough, or no more are to be expected.
    pub fn ask<T: Send + 'static>(
        &self,
        servers: &[HostPort],
        question: &Arc<Question<T>>,
        answers: &mut Vec<(HostPort, T)>,
        are_enough: impl Fn(&[(HostPort, T)]) -> bool,
    ) {
        let ((tell, told), by) = (mpsc::channel(), tslock_runtime::now() + PATIENCE);
        let (threads, mut awaited) = (ThreadPool::named("ask Redis witnesses", MOST_THREADS), 0);
        for server in servers {
            let witness = lock(&self.known).entry(server.to_string()).or_default().clone();
            let mut state = lock(&witness);
            if state.is_silent && state.open_questions > 0 {
                continue;
            }
            let is_awaited = !state.is_silent;
            state.open_questions += 1;
            drop(state);
            let (server, settings) = (server.clone(), self.settings.clone());
            let (tell, question, asked) = (tell.clone(), question.clone(), witness.clone());
            let started = threads.run(move || {
                let answer = put(&*question, &asked, &server, &settings, by);
                let _ = tell.send((is_awaited, answer.ok().map(|answer| (server, answer))));
            });
            match started {
                Ok(()) => awaited += usize::from(is_awaited),
                Err(_) => lock(&witness).open_questions -= 1,
            }
        }
        drop(tell);
        while awaited > 0
            && !are_enough(answers)
            && let Ok((was_awaited, answer)) = told.recv_timeout(tslock_runtime::now().until(by))
        {
            awaited -= usize::from(was_awaited);
            answers.extend(answer);
        }
        answers.extend(told.try_iter().filter_map(|(_, answer)| answer));
    }
}

fn put<T>(
    question: &Question<T>,
    witness: &Mutex<Witness>,
    server: &HostPort,
    settings: &Arc<Settings>,
    by: Instant,
) -> Result<T, Failure> {
    let kept = lock(witness).connection.take().and_then(|mut it| it.is_alive().then_some(it));
    let open = || RedisConnection::open(&settings.endpoint(server), settings, by);
    let answered = kept.map_or_else(open, Ok).and_then(|mut connection| {
        connection.flush(by)?;
        Ok((question(&mut connection, server)?, connection))
    });
    let mut witness = lock(witness);
    witness.open_questions -= 1;
    witness.is_silent = answered.as_ref().is_err_and(|it| it.kind == FailureKind::TimedOut);
    let (answer, connection) = answered?;
    witness.connection = Some(connection);
    Ok(answer)
}
