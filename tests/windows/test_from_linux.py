"""The Windows packages in DIST as Linux sees them: as rivals, and as files to link against."""

import os
import re
import subprocess
import time
import zipfile
from pathlib import Path

import harness
import pytest

PATIENCE = 120
ROOT = Path(__file__).resolve().parents[2]
DIST = Path(os.environ["DIST"])
WINE = ROOT / "tests/windows/wine"
LINUX = [Path(os.environ["CARGO_TARGET_DIR"]) / "debug/tslock"]
WINDOWS = [WINE, "tslock"]
# It holds the lock until `go` or `die` appears. On `die`, it kills its tslock.
# On Windows, `os.getppid` sometimes makes a call that Wine 8 lacks, so this asks the kernel.
HOLD = """
import ctypes, os, time
open("holding", "w").close()
while not os.path.exists("go") and not os.path.exists("die"):
    time.sleep(0.05)
if os.path.exists("die"):
    if os.name == "nt":
        info, itself = (ctypes.c_size_t * 6)(), ctypes.c_void_p(-1)
        ctypes.windll.ntdll.NtQueryInformationProcess(itself, 0, info, ctypes.sizeof(info), None)
    os.kill(info[5] if os.name == "nt" else os.getppid(), 9)
"""
C_JOB = r"""
#include <stdio.h>
#include <tslock.h>

int main(void) {
    tslock_client *client;
    tslock_lock *lock, *second;
    if (tslock_connect(NULL, NULL, &client) != TSLOCK_OK) return 1;
    if (tslock_try_lock(client, "report", NULL, &lock) != TSLOCK_OK) return 2;
    puts(tslock_try_lock(client, "report", NULL, &second) == TSLOCK_OK ? "rival won" : "ran alone");
    return tslock_unlock(lock) != TSLOCK_OK;
}
"""
SYSTEM_LIBRARY = re.compile(
    r"(advapi32|api-ms-win-.*|bcrypt|bcryptprimitives|combase|crypt32|iphlpapi|kernel32|ktmw32|msvcrt"
    r"|ncrypt|ntdll|ole32|oleaut32|secur32|shell32|user32|userenv|ws2_32|python3)\.dll",
    re.IGNORECASE,
)


@pytest.fixture(params=["memcached", "redis", "postgres"])
def server(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with harness.start(request.param) as server:
        monkeypatch.setenv("TSLOCK_URL", server.url)
        yield server
        Path("go").touch()


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=PATIENCE)


def job(tslock, source, *options):
    return [*tslock, "run", "job", "--timeout=10s", *options, "--", "python3", "-c", source]


def hold(tslock, *options):
    holder = subprocess.Popen(job(tslock, HOLD, *options))
    give_up = time.monotonic() + PATIENCE
    while not Path("holding").exists():
        assert time.monotonic() < give_up, "the holder did not start"
        time.sleep(0.05)
    return holder


both_ways = pytest.mark.parametrize(
    ("first", "second"), [(WINDOWS, LINUX), (LINUX, WINDOWS)], ids=["windows-first", "linux-first"]
)


@both_ways
def test_one_excludes_the_other_until_it_ends(first, second, server):
    holder = hold(first)
    assert run(*job(second, "pass", "--skip-exit-code=9")).returncode == 9
    Path("go").touch()
    assert holder.wait(PATIENCE) == 0
    assert run(*job(second, "print('ran')")).stdout == "ran\n"


@both_ways
def test_one_takes_over_from_the_other_and_the_work_is_not_repeated(first, second, server):
    options = ["--once=v1", "--lease=6s", "--attempt-delay=1s"]
    holder = hold(first, *options)
    Path("die").touch()
    assert holder.wait(PATIENCE) != 0
    attempt = "import os; print('attempt', os.environ['TSLOCK_ATTEMPT'])"
    assert "attempt 2\n" in run(*job(second, attempt, *options)).stdout
    again = run(*job(first, attempt, *options))
    assert (again.returncode, again.stdout) == (0, "")


def unpack(pattern, folder):
    [package] = DIST.glob(pattern)
    with zipfile.ZipFile(package) as archive:
        archive.extractall(folder)


@pytest.mark.parametrize("server", ["memcached"], indirect=True)
def test_a_c_program_links_to_the_dll_and_takes_a_lock(server, tmp_path):
    unpack("tslock-c-*-windows-gnu.zip", tmp_path)
    [root] = tmp_path.glob("tslock-c-*")
    Path("job.c").write_text(C_JOB)
    flags = [f"-I{root}/include", f"-L{root}/lib", "-ltslock", "-o", root / "bin/job.exe"]
    subprocess.run(["x86_64-w64-mingw32-gcc", "job.c", *flags], check=True)
    assert run(WINE, root / "bin/job.exe").stdout == "ran alone\n"


def test_the_binaries_need_only_what_windows_has(tmp_path):
    for pattern in (
        "tslock-[0-9]*-windows-gnu.zip",
        "tslock-c-*-windows-gnu.zip",
        "*win_amd64.whl",
    ):
        unpack(pattern, tmp_path)
    [npm] = DIST.glob("tslock-win32-x64-*.tgz")
    subprocess.run(["tar", "-xzf", npm, "-C", tmp_path], check=True)
    for suffix in ("exe", "dll", "pyd", "node"):
        [binary] = tmp_path.rglob(f"*.{suffix}")
        headers = run("x86_64-w64-mingw32-objdump", "--private-headers", binary).stdout
        needed = re.findall(r"DLL Name: (\S+)", headers)
        assert needed
        assert [name for name in needed if not SYSTEM_LIBRARY.fullmatch(name)] == []
