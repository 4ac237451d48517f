//! A job object: a process, and every process that descends from it.

use std::ffi::c_void;
use std::os::windows::io::{AsRawHandle, HandleOrInvalid, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::{io, ptr};

use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, OpenProcess, OpenThread, PROCESS_QUERY_INFORMATION, ResumeThread,
    THREAD_SUSPEND_RESUME,
};

use super::check;

pub struct JobObject(OwnedHandle);

impl JobObject {
    /// Its members die with this process, however that ends.
    pub fn new() -> io::Result<Self> {
        // SAFETY: both pointers may be null, and nothing else owns the new handle.
        let job = Self(unsafe { owned(CreateJobObjectW(ptr::null(), ptr::null())) }?);
        job.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        Ok(job)
    }

    /// From now on its members outlive this process.
    pub fn set_free(&self) {
        let _ = self.set_limits(0);
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: the handle is open, and the buffer is of the type and size that this class reads.
        check(unsafe {
            SetInformationJobObject(self.0.as_raw_handle(), class, (&raw const limits).cast(), size)
        })
    }

    /// The process joins before it runs, so no child of its own can be born outside.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut child = command.creation_flags(CREATE_SUSPENDED).spawn()?;
        // SAFETY: both handles are open.
        let joined =
            unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) };
        if let Err(error) = check(joined).and_then(|()| resume(child.id())) {
            let _ = child.kill();
            return Err(error);
        }
        Ok(child)
    }

    pub fn is_empty(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (class, size) = (JobObjectBasicAccountingInformation, size_of_val(&counts) as u32);
        let into = (&raw mut counts).cast();
        // SAFETY: the handle is open, and the buffer is of the type and size that this class writes.
        unsafe {
            QueryInformationJobObject(self.0.as_raw_handle(), class, into, size, ptr::null_mut())
        };
        counts.ActiveProcesses == 0
    }

    pub fn contains(&self, pid: u32) -> bool {
        // SAFETY: the call takes no pointer, and nothing else owns the new handle.
        let process = unsafe { owned(OpenProcess(PROCESS_QUERY_INFORMATION, 0, pid)) };
        let mut is_member = 0;
        if let Ok(process) = process {
            // SAFETY: both handles are open, and the call writes only to the flag.
            unsafe {
                IsProcessInJob(process.as_raw_handle(), self.0.as_raw_handle(), &mut is_member)
            };
        }
        is_member != 0
    }

    pub fn kill(&self, exit_code: u32) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), exit_code) };
    }
}

/// Starts a suspended process. Rust keeps its thread's handle to itself, so the thread is looked up.
fn resume(pid: u32) -> io::Result<()> {
    // SAFETY: the call takes no pointer, and nothing else owns the new handle.
    let threads =
        unsafe { HandleOrInvalid::from_raw_handle(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)) };
    let threads = OwnedHandle::try_from(threads).map_err(|_| io::Error::last_os_error())?;
    let mut entry =
        THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: the snapshot is open, and the entry says how large it is.
    check(unsafe { Thread32First(threads.as_raw_handle(), &mut entry) })?;
    while entry.th32OwnerProcessID != pid {
        // SAFETY: the same.
        check(unsafe { Thread32Next(threads.as_raw_handle(), &mut entry) })?;
    }
    // SAFETY: the call takes no pointer, and nothing else owns the new handle.
    let thread = unsafe { owned(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID)) }?;
    // SAFETY: the handle is open.
    check((unsafe { ResumeThread(thread.as_raw_handle()) } != u32::MAX).into())
}

/// # Safety
///
/// `handle` must be null, or open with no other owner.
unsafe fn owned(handle: *mut c_void) -> io::Result<OwnedHandle> {
    // SAFETY: the caller vouches for it.
    unsafe { HandleOrNull::from_raw_handle(handle) }
        .try_into()
        .map_err(|_| io::Error::last_os_error())
}
