//! The clock, and what a library must know of the process that loaded it.

use std::io::{self, Write};
use std::ptr;
use std::time::Duration;

use tslock_rules::Instant;
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::GetCurrentThreadId;

/// Reads the monotonic clock. The counter runs on in sleep and hibernation, as the store's clock does.
pub fn now() -> Instant {
    let (mut ticks, mut per_second) = (0, 1);
    // SAFETY: each call writes only to its number.
    unsafe {
        QueryPerformanceCounter(&mut ticks);
        QueryPerformanceFrequency(&mut per_second);
    }
    let nanos = ticks % per_second * 1_000_000_000 / per_second;
    Instant::default() + Duration::new((ticks / per_second) as u64, nanos as u32)
}

/// Windows has no signals to keep from a thread.
pub fn without_signals<T>(start_threads: impl FnOnce() -> T) -> T {
    start_threads()
}

/// # Safety
///
/// As on Unix, though here nothing forks.
pub unsafe fn on_fork(_in_child: extern "C" fn()) {}

/// Keeps this code mapped for its threads, after `FreeLibrary` or the end of a Node worker.
pub fn stay_loaded() {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags the address only names the module, and is not read.
    unsafe { GetModuleHandleExW(flags, stay_loaded as *const u16, &mut ptr::null_mut()) };
}

pub fn thread_id() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { GetCurrentThreadId() as usize }
}

pub fn write_to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Windows has no `pthread_cancel` to hold off.
pub fn without_cancellation<T>(work: impl FnOnce() -> T) -> T {
    work()
}
