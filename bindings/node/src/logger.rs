//! Sends the core's log to JavaScript.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::queue::{MessageQueue, Notice};

/// Every JavaScript thread that has loaded the addon, oldest first.
struct Readers(Mutex<Vec<(ThreadId, Arc<MessageQueue>)>>);

static READERS: Readers = Readers(Mutex::new(Vec::new()));

/// Info records are made only once some thread wants them, since every skip has one.
pub fn add_reader(queue: &Arc<MessageQueue>, wants_info: bool) {
    // The addon has its own copy of `log`, so only an earlier call of this can have set a logger.
    let _ = log::set_logger(&READERS);
    let (mut readers, wanted) =
        (READERS.lock(), if wants_info { LevelFilter::Info } else { LevelFilter::Warn });
    log::set_max_level(log::max_level().max(wanted));
    readers.push((thread::current().id(), queue.clone()));
}

pub fn remove_reader(queue: &Arc<MessageQueue>) {
    READERS.lock().retain(|(_, reader)| !Arc::ptr_eq(reader, queue));
}

impl Readers {
    fn lock(&self) -> MutexGuard<'_, Vec<(ThreadId, Arc<MessageQueue>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Log for Readers {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= log::max_level() && metadata.target().starts_with("tslock")
    }

    /// A record from one of the core's threads names no client, so the oldest thread gets it.
    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let (readers, here) = (self.lock(), thread::current().id());
        let own = readers.iter().rfind(|(thread, _)| *thread == here);
        if let Some((_, queue)) = own.or(readers.first()) {
            let is_warning = record.level() <= Level::Warn;
            queue.post(Notice::Log { is_warning, text: record.args().to_string() });
        }
    }

    fn flush(&self) {}
}
