"""Programs that the tests start and listen to, and the clocks that they run on."""

import contextlib
import functools
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

from harness.server import program

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"
PATIENCE = 60


class Program:
    """A process group, whose output gathers in `lines`."""

    def __init__(self, command, environment):
        self.lines = []
        self.process = subprocess.Popen(
            list(map(str, command)),
            env={**os.environ, **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(line.rstrip())

    def said(self, pattern):
        return [line for line in self.lines if re.search(pattern, line)]

    def wait_for(self, pattern, times=1):
        until(lambda: len(self.said(pattern)) >= times, self)

    def finish(self):
        """Ends its input, and gives its exit status once all its output is in."""
        self.process.stdin.close()
        self._reader.join(PATIENCE)
        return self.process.wait(PATIENCE)

    def kill(self):
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.finish()
        # libfaketime leaves these behind, and then fails in the next process to get this id.
        for name in ("faketime_shm", "sem.faketime_sem"):
            Path(f"/dev/shm/{name}_{self.process.pid}").unlink(missing_ok=True)


def until(condition, *programs):
    """Waits for a true answer and gives it. Fails if one of the programs ends first."""
    give_up = time.monotonic() + PATIENCE
    while not (answer := condition()):
        assert time.monotonic() < give_up, "gave up waiting"
        assert all(each.process.poll() is None for each in programs), "a program has ended"
        time.sleep(0.01)
    return answer


class Clock:
    """A wall clock that Debian's faketime shows to programs started with `environment`.

    The library is loaded directly, since the `faketime` command fixes the clock at the start.
    """

    def __init__(self, file):
        self._file = file
        self.environment = {
            "LD_PRELOAD": _libfaketime(),
            "FAKETIME_TIMESTAMP_FILE": str(file),
            "FAKETIME_NO_CACHE": "1",
            # A faked monotonic clock sends the timed waits of Rust and Python decades ahead.
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            # Otherwise its timed waits end at once, and Python threads spin for the GIL.
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "TZ": "UTC",
        }

    def run_ahead_by(self, seconds):
        self._set(f"{seconds:+.0f}")

    def hold_at(self, unix_time):
        self._set(time.strftime("%F %T", time.gmtime(unix_time)))

    def _set(self, setting):
        draft = self._file.with_suffix(".draft")
        draft.write_text(setting)
        draft.replace(self._file)


@functools.cache
def _libfaketime():
    ask = [program("faketime", "faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD"]
    return subprocess.check_output(ask, text=True).strip()
