//! The running command.

use std::cell::OnceCell;
use std::ffi::{OsString, c_int};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::process::{self, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use tslock::binding::os::program;
use windows_sys::Win32::System::Threading::WaitForSingleObject;

use super::console::{self, Signals};
use super::job::JobObject;
use crate::error::LOST;
use crate::process::Variables;

/// How often to look at the lock, and for survivors of a command that is being ended.
const CHECK: Duration = Duration::from_millis(20);

/// What ends the command if tslock can't. Dropping it leaves whatever is still running to itself.
pub struct Supervisor {
    job: JobObject,
    words: Vec<OsString>,
    time_left: OnceCell<Box<dyn Fn() -> Duration>>,
}

impl Supervisor {
    /// # Safety
    ///
    /// As on Unix, though here nothing forks.
    pub unsafe fn start(command: &[OsString], _kill_after: Duration) -> io::Result<Self> {
        Ok(Self { job: JobObject::new()?, words: command.to_vec(), time_left: OnceCell::new() })
    }

    /// Has the wait for the command give up when `time_left` runs out, whatever holds up other threads.
    pub fn follow(&self, time_left: impl Fn() -> Duration + Send + 'static) -> io::Result<()> {
        let _ = self.time_left.set(Box::new(time_left));
        Ok(())
    }

    fn spawn(&self, variables: &Variables) -> io::Result<process::Child> {
        // cmd.exe looks in the current folder too, which is Task Scheduler's "Start in".
        let name = Path::new(&self.words[0]);
        let file = program::find(name).or_else(|| program::find(&Path::new(".").join(name)));
        let mut command = program::command(file.as_deref().unwrap_or(name));
        command.args(&self.words[1..]);
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        self.job.spawn(&mut command)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // A panic is a death like any other.
        if !thread::panicking() {
            self.job.set_free();
        }
    }
}

pub struct Child<'a> {
    process: process::Child,
    supervisor: Supervisor,
    signals: &'a mut Signals,
    last_signal: Option<c_int>,
    is_interrupted: Arc<AtomicBool>,
}

impl<'a> Child<'a> {
    pub fn start(
        supervisor: Supervisor,
        variables: &Variables,
        signals: &'a mut Signals,
    ) -> io::Result<Self> {
        let process = supervisor.spawn(variables)?;
        Ok(Self { process, supervisor, signals, last_signal: None, is_interrupted: Arc::default() })
    }

    /// Gives a call with which another thread makes `wait` give up.
    pub fn interrupter(&self) -> impl FnOnce() + Send + use<> {
        let is_interrupted = self.is_interrupted.clone();
        move || is_interrupted.store(true, Ordering::SeqCst)
    }

    pub fn signals(&mut self) -> &mut Signals {
        self.signals
    }

    /// The last event that could have made the command give up.
    pub fn last_signal(&self) -> Option<c_int> {
        self.last_signal
    }

    /// Only `wait` watches the deadline, so there is nothing to call off.
    pub fn let_go(&self) {}

    /// Waits until the command ends. `None` if the interrupter or the deadline came first.
    pub fn wait(&mut self) -> Option<ExitStatus> {
        loop {
            // SAFETY: the handle is open.
            unsafe { WaitForSingleObject(self.process.as_raw_handle(), CHECK.as_millis() as u32) };
            self.last_signal = self.signals.take().or(self.last_signal);
            if let Ok(Some(status)) = self.process.try_wait() {
                return Some(status);
            }
            let has_run_out = self.supervisor.time_left.get().is_some_and(|left| left().is_zero());
            if has_run_out || self.is_interrupted.load(Ordering::SeqCst) {
                return None;
            }
        }
    }

    /// Never, since the console tells the command's descendants itself.
    pub fn was_cut_short(&self) -> bool {
        false
    }

    /// Ends the command and its descendants, and returns when they are gone.
    ///
    /// It prints nothing, since a write to a stalled console would hold up the kill.
    pub fn terminate(&mut self, kill_after: Duration) {
        let (job, started) = (&self.supervisor.job, Instant::now());
        let was_asked = !job.is_empty() && console::interrupt(|pid| job.contains(pid));
        while !job.is_empty() {
            if !was_asked || started.elapsed() >= kill_after {
                job.kill(LOST.into());
            }
            thread::sleep(CHECK);
        }
    }
}
