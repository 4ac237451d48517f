//! What a process takes of the system.

#![allow(dead_code, reason = "each test program uses its own part")]

pub use system::*;

#[cfg(unix)]
mod system {
    use std::fs;

    /// The name of each thread. Linux keeps its first 15 bytes.
    pub fn threads(pid: u32) -> Vec<String> {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        threads.filter_map(|it| fs::read_to_string(it.path().join("comm")).ok()).collect()
    }

    /// This process's open files, pipes and sockets.
    pub fn descriptors() -> usize {
        fs::read_dir("/proc/self/fd").unwrap().count()
    }

    pub fn resident_kib(pid: u32) -> usize {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let rest = status.split_once("RssAnon:").unwrap().1;
        rest.split_whitespace().next().unwrap().parse().unwrap()
    }
}

#[cfg(windows)]
mod system {
    use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
    use std::{ptr, slice};

    use windows_sys::Win32::Foundation::{HANDLE, LocalFree};
    use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_UNKNOWN, GetFileType};
    use windows_sys::Win32::System::Diagnostics::ToolHelp::{
        CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
    };
    use windows_sys::Win32::System::ProcessStatus::{
        K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS,
    };
    use windows_sys::Win32::System::Threading::{
        GetThreadDescription, OpenProcess, OpenThread, PROCESS_QUERY_INFORMATION,
        THREAD_QUERY_LIMITED_INFORMATION,
    };

    /// # Safety
    ///
    /// The handle is null, or nothing else owns it.
    unsafe fn own(handle: HANDLE) -> Option<OwnedHandle> {
        // SAFETY: the caller says so.
        unsafe { HandleOrNull::from_raw_handle(handle) }.try_into().ok()
    }

    fn name_of(thread: u32) -> Option<String> {
        // SAFETY: the handle is new. The name ends with a zero, and is freed once it is copied.
        unsafe {
            let thread = own(OpenThread(THREAD_QUERY_LIMITED_INFORMATION, 0, thread))?;
            let mut text = ptr::null_mut();
            (GetThreadDescription(thread.as_raw_handle(), &mut text) >= 0).then_some(())?;
            let length = (0..).take_while(|&at| *text.add(at) != 0).count();
            let name = String::from_utf16_lossy(slice::from_raw_parts(text, length));
            LocalFree(text.cast());
            Some(name)
        }
    }

    pub fn threads(pid: u32) -> Vec<String> {
        let mut entry =
            THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
        let mut names = Vec::new();
        // SAFETY: the handle is new, and `entry` says how large it is.
        unsafe {
            let snapshot = own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)).unwrap();
            let mut is_there = Thread32First(snapshot.as_raw_handle(), &mut entry);
            while is_there != 0 {
                if entry.th32OwnerProcessID == pid {
                    names.extend(name_of(entry.th32ThreadID));
                }
                is_there = Thread32Next(snapshot.as_raw_handle(), &mut entry);
            }
        }
        names
    }

    /// Wine doesn't count handles, so this tries each of the first thousand.
    pub fn descriptors() -> usize {
        // SAFETY: the call only fails for a number that is no handle.
        let is_open = |it: &usize| unsafe { GetFileType((it * 4) as HANDLE) } != FILE_TYPE_UNKNOWN;
        (1..=1000).filter(is_open).count()
    }

    pub fn resident_kib(pid: u32) -> usize {
        let mut counters = PROCESS_MEMORY_COUNTERS::default();
        // SAFETY: the handle is new, and the call is told how large `counters` is.
        unsafe {
            let process = own(OpenProcess(PROCESS_QUERY_INFORMATION, 0, pid)).unwrap();
            let size = size_of_val(&counters) as u32;
            assert_ne!(K32GetProcessMemoryInfo(process.as_raw_handle(), &mut counters, size), 0);
        }
        assert_ne!(counters.WorkingSetSize, 0);
        counters.WorkingSetSize / 1024
    }
}
