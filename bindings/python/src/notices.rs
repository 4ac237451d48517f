//! What the core says unasked: events, losses and warnings.

use std::cell::RefCell;
use std::io;
use std::sync::OnceLock;

use log::{LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;
use tslock::binding::PerProcess;

use crate::mailbox::{Address, Letter, Mailbox};

/// Where warnings go; `_dispatch.py` has the same number.
const LOG: Address = 0;

static NOTICES: PerProcess<OnceLock<Mailbox>> = PerProcess::new();

thread_local! {
    static GATHERED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// This process's mailbox for notices. Until the first call there is none, and they are dropped.
#[pyfunction]
pub fn notices() -> io::Result<Mailbox> {
    let mailbox = Mailbox::new()?;
    Ok(NOTICES.get(|_| OnceLock::new()).get_or_init(|| mailbox).clone())
}

fn post(address: Address, letter: Letter) {
    if let Some(mailbox) = NOTICES.get(|_| OnceLock::new()).get() {
        mailbox.post(address, letter);
    }
}

/// Stands in the core for a Python callback. Dropping it tells Python to let go of the callback.
pub struct Subscription(pub Address);

impl Subscription {
    pub fn send(&self, letter: Letter) {
        post(self.0, letter);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.send(Letter::End);
    }
}

/// Runs `work`, and adds to `warnings` those that it gives on this thread. A caller logs its own,
/// so that they are out before its call returns.
pub fn gathering<T>(warnings: &mut Vec<String>, work: impl FnOnce() -> T) -> T {
    GATHERED.set(Some(Vec::new()));
    let value = work();
    warnings.extend(GATHERED.take().unwrap_or_default());
    value
}

pub fn take_over_the_log() {
    // This library has its own copy of `log`, so only a second import can have set a logger.
    let _ = log::set_logger(&Forwarder);
    log::set_max_level(LevelFilter::Warn);
}

struct Forwarder;

impl Log for Forwarder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("tslock")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            let message = record.args().to_string();
            GATHERED.with_borrow_mut(|gathered| match gathered {
                Some(warnings) => warnings.push(message),
                None => post(LOG, Letter::Warning(message)),
            });
        }
    }

    fn flush(&self) {}
}
