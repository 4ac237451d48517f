//! System calls on processes, and what only Linux can do.
//!
//! Groups and sessions are asked of libc. One whose leader is outside a container is number 0, which
//! rustix's `Pid` can't hold.

use std::ffi::c_int;
use std::iter;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::pid_t;
pub use platform::{adopt_orphans, die_with_parent, processes, set_title};
pub use platform::{wait_for_signal, wake_when_parent_dies};
use rustix::process::{WaitId, WaitIdOptions, WaitOptions, wait, waitid};

#[derive(Clone, Copy)]
pub struct Process {
    pub pid: pid_t,
    pub parent: pid_t,
}

pub fn own_pid() -> pid_t {
    std::process::id() as pid_t
}

pub fn parent_pid() -> pid_t {
    std::os::unix::process::parent_id() as pid_t
}

/// False if the process is gone, or is not ours to signal.
pub fn send(pid: pid_t, signal: c_int) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(pid, signal) == 0 }
}

/// The children that have ended, stopped or continued since the last call.
pub fn reap() -> impl Iterator<Item = (pid_t, ExitStatus)> {
    iter::from_fn(|| {
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
        let (pid, status) = wait(options).ok()??;
        Some((pid.as_raw_nonzero().get(), ExitStatus::from_raw(status.as_raw())))
    })
}

pub fn has_ended(status: ExitStatus) -> bool {
    !status.continued() && status.stopped_signal().is_none()
}

pub fn has_children() -> bool {
    // NOWAIT reaps nothing.
    waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT)
        .is_ok()
}

#[cfg(target_os = "linux")]
mod platform {
    use std::ffi::{CStr, c_int};
    use std::path::Path;
    use std::time::Duration;
    use std::{fs, io, mem, process, ptr};

    use rustix::process::{Signal, getpid, set_child_subreaper, set_parent_process_death_signal};

    use super::Process;

    /// Descendants whose parents die become this process's children, and not init's.
    pub fn adopt_orphans() {
        let _ = set_child_subreaper(Some(getpid()));
    }

    /// It is async-signal-safe. The parent is the thread that started this process.
    pub fn die_with_parent() {
        let _ = set_parent_process_death_signal(Some(Signal::KILL));
    }

    /// This process then gets SIGCHLD.
    pub fn wake_when_parent_dies() -> io::Result<()> {
        let _ = set_parent_process_death_signal(Some(Signal::CHILD));
        Ok(())
    }

    /// The signals must be blocked.
    pub fn wait_for_signal(wanted: &libc::sigset_t, timeout: Duration) -> Option<c_int> {
        // SAFETY: all zeroes is a valid timespec. The call only reads it and the set.
        let number = unsafe {
            let mut time: libc::timespec = mem::zeroed();
            time.tv_sec = timeout.as_secs().min(i32::MAX as u64) as _;
            time.tv_nsec = timeout.subsec_nanos() as _;
            libc::sigtimedwait(wanted, ptr::null_mut(), &time)
        };
        (number > 0).then_some(number)
    }

    /// Replaces the name and the command line that `ps`, `pkill` and `killall` see.
    ///
    /// # Safety
    ///
    /// No other thread may be running, since this overwrites what `std::env::args` reads.
    pub unsafe fn set_title(title: &CStr) {
        let _ = rustix::thread::set_name(title);
        let Some([start, end]) = stat_fields(Path::new("/proc/self"), [48, 49]) else { return };
        if start < end {
            let line = ptr::with_exposed_provenance_mut::<u8>(start);
            // SAFETY: the kernel says that the arguments lie there, on the writable stack. The last
            // byte stays zero, so each is still a C string.
            unsafe {
                line.write_bytes(0, end - start);
                line.copy_from(title.as_ptr().cast(), title.count_bytes().min(end - start - 1));
            }
        }
    }

    /// Highest pid first, which is mostly newest first. Each is read only when it is asked for.
    pub fn processes() -> Option<impl Iterator<Item = Process>> {
        // The numbers in another pid namespace's /proc would name the wrong processes.
        let ourselves = fs::read_link("/proc/self").ok()?;
        if ourselves.to_str()?.parse() != Ok(process::id()) {
            return None;
        }
        let read = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let [parent] = stat_fields(&entry.path(), [4])?;
            Some(Process { pid, parent: parent.try_into().ok()? })
        };
        let entries: Vec<_> = fs::read_dir("/proc").ok()?.flatten().collect();
        Some(entries.into_iter().rev().filter_map(read))
    }

    /// Fields of a process's `stat`, numbered as in proc(5).
    fn stat_fields<const N: usize>(folder: &Path, numbers: [usize; N]) -> Option<[usize; N]> {
        // "pid (name) state parent …", where the name may hold any byte.
        let stat = fs::read(folder.join("stat")).ok()?;
        let from_third = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let mut values = [0; N];
        for (value, number) in values.iter_mut().zip(numbers) {
            *value = from_third.split_whitespace().nth(number - 3)?.parse().ok()?;
        }
        Some(values)
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::ffi::{CStr, c_int};
    use std::process::Command;
    use std::time::Duration;
    use std::{io, thread};

    use super::{Process, own_pid, send};

    /// Far less than the two thirds of a lease that are left when a renewal is missed.
    const PARENT_CHECK: Duration = Duration::from_millis(50);

    pub fn adopt_orphans() {}

    pub fn die_with_parent() {}

    /// The kernel sends no signal here, so a thread wakes this process to look for itself.
    pub fn wake_when_parent_dies() -> io::Result<()> {
        let wake = || loop {
            thread::sleep(PARENT_CHECK);
            send(own_pid(), libc::SIGCHLD);
        };
        thread::Builder::new().spawn(wake).map(drop)
    }

    /// macOS has no wait with a timeout, but that thread ends each wait soon enough.
    pub fn wait_for_signal(wanted: &libc::sigset_t, _timeout: Duration) -> Option<c_int> {
        let mut number = 0;
        // SAFETY: the call reads the set and writes the number.
        (unsafe { libc::sigwait(wanted, &mut number) } == 0).then_some(number)
    }

    /// # Safety
    ///
    /// As on Linux, though here it does nothing.
    pub unsafe fn set_title(_title: &CStr) {}

    pub fn processes() -> Option<impl Iterator<Item = Process>> {
        let listing = Command::new("/bin/ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
        let listing = listing.ok().filter(|listing| listing.status.success())?.stdout;
        let read = |line: &str| {
            let mut numbers = line.split_whitespace().map_while(|number| number.parse().ok());
            Some(Process { pid: numbers.next()?, parent: numbers.next()? })
        };
        let everyone: Vec<_> = str::from_utf8(&listing).ok()?.lines().filter_map(read).collect();
        Some(everyone.into_iter())
    }
}
