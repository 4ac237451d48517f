//! Signalling Linux's processes, and seeing what became of them.

use std::fs;

use crate::machine::{Machine, Running, UNTIL_GO};

impl Machine {
    /// Has `sh NAME` write its pid to `NAME.pid` after `set_up`, and stay until the test ends.
    pub fn write_worker(&self, name: &str, set_up: &str) {
        fs::write(self.path(name), format!("{set_up}\necho $$ > {name}.pid\n{UNTIL_GO}")).unwrap();
    }
}

impl Running {
    pub fn signal(&self, signal: i32) {
        send(self.pid(), signal);
    }
}

#[track_caller]
pub fn send(pid: i32, signal: i32) {
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

/// A field of the process's `stat`, counted from the one after its name.
fn stat(pid: i32, index: usize) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(index).map(str::to_owned)
}

fn state(pid: i32) -> Option<char> {
    stat(pid, 0)?.parse().ok()
}

pub fn parent_of(pid: i32) -> i32 {
    stat(pid, 1).unwrap().parse().unwrap()
}

pub fn is_alive(pid: i32) -> bool {
    !matches!(state(pid), None | Some('Z' | 'X'))
}

pub fn is_stopped(pid: i32) -> bool {
    state(pid) == Some('T')
}
