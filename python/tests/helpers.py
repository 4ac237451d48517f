import contextlib
import os
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

PATIENCE = 20  # For a busy machine; nothing that works takes this long.

unix_only = pytest.mark.skipif(
    sys.platform == "win32", reason="it needs fork, Unix signals or a limit on processes"
)


def eventually(condition):
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(0.01)
    return result


def in_thread(work, *args, **kwargs):
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, *args, **kwargs)
    pool.shutdown(wait=False)
    return future


@contextlib.contextmanager
def program(source, url="memory:", **variables):
    """Runs `source` in an interpreter of its own, with `url` as its store."""
    command = [sys.executable, "-u", "-c", textwrap.dedent(source)]
    environment = {**os.environ, "TSLOCK_URL": url, **variables}
    environment["PYTHONPATH"] = os.path.dirname(__file__)  # For `usage`.
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def output(process):
    """What the process goes on to print. It must end well, with nothing on standard error."""
    printed, complaints = process.communicate(timeout=PATIENCE)
    assert (process.returncode, complaints) == (0, ""), printed + complaints
    return printed


def run_program(source, url="memory:"):
    with program(source, url) as process:
        return output(process)
