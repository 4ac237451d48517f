//! Shows what a call is waiting for.

use std::time::{Duration, Instant, SystemTime};

use log::LevelFilter;
use tslock::binding::{ClientHandle, FOREVER, block_on};
use tslock::{Options, Status};

use crate::process::owns_the_screen;
use crate::stderr::{is_watched, tell, write_to_stderr};
use crate::text::{printable, rounded};

const REFRESH: Duration = Duration::from_secs(1);
/// For a log, which has no countdown to keep going.
const SLOW_REFRESH: Duration = Duration::from_secs(5);
const ERASE_LINE: &str = "\r\x1b[K";
// A line that wrapped could not be erased.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

/// One line that counts down at a terminal, or else a line for each new holder.
pub struct WaitProgress<'a> {
    client: &'a ClientHandle,
    name: &'a str,
    /// `None` for a wait with no end, or one that the occurrence ends.
    give_up: Option<Instant>,
    refresh: Instant,
    may_redraw: bool,
    is_drawn: bool,
    may_be_paused: bool,
    holder: Option<String>,
}

impl<'a> WaitProgress<'a> {
    /// `None` if the call doesn't wait, or if nobody would read it.
    pub fn new(
        client: &'a ClientHandle,
        name: &'a str,
        options: &Options,
        level: LevelFilter,
    ) -> Option<Self> {
        let now = Instant::now();
        let waits = options.wait.map_or(options.tracks_results(), |wait| !wait.is_zero());
        (waits && is_watched(level)).then(|| Self {
            client,
            name,
            give_up: options.wait.filter(|&wait| wait != FOREVER).map(|wait| now + wait),
            refresh: now,
            // The lines of `-v` would run into it.
            may_redraw: level < LevelFilter::Info,
            is_drawn: false,
            may_be_paused: options.once.is_some(),
            holder: None,
        })
    }

    pub fn update(&mut self) {
        if Instant::now() < self.refresh {
            return;
        }
        let redraws = self.may_redraw && owns_the_screen();
        let Some((holder, obstacle)) = self.look() else {
            self.refresh = Instant::now() + REFRESH;
            return;
        };
        self.refresh = Instant::now() + if redraws { REFRESH } else { SLOW_REFRESH };
        let left = self.give_up.map(|end| end.saturating_duration_since(Instant::now()));
        let left = left.map(|left| format!("; {} left", rounded(left))).unwrap_or_default();
        let line = printable(&format!("waiting for {:?}, {obstacle}{left}", self.name));
        if redraws {
            write_to_stderr(&format!("{ERASE_LINE}{WRAP_OFF}tslock: {line}{WRAP_ON}"));
            self.is_drawn = true;
        } else if self.holder.as_ref() != Some(&holder) {
            tell(line);
        }
        self.holder = Some(holder);
    }

    /// Who is in the way, and how. If the store is failing, the wait itself will say so.
    fn look(&self) -> Option<(String, String)> {
        let ending = |verb, at: Option<SystemTime>| {
            let left = at.and_then(|at| at.duration_since(SystemTime::now()).ok());
            left.map(|left| format!(" ({verb} in {})", rounded(left))).unwrap_or_default()
        };
        match block_on(self.client.status(self.name)).ok()? {
            Some(Status { holder, expires_at, .. }) => {
                let obstacle = format!("held by {holder}{}", ending("expires", expires_at));
                Some((holder, obstacle))
            }
            None if self.may_be_paused => {
                let job = block_on(self.client.describe(self.name, None)).ok()?;
                let pause = job.pause?;
                let end = ending("resumes", Some(pause.until));
                Some((pause.holder.clone(), format!("paused by {}{end}", pause.holder)))
            }
            None => None,
        }
    }
}

impl Drop for WaitProgress<'_> {
    fn drop(&mut self) {
        if self.is_drawn && owns_the_screen() {
            write_to_stderr(ERASE_LINE);
        }
    }
}
