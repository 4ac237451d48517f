"""Three replicas in three languages share one schedule, and take over from each other: `make demo`.

A replica prints "ready". For each line that it reads, it tries the job, whose first attempt fails
if the line is "fail". It prints "skipped", or "started ATTEMPT" and later "succeeded" or "failed".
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
GAP = 5
SCHEDULE = f"*/{GAP} * * * * *"
# What happens to the first attempt at each due time.
PLANS = ["succeed", "fail", "kill"]


class Replica:
    def __init__(self, name: str, url: str) -> None:
        self.name = name
        self.process = subprocess.Popen(
            [*COMMANDS[name], SCHEDULE],
            env={**os.environ, "TSLOCK_URL": url},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def hear(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline().strip()
        if not line:
            raise SystemExit(f"the {self.name} replica stopped by itself")
        return line

    def fire(self, plan: str) -> str:
        """Has it try the job, and tells how that went."""
        print(plan, file=self.process.stdin, flush=True)
        heard = self.hear()
        if heard == "skipped":
            return heard
        is_first = heard == "started 1"
        if is_first and plan == "kill":
            self.kill()
            return "ran, KILLED"
        if self.hear() == "failed":
            return "ran, FAILED"
        return "ran" if is_first else "took over"

    def kill(self) -> None:
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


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

        print(f"Three replicas fire the same job every {GAP} s, and lock it in {url}.")
        print("The first run succeeds, the second fails, and the third gets SIGKILL.\n")
        show("due", *COMMANDS)
        for plan in PLANS:
            time.sleep(GAP - time.time() % GAP)
            due = time.strftime("%X", time.localtime(round(time.time() / GAP) * GAP))
            show(due, *pool.map(partial(Replica.fire, plan=plan), replicas))

        print("\n$ tslock history demo", flush=True)
        subprocess.run(["tslock", "history", "demo", "--url", url], check=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        main()
