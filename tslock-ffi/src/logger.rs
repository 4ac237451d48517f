//! Where the core's log goes: to a callback, or for warnings, to standard error.

use std::ffi::{c_char, c_void};
use std::fmt;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{ptr, thread};

use log::{Level, LevelFilter, Log, Metadata, Record};
use tslock::binding::os::{without_signals, write_to_stderr};

use crate::boundary::call;
use crate::callback::{CallbackTracker, UserData};
use crate::output::c_string;

/// Gets a message, on any thread and perhaps on several at once. The message has no final newline,
/// and lasts until the callback returns.
pub type tslock_log_callback =
    Option<unsafe extern "C" fn(message: *const c_char, user_data: *mut c_void)>;

struct Sink {
    callback: tslock_log_callback,
    user_data: UserData,
    callbacks: CallbackTracker,
    /// Keeps every sink reachable, so that the host's leak checker has nothing to report.
    replaced: AtomicPtr<Sink>,
}

/// Sinks are never freed, so this needs no mutex, which a fork could catch held.
struct CurrentSink(AtomicPtr<Sink>);

static WARNINGS: CurrentSink = CurrentSink(AtomicPtr::new(ptr::null_mut()));
static INFO: CurrentSink = CurrentSink(AtomicPtr::new(ptr::null_mut()));

impl CurrentSink {
    /// False if there is no callback.
    fn send(&self, message: &fmt::Arguments) -> bool {
        // SAFETY: the pointer is NULL, or to a sink that is never freed.
        while let Some(sink) = unsafe { self.0.load(Ordering::Acquire).as_ref() }
            && let Some(callback) = sink.callback
        {
            let message = c_string(&message.to_string());
            // SAFETY: the message outlives the call, and callbacks are stopped before the user's
            // data ends. If they are stopped, the sink was just replaced.
            if sink.callbacks.run(|| unsafe { callback(message.as_ptr(), sink.user_data.get()) }) {
                return true;
            }
        }
        false
    }

    fn replace(&self, callback: tslock_log_callback, user_data: *mut c_void) {
        let sink: &Sink = Box::leak(Box::new(Sink {
            callback,
            user_data: UserData::new(user_data),
            callbacks: CallbackTracker::new(),
            replaced: AtomicPtr::default(),
        }));
        let replaced = self.0.swap(ptr::from_ref(sink).cast_mut(), Ordering::AcqRel);
        sink.replaced.store(replaced, Ordering::Relaxed);
        // SAFETY: the pointer is NULL, or to a sink that is never freed.
        if let Some(replaced) = unsafe { replaced.as_ref() } {
            replaced.callbacks.stop();
        }
    }
}

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= Level::Info && metadata.target().starts_with("tslock")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        if record.level() == Level::Info {
            INFO.send(record.args());
        } else if !WARNINGS.send(record.args()) {
            write_to_standard_error(format!("tslock: {}\n", record.args()));
        }
    }

    fn flush(&self) {}
}

pub fn install() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

/// Writes from a thread that has signals blocked: if the reader is gone, the SIGPIPE ends with it.
fn write_to_standard_error(line: String) {
    let write = move || write_to_stderr(&line);
    if let Ok(writer) = without_signals(|| thread::Builder::new().spawn(write)) {
        let _ = writer.join();
    }
}

/// Sends the process's warnings to a callback: lost locks, failures in the background, and having
/// no URL. NULL restores the default, which is standard error.
///
/// user_data must last until the next call to this, after which the callback no longer runs. Any
/// thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_set_logger(callback: tslock_log_callback, user_data: *mut c_void) {
    call(|| {
        WARNINGS.replace(callback, user_data);
        Ok(())
    });
}

/// Sends the process's info-level messages to a callback: each skip, with its reason. NULL restores
/// the default, which drops them.
///
/// user_data must last until the next call to this, after which the callback no longer runs. Any
/// thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_set_info_logger(
    callback: tslock_log_callback,
    user_data: *mut c_void,
) {
    call(|| {
        INFO.replace(callback, user_data);
        Ok(())
    });
}
