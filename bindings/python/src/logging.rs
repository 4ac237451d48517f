//! The core's log records, on their way to Python's `logging`.

use std::cell::RefCell;

use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::mailbox::{Address, LogRecord, Mailbox, Message};

/// Where the records of the core's own threads go; `_callbacks.py` has the same number.
const LOG: Address = 0;

thread_local! {
    static CAPTURED: RefCell<Option<Vec<LogRecord>>> = const { RefCell::new(None) };
}

/// Runs `work`, and adds to `records` those that it logs on this thread. A caller passes on its
/// own, so that they are out before its call returns.
pub fn capture<T>(records: &mut Vec<LogRecord>, work: impl FnOnce() -> T) -> T {
    CAPTURED.set(Some(Vec::new()));
    let value = work();
    records.extend(CAPTURED.take().unwrap_or_default());
    value
}

pub fn forward_to_python() {
    // This library has its own copy of `log`, so only a second import can have set a logger.
    let _ = log::set_logger(&Forwarder);
    log::set_max_level(LevelFilter::Info);
}

struct Forwarder;

impl Log for Forwarder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("tslock")
    }

    fn log(&self, record: &Record<'_>) {
        const INFO: u8 = 20;
        const WARNING: u8 = 30;
        if self.enabled(record.metadata()) {
            let level = if record.level() == Level::Info { INFO } else { WARNING };
            let record = (level, record.args().to_string());
            CAPTURED.with_borrow_mut(|captured| match captured {
                Some(records) => records.push(record),
                None => Mailbox::for_callbacks().post(LOG, Message::Log(record)),
            });
        }
    }

    fn flush(&self) {}
}
