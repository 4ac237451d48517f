//! Finds the command's descendants, whatever their process group or session.

use std::collections::HashSet;
use std::process::{self, Command};

use libc::pid_t;

pub struct Family {
    /// Those seen last time, who stay members if their parents die.
    known: HashSet<pid_t>,
    orphans: system::Orphans,
}

#[derive(Clone, Copy)]
pub struct Process {
    pub pid: pid_t,
    parent: pid_t,
}

impl Process {
    pub fn is_our_child(&self) -> bool {
        self.parent as u32 == process::id()
    }
}

impl Family {
    /// Call it before `command` starts.
    pub fn new(command: &mut Command) -> Self {
        Self { known: HashSet::new(), orphans: system::Orphans::adopt(command) }
    }

    pub fn add(&mut self, pid: pid_t) {
        self.known.insert(pid);
    }

    pub fn remove(&mut self, pid: pid_t) {
        self.known.remove(&pid);
    }

    /// Parents come before their children, so that a script which is signalled in this order never
    /// sees one step end and starts the next.
    pub fn members(&mut self) -> Vec<Process> {
        let Some(everyone) = system::processes() else {
            // With no list to read, the command itself can still be reached.
            let parent = process::id() as pid_t;
            return self.known.iter().map(|&pid| Process { pid, parent }).collect();
        };
        let is_root = |it: &Process| match self.known.contains(&it.pid) {
            true => !self.known.contains(&it.parent),
            false => it.is_our_child() && self.orphans.includes(it.pid),
        };
        let (mut members, mut others): (Vec<_>, Vec<_>) = everyone.into_iter().partition(is_root);
        let mut next = 0;
        while let Some(&Process { pid, .. }) = members.get(next) {
            members.extend(others.extract_if(.., |other| other.parent == pid));
            next += 1;
        }
        self.known = members.iter().map(|member| member.pid).collect();
        members
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::{fs, mem};

    use super::{Command, Process, pid_t, process};

    /// The command's descendants whose parents have died, and which are now tslock's children.
    pub struct Orphans {
        /// After `helper & exec tslock …` or `2> >(logger)`, tslock has other children, and adopts
        /// their orphans too. This variable in the environment then tells the command's apart.
        mark: Option<String>,
    }

    impl Orphans {
        pub fn adopt(command: &mut Command) -> Self {
            // SAFETY: the option takes a number. All zeroes is a valid siginfo_t, `waitid` writes
            // only to it, and with WNOWAIT it reaps nothing.
            let has_children = unsafe {
                libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong);
                let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
                libc::waitid(libc::P_ALL, 0, &mut mem::zeroed(), flags) == 0
            };
            let name = has_children.then(|| format!("_TSLOCK_{}", process::id()));
            command.envs(name.iter().map(|name| (name, "1")));
            Self { mark: name.map(|name| name + "=1") }
        }

        /// Whether this child of tslock's is one of them.
        pub fn includes(&self, child: pid_t) -> bool {
            self.mark.as_ref().is_none_or(|mark| {
                let environment = fs::read(format!("/proc/{child}/environ")).unwrap_or_default();
                environment.split(|&byte| byte == 0).any(|entry| entry == mark.as_bytes())
            })
        }
    }

    pub fn processes() -> Option<Vec<Process>> {
        // The numbers in another pid namespace's /proc would name the wrong processes.
        let ourselves = fs::read_link("/proc/self").ok()?;
        if ourselves.to_str()?.parse() != Ok(process::id()) {
            return None;
        }
        let read = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            // "pid (name) state parent …", where the name may hold any byte.
            let stat = fs::read(entry.path().join("stat")).ok()?;
            let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
            Some(Process { pid, parent: fields.split_whitespace().nth(1)?.parse().ok()? })
        };
        Some(fs::read_dir("/proc").ok()?.flatten().filter_map(read).collect())
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::{Command, Process, pid_t};

    /// Here orphans go to init, which leaves no trace of whose they were.
    pub struct Orphans;

    impl Orphans {
        pub fn adopt(_command: &mut Command) -> Self {
            Self
        }

        pub fn includes(&self, _child: pid_t) -> bool {
            false
        }
    }

    pub fn processes() -> Option<Vec<Process>> {
        let listing = Command::new("/bin/ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
        let listing = listing.ok().filter(|listing| listing.status.success())?.stdout;
        let read = |line: &str| {
            let mut numbers = line.split_whitespace().map_while(|number| number.parse().ok());
            Some(Process { pid: numbers.next()?, parent: numbers.next()? })
        };
        Some(str::from_utf8(&listing).ok()?.lines().filter_map(read).collect())
    }
}
