//! A place to run the command: a home folder, a store, and an environment as bare as cron's.

use std::fs::{self, File};
#[cfg(unix)]
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{PATIENCE, at_home, eventually, ms};

/// faketime fails if a killed process with the same pid has left its files behind.
const FAKETIME: &str = "rm -f /dev/shm/faketime_shm_$$ /dev/shm/sem.faketime_sem_$$
    exec faketime --exclude-monotonic -m";

/// Shell text that waits until the test calls `touch("go")`, or has ended.
pub const UNTIL_GO: &str = "while [ ! -e go ] && [ -d \"$HOME\" ]; do sleep 0.05; done";

/// A schedule that was last due about 12 hours before the tests began.
pub static DAILY: LazyLock<String> = LazyLock::new(|| {
    format!("TZ=UTC 0 {} * * *", (jiff::Timestamp::now().as_second() / 3600 + 12) % 24)
});

pub struct Machine {
    home: TempDir,
    url: String,
}

impl Machine {
    /// With its locks in the folder `locks`.
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        Self { url: format!("file://{}/locks", home.path().display()), home }
    }

    pub fn on(url: &str) -> Self {
        Self { url: url.to_owned(), ..Self::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn touch(&self, name: &str) {
        File::create(self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    #[track_caller]
    pub fn await_text(&self, name: &str, text: &str) {
        eventually(&format!("{name} has {text:?}"), || self.read(name).contains(text));
    }

    /// The pid that a script writes to this file.
    #[track_caller]
    pub fn pid_in(&self, name: &str) -> i32 {
        self.await_text(name, "\n");
        self.read(name).trim().parse().unwrap()
    }

    /// In a session of its own, with no terminal and no ignored signal, however the tests started.
    pub fn program(&self, program: &str) -> Command {
        let mut command = at_home(&self.home, program);
        command.stdin(Stdio::null()).env("TSLOCK_URL", &self.url);
        #[cfg(unix)]
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                (1..=64).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
                Ok(())
            });
        }
        command
    }

    /// tslock with these arguments, split at spaces.
    pub fn tslock(&self, arguments: &str) -> Command {
        let mut command = self.program("tslock");
        command.args(arguments.split_whitespace());
        command
    }

    pub fn call(&self, arguments: &str) -> Ended {
        finish(&mut self.tslock(arguments))
    }

    /// The same on a machine in this zone, whose clock starts at this time in UTC.
    pub fn call_at(&self, time: &str, zone: &str, arguments: &str) -> Ended {
        self.shell(&format!("export TZ={zone}; {FAKETIME} '{time} UTC' tslock {arguments}"))
    }

    /// The same as if it were this long ago, such as `3h`.
    pub fn call_earlier(&self, by: &str, arguments: &str) -> Ended {
        self.shell(&format!("{FAKETIME} -f -{by} tslock {arguments}"))
    }

    /// One field of each of the job's runs, newest first.
    pub fn history(&self, field: &str) -> Value {
        column(&self.call("history job --json").exits(0).json(), field)
    }

    pub fn shell(&self, script: &str) -> Ended {
        finish(self.program("bash").args(["-c", script]))
    }

    /// Starts `tslock run job OPTIONS -- sh -c SCRIPT`.
    pub fn start(&self, options: &str, script: &str) -> Running {
        Running::start(self.tslock(&format!("run job {options} -- sh -c")).arg(script))
    }

    /// The same for a daily job.
    pub fn start_daily(&self, options: &str, script: &str) -> Running {
        let mut run = self.tslock(&format!("run job {options} --schedule"));
        Running::start(run.args([&DAILY, "--", "sh", "-c", script]))
    }

    /// Starts a run that holds the lock until `touch("go")`.
    pub fn hold(&self, options: &str) -> Running {
        let holder = self.start(options, &format!("echo $$ > holding; {UNTIL_GO}"));
        self.pid_in("holding");
        holder
    }

    pub fn is_held(&self) -> bool {
        let status = self.call("status job");
        assert!(matches!(status.code, Some(0 | 1)), "{status:?}");
        status.code == Some(0)
    }
}

/// A process that is killed if its test fails. Its output goes to files, since a stray descendant
/// would keep a pipe open.
pub struct Running {
    child: Child,
    output: TempDir,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = tempfile::tempdir().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        Self { child: command.stdout(file("out")).stderr(file("err")).spawn().unwrap(), output }
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Ends it with no chance to clean up.
    pub fn kill(self) {}

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.output.path().join(name)).unwrap()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.read("err")).into_owned()
    }

    #[track_caller]
    pub fn await_stderr(&self, text: &str) {
        eventually(&format!("tslock says {text:?}"), || self.stderr().contains(text));
    }

    #[track_caller]
    pub fn end(self) -> Ended {
        self.end_after(Duration::ZERO)
    }

    /// For one that may rightly take this long.
    #[track_caller]
    pub fn end_after(mut self, delay: Duration) -> Ended {
        let give_up = Instant::now() + delay + PATIENCE;
        while self.child.try_wait().unwrap().is_none() {
            assert!(Instant::now() < give_up, "the process has not ended: {}", self.stderr());
            std::thread::sleep(ms(20));
        }
        let status = self.child.wait().unwrap();
        Output { status, stdout: self.read("out"), stderr: self.read("err") }.into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub fn finish(command: &mut Command) -> Ended {
    Running::start(command).end()
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ended {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

impl Ended {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:?}");
        self
    }

    /// Checks all of stdout.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert_eq!(self.stdout, text, "{self:?}");
        self
    }

    /// Looks in stdout.
    #[track_caller]
    pub fn shows(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in {self:?}");
        self
    }

    /// Looks in stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:?}");
        self
    }

    #[track_caller]
    pub fn says_nothing(self) -> Self {
        assert_eq!(self.stderr, "");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}
