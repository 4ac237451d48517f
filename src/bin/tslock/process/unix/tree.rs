//! Finds the command's descendants, whatever their process group or session.

use std::collections::HashSet;

use libc::pid_t;

use super::system::{self, Process};

/// The processes below one that adopts orphans.
pub struct ProcessTree {
    root: Option<pid_t>,
    /// Those seen last time. Where orphans go to init, this is the only trace of whose they were.
    known: HashSet<pid_t>,
}

impl ProcessTree {
    pub fn new(root: pid_t, command: pid_t) -> Self {
        Self { root: Some(root), known: HashSet::from([command]) }
    }

    /// For when the root has died, and left its children to another or to nobody.
    pub fn set_root(&mut self, root: Option<pid_t>) {
        self.root = root;
    }

    pub fn remove(&mut self, pid: pid_t) {
        self.known.remove(&pid);
    }

    pub fn is_child_of_root(&self, process: &Process) -> bool {
        Some(process.parent) == self.root
    }

    /// Parents come before their children, so that a script which is signalled in this order never
    /// sees one step end and starts the next.
    pub fn members(&mut self) -> Vec<Process> {
        let Some(everyone) = system::processes() else {
            // With no list to read, the command itself can still be reached.
            let parent = self.root.unwrap_or_default();
            return self.known.iter().map(|&pid| Process { pid, parent }).collect();
        };
        let is_topmost = |it: &Process| {
            self.is_child_of_root(it)
                || self.known.contains(&it.pid) && !self.known.contains(&it.parent)
        };
        let (mut members, mut others): (Vec<_>, Vec<_>) = everyone.partition(is_topmost);
        let mut next = 0;
        while let Some(&Process { pid, .. }) = members.get(next) {
            members.extend(others.extract_if(.., |other| other.parent == pid));
            next += 1;
        }
        self.known = members.iter().map(|member| member.pid).collect();
        members
    }
}
