"""What this process takes of the system."""

import ctypes
import os
import sys

if sys.platform == "win32":
    kernel = ctypes.windll.kernel32

    def descriptors():
        """Files, pipes and sockets. Wine doesn't count handles, so this tries each."""
        return sum(bool(kernel.GetFileType(handle)) for handle in range(4, 4000, 4))

    def threads():
        entry = (ctypes.c_uint32 * 7)(28)  # A THREADENTRY32, whose fourth field is the process.
        snapshot, count = kernel.CreateToolhelp32Snapshot(4, 0), 0
        while kernel.Thread32Next(snapshot, entry):
            count += entry[3] == os.getpid()
        kernel.CloseHandle(snapshot)
        return count

else:

    def descriptors():
        return len(os.listdir("/dev/fd"))

    def threads():
        return len(os.listdir("/proc/self/task"))
