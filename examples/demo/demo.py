"""Three replicas in three languages share one schedule, and one is killed mid-job: `make demo`.

A replica prints "ready", then reads Unix times, one a line. When its own clock reaches each, it
tries the job and prints "TIME skipped", or "TIME started" and later "TIME finished".
"""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import harness

HERE = Path(__file__).parent
COMMANDS = {
    "python": [sys.executable, str(HERE / "replica.py")],
    "node": ["node", str(HERE / "replica.mjs")],
    "command": ["sh", str(HERE / "replica.sh")],
}
TICK, WORK = 5, 1
TICKS, FATAL_TICK = 4, 2


class Replica:
    def __init__(self, name: str, url: str) -> None:
        self.name = name
        self.process = subprocess.Popen(
            [*COMMANDS[name], str(TICK), str(WORK)],
            env={**os.environ, "TSLOCK_URL": url},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def hear(self) -> str:
        """The last word of its next line."""
        assert self.process.stdout
        words: list[str] = self.process.stdout.readline().split()
        if not words:
            raise SystemExit(f"the {self.name} replica stopped by itself")
        return words[-1]

    def fire(self, due: int, fatal: bool) -> str:
        """Has it try the job at `due`, and tells how that went."""
        print(due, file=self.process.stdin, flush=True)
        if self.hear() == "skipped":
            return "skipped"
        if fatal:
            self.kill()
            return "ran, KILLED"
        self.hear()
        return "ran"

    @property
    def is_alive(self) -> bool:
        return self.process.returncode is None

    def kill(self) -> None:
        if self.is_alive:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def take_turn(due: int, fatal: bool, replica: Replica) -> str:
    return replica.fire(due, fatal) if replica.is_alive else "-"


def show(*cells: object) -> None:
    print("".join(f"{cell!s:14}" for cell in cells).rstrip(), flush=True)


def main() -> None:
    with ExitStack() as stack:
        url = stack.enter_context(harness.start("memcached")).url
        pool = stack.enter_context(ThreadPoolExecutor(len(COMMANDS)))
        replicas = [Replica(name, url) for name in COMMANDS]
        for replica in replicas:
            stack.callback(replica.kill)
        for replica in replicas:
            replica.hear()

        print(f"Three replicas fire the same job every {TICK} s, and lock it in {url}.")
        print(f"Whichever runs tick {FATAL_TICK} gets SIGKILL mid-job, holding the lock.\n")
        show("tick", *COMMANDS)
        first = int(time.time()) + 1
        for index in range(TICKS):
            turn = partial(take_turn, first + index * TICK, index + 1 == FATAL_TICK)
            show(index + 1, *pool.map(turn, replicas))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        main()
