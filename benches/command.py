"""`tslock run -- true` on memcached beside `flock FILE true`, in runs per second.

Usage: PYTHONPATH=tests python3 benches/command.py PATH_OF_TSLOCK
"""

import json
import os
import sys
import time

import harness
from harness.server import program

ROUNDS = 9
SECONDS_PER_ROUND = 0.5


def runs_per_second(command: list[str]) -> float:
    # posix_spawn adds less than subprocess does, and whatever is added flatters the slower side.
    environment = {"PATH": os.defpath}
    runs, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < SECONDS_PER_ROUND:
        _, status = os.waitpid(os.posix_spawn(command[0], command, environment), 0)
        if status != 0:
            raise SystemExit(f"{command} exited with {os.waitstatus_to_exitcode(status)}")
        runs += 1
    return runs / elapsed


def main(tslock: str) -> None:
    with harness.start("memcached") as server:
        # A skip would be quicker than a run, so it must not pass for one.
        run = [tslock, "run", "bench", "--url", server.url, "--skip-exit-code", "1", "--", "true"]
        flock = [program("flock", "util-linux"), str(server.folder / "bench.lock"), "true"]
        rounds = [(runs_per_second(run), runs_per_second(flock)) for _ in range(ROUNDS)]
    ours, theirs = zip(*rounds, strict=True)
    case = {"case": "Command, memcached", "beside": "flock on a local file"}
    print(json.dumps({**case, "ours": ours, "theirs": theirs}))


if __name__ == "__main__":
    main(sys.argv[1])
