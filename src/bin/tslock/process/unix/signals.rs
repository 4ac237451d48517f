//! The signals that tslock catches, and what the command inherits.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, mem, ptr};

use libc::{SIGABRT, SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGPROF, SIGQUIT, SIGTERM};
use libc::{SIGTSTP, SIGUSR1, SIGUSR2, SIGVTALRM, SIGWINCH, SIGXCPU, SIGXFSZ, siginfo_t, sigset_t};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::system;

const REQUESTS_TO_END: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// Each would otherwise end tslock, and leave its lock behind. Those that report a fault in tslock
/// itself, such as SIGSEGV, are left to do that.
fn ending() -> impl Iterator<Item = c_int> {
    let requests = REQUESTS_TO_END.into_iter().chain([SIGABRT, SIGUSR1, SIGUSR2]);
    let timers_and_limits = [SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGXFSZ];
    let all = requests.chain(timers_and_limits);
    #[cfg(target_os = "linux")]
    let all = all.chain([libc::SIGIO, libc::SIGPWR]).chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    all
}

/// These matter only once there is a command to pass them to.
const FOR_THE_COMMAND: [c_int; 2] = [SIGTSTP, SIGWINCH];

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

// Rust ignores SIGPIPE before `main`, so what tslock inherited must be read before that.
// SAFETY: the section holds C functions to call at start-up, and this one needs no runtime.
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
#[used]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        SIGPIPE_WAS_IGNORED.store(is_ignored(SIGPIPE), Ordering::Relaxed);
    }
    note
};

pub struct Signals {
    /// Never dropped: taking each handler down again would only slow the exit.
    queue: ManuallyDrop<SignalsInfo<WithRawSiginfo>>,
    saw_ctrl_c: bool,
    request_to_end: Option<c_int>,
}

#[derive(Clone, Copy)]
pub struct Signal {
    pub number: c_int,
    /// Whether the terminal sent it, and so to all of tslock's process group.
    pub is_from_terminal: bool,
}

impl Signal {
    /// False for those that only concern the terminal's screen and job control.
    pub fn could_end_a_job(self) -> bool {
        !FOR_THE_COMMAND.contains(&self.number)
    }
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let queue = ManuallyDrop::new(SignalsInfo::new([SIGCHLD])?);
        let mut signals = Self { queue, saw_ctrl_c: false, request_to_end: None };
        signals.add(ending())?;
        block_only(&set_of([]));
        Ok(signals)
    }

    /// One that is ignored, as under nohup, stays so for tslock and for the command.
    fn add(&mut self, numbers: impl IntoIterator<Item = c_int>) -> io::Result<()> {
        let mut wanted = numbers.into_iter().filter(|&number| !is_ignored(number));
        wanted.try_for_each(|number| self.queue.add_signal(number))
    }

    pub(super) fn catch_for_command(&mut self) -> io::Result<()> {
        self.add(FOR_THE_COMMAND)
    }

    /// Fails with a signal that asks tslock to end, if one has come.
    pub fn check(&mut self) -> Result<(), c_int> {
        for Signal { number, .. } in self.pending() {
            // An earlier command may have left these two caught.
            match number {
                SIGTSTP => take_default_action(SIGTSTP),
                SIGWINCH => {}
                _ => return Err(number),
            }
        }
        self.request_to_end.map_or(Ok(()), Err)
    }

    /// Fails once Ctrl-C has been pressed, or SIGINT sent, since the last look at the signals.
    pub fn check_interrupt(&mut self) -> Result<(), c_int> {
        if self.pending().iter().any(|it| it.number == SIGINT) { Err(SIGINT) } else { Ok(()) }
    }

    /// The signals since the last call, apart from SIGCHLD.
    pub fn pending(&mut self) -> Vec<Signal> {
        let arrived = self.queue.pending();
        self.read(arrived)
    }

    /// The same, after waiting for any signal.
    pub fn wait(&mut self) -> Vec<Signal> {
        let arrived = self.queue.wait();
        self.read(arrived)
    }

    fn read(&mut self, arrived: impl Iterator<Item = siginfo_t>) -> Vec<Signal> {
        let signals: Vec<_> = arrived
            .filter(|info| info.si_signo != SIGCHLD)
            .map(|info| Signal { number: info.si_signo, is_from_terminal: is_from_terminal(&info) })
            .collect();
        self.saw_ctrl_c |= signals.iter().any(|it| it.number == SIGINT && it.is_from_terminal);
        let request = signals.iter().map(|it| it.number).find(|it| REQUESTS_TO_END.contains(it));
        self.request_to_end = self.request_to_end.or(request);
        signals
    }

    /// The exit status for a run that this signal ended.
    ///
    /// After Ctrl-C, a shell abandons its script or loop only if its child died of the signal. So
    /// where there may be such a shell, this doesn't return.
    pub fn ended_by(&mut self, number: c_int) -> i32 {
        self.pending();
        if number == SIGINT && self.saw_ctrl_c && !leads_the_session() {
            take_default_action(SIGINT);
        }
        128 + number
    }
}

/// For a subcommand that serves until it is told to end. A container's first process is spared by any
/// signal that it doesn't catch.
pub fn exit_when_asked() -> io::Result<()> {
    [SIGINT, SIGTERM].into_iter().try_for_each(|signal| {
        signal_hook::flag::register_conditional_shutdown(signal, 0, Arc::new(true.into())).map(drop)
    })
}

/// Holds back this thread's signals until it is dropped.
pub struct BlockedSignals {
    before: sigset_t,
}

impl BlockedSignals {
    pub fn all() -> Self {
        // SAFETY: all zeroes is a valid sigset_t, and the calls touch only these two sets.
        unsafe {
            let (mut all, mut before) = mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            Self { before }
        }
    }

    /// Waits for a signal that tslock catches. `None` for SIGCHLD, and at the timeout.
    pub fn wait(&self, timeout: Duration) -> Option<c_int> {
        let wanted = set_of(ending().chain(FOR_THE_COMMAND).chain([SIGCHLD]));
        system::wait_for_signal(&wanted, timeout).filter(|&number| number != SIGCHLD)
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        block_only(&self.before);
    }
}

/// Where SIGCHLD is ignored, children vanish with no status. Some systems also drop it, even while it
/// is blocked, unless it has a handler.
pub fn keep_child_statuses() {
    extern "C" fn do_nothing(_: c_int) {}
    // SAFETY: an empty handler is async-signal-safe.
    unsafe { libc::signal(SIGCHLD, do_nothing as *const () as libc::sighandler_t) };
}

/// What the command's process must call before `exec`. It is async-signal-safe.
pub fn reset_for_command() {
    if SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed) {
        // SAFETY: no handler is installed.
        unsafe { libc::signal(SIGPIPE, libc::SIG_IGN) };
    }
    block_only(&set_of([]));
}

/// Does what the signal would if it were not caught. A stop returns once tslock is continued.
pub fn take_default_action(number: c_int) {
    // SAFETY: all zeroes is a valid sigaction, and the one put back is the one that was there.
    unsafe {
        let (mut default, mut ours): (libc::sigaction, libc::sigaction) = mem::zeroed();
        default.sa_sigaction = libc::SIG_DFL;
        libc::sigaction(number, &default, &mut ours);
        libc::raise(number);
        libc::sigaction(number, &ours, ptr::null_mut());
    }
}

fn is_from_terminal(info: &siginfo_t) -> bool {
    #[cfg(target_os = "linux")]
    let is_from_kernel = info.si_code == libc::SI_KERNEL;
    #[cfg(not(target_os = "linux"))]
    // SAFETY: outside Linux this is a plain field, which is 0 if no process sent the signal.
    let is_from_kernel = unsafe { info.si_pid() } == 0;
    is_from_kernel
        && match info.si_signo {
            SIGINT | SIGQUIT | SIGTSTP | SIGWINCH => true,
            // A hang-up goes to the session's leader alone, and to the group when the leader ends.
            SIGHUP => !leads_the_session(),
            _ => false,
        }
}

fn leads_the_session() -> bool {
    // SAFETY: neither call takes a pointer.
    unsafe { libc::getsid(0) == libc::getpid() }
}

fn is_ignored(number: c_int) -> bool {
    // SAFETY: all zeroes is a valid sigaction, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(number, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_of(numbers: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: all zeroes is a valid sigset_t, and the calls touch only that set.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        numbers.into_iter().for_each(|number| _ = libc::sigaddset(&mut set, number));
        set
    }
}

fn block_only(set: &sigset_t) {
    // SAFETY: the call only reads the set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, set, ptr::null_mut()) };
}
