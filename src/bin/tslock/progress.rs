//! Shows whom `--wait` is waiting for.

use std::time::{Duration, Instant, SystemTime};

use log::LevelFilter;
use tslock::Status;
use tslock::binding::{ClientHandle, FOREVER, Io, block_on};

use crate::stderr::{is_watched, tell, write_to_stderr};
use crate::text::{printable, rounded};

const REFRESH: Duration = Duration::from_secs(1);
const ERASE_LINE: &str = "\r\x1b[K";
// A line that wrapped could not be erased.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

/// One line that counts down at a terminal, or else a line for each new holder.
pub struct WaitProgress<'a> {
    client: &'a ClientHandle,
    name: &'a str,
    /// `None` for a wait with no end.
    give_up: Option<Instant>,
    refresh: Instant,
    may_redraw: bool,
    is_drawn: bool,
    holder: Option<String>,
}

impl<'a> WaitProgress<'a> {
    /// `None` if nobody would read it.
    pub fn new(
        client: &'a ClientHandle,
        name: &'a str,
        wait: Duration,
        level: LevelFilter,
    ) -> Option<Self> {
        let now = Instant::now();
        is_watched(level).then(|| Self {
            client,
            name,
            give_up: (wait != FOREVER).then(|| now + wait),
            refresh: now,
            // The lines of `-v` would run into it.
            may_redraw: level < LevelFilter::Info,
            is_drawn: false,
            holder: None,
        })
    }

    pub fn update(&mut self) {
        if Instant::now() < self.refresh {
            return;
        }
        self.refresh = Instant::now() + REFRESH;
        // If the store is failing, the wait itself will say so.
        let Ok(Some(status)) = block_on(self.client.status(Io::Blocking, self.name)) else {
            return;
        };
        let line = self.describe(&status);
        if self.may_redraw && owns_the_screen() {
            write_to_stderr(&format!("{ERASE_LINE}{WRAP_OFF}tslock: {line}{WRAP_ON}"));
            self.is_drawn = true;
        } else if self.holder.as_ref() != Some(&status.holder) {
            tell(line);
        }
        self.holder = Some(status.holder);
    }

    fn describe(&self, Status { name, holder, expires_at, .. }: &Status) -> String {
        let left = self.give_up.map(|end| end.saturating_duration_since(Instant::now()));
        let left = left.map(|left| format!("; {} left", rounded(left))).unwrap_or_default();
        let expiry = expires_at.and_then(|at| at.duration_since(SystemTime::now()).ok());
        let expiry = expiry.map(|left| format!(" (expires in {})", rounded(left)));
        let expiry = expiry.unwrap_or_default();
        format!("waiting for {name:?}, held by {}{expiry}{left}", printable(holder))
    }
}

impl Drop for WaitProgress<'_> {
    fn drop(&mut self) {
        if self.is_drawn && owns_the_screen() {
            write_to_stderr(ERASE_LINE);
        }
    }
}

/// False for a job in the background, which must not draw over the shell's prompt.
fn owns_the_screen() -> bool {
    // SAFETY: neither call takes a pointer.
    let in_front = unsafe { libc::tcgetpgrp(libc::STDERR_FILENO) == libc::getpgrp() };
    in_front && std::env::var_os("TERM").is_some_and(|kind| kind != "dumb")
}
