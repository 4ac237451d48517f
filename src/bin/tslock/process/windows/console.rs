//! The console's events, which stand in for signals.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::{io, process, thread};

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, ENABLE_VIRTUAL_TERMINAL_PROCESSING,
    GenerateConsoleCtrlEvent, GetConsoleMode, GetConsoleProcessList, GetStdHandle,
    STD_ERROR_HANDLE, SetConsoleCtrlHandler,
};

use super::check;

const NONE: c_int = -1;
/// Far more processes than a job has on its console.
const MOST_PROCESSES: usize = 1024;

static LATEST: AtomicI32 = AtomicI32::new(NONE);
/// Whether one has come since the last look.
static IS_NEWS: AtomicBool = AtomicBool::new(false);
/// Whether the next Ctrl-C is tslock's own, and meant for the command.
static IS_OURS: AtomicBool = AtomicBool::new(false);

/// Every event asks tslock to end.
pub struct Signals(());

impl Signals {
    pub fn catch() -> io::Result<Self> {
        extern "system" fn note(event: u32) -> c_int {
            if signal_name(event as c_int).is_none() {
                return 0;
            }
            if event != CTRL_C_EVENT || !IS_OURS.swap(false, Ordering::SeqCst) {
                LATEST.store(event as c_int, Ordering::SeqCst);
                IS_NEWS.store(true, Ordering::SeqCst);
            }
            // After this one, the process ends when the handler returns, or in a few seconds.
            if event == CTRL_CLOSE_EVENT {
                loop {
                    thread::park();
                }
            }
            1
        }
        // SAFETY: the handler is a plain function, which runs on a thread of its own.
        check(unsafe { SetConsoleCtrlHandler(Some(note), 1) }).map(|()| Self(()))
    }

    /// Fails with the last event, if one has come.
    pub fn check(&mut self) -> Result<(), c_int> {
        self.take().or_else(latest).map_or(Ok(()), Err)
    }

    /// Fails once Ctrl-C or Ctrl-Break has been pressed since the last look.
    pub fn check_interrupt(&mut self) -> Result<(), c_int> {
        self.take().filter(|&event| event as u32 != CTRL_CLOSE_EVENT).map_or(Ok(()), Err)
    }

    /// The last event since the last look.
    pub(super) fn take(&mut self) -> Option<c_int> {
        IS_NEWS.swap(false, Ordering::SeqCst).then(latest)?
    }

    /// The exit status for a run that this event ended: that of any program which doesn't catch it.
    pub fn ended_by(&mut self, _event: c_int) -> i32 {
        STATUS_CONTROL_C_EXIT
    }
}

fn latest() -> Option<c_int> {
    Some(LATEST.load(Ordering::SeqCst)).filter(|&event| event != NONE)
}

pub fn signal_name(event: c_int) -> Option<&'static str> {
    match event as u32 {
        CTRL_C_EVENT => Some("Ctrl-C"),
        CTRL_BREAK_EVENT => Some("Ctrl-Break"),
        CTRL_CLOSE_EVENT => Some("the console closed"),
        _ => None,
    }
}

/// Sends Ctrl-C to the command. It can only go to a whole console, so this gives false instead if
/// there is none, or if it has another process, such as the shell that started tslock.
pub fn interrupt(is_the_commands: impl Fn(u32) -> bool) -> bool {
    let mut pids = [0; MOST_PROCESSES];
    // SAFETY: the call writes no more numbers than it is told there is room for.
    let count = unsafe { GetConsoleProcessList(pids.as_mut_ptr(), MOST_PROCESSES as u32) };
    let Some(pids @ [_, ..]) = pids.get(..count as usize) else { return false };
    if !pids.iter().all(|&pid| pid == process::id() || is_the_commands(pid)) {
        return false;
    }
    IS_OURS.store(true, Ordering::SeqCst);
    // SAFETY: the call takes no pointer.
    unsafe { GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) != 0 }
}

/// For a subcommand that serves until it is told to end.
pub fn exit_when_asked() -> io::Result<()> {
    extern "system" fn exit(event: u32) -> c_int {
        if signal_name(event as c_int).is_some() { process::exit(0) } else { 0 }
    }
    // SAFETY: the handler is a plain function, which runs on a thread of its own.
    check(unsafe { SetConsoleCtrlHandler(Some(exit), 1) })
}

/// Whether standard error is a console that can redraw a line.
pub fn owns_the_screen() -> bool {
    let mut mode = 0;
    // SAFETY: the call writes only to `mode`, and fails for a handle that is no console's.
    unsafe { GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mut mode) };
    mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING != 0
}
