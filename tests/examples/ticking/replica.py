"""A replica in Python: `replica.py TICK WORK`, in seconds. See ../test_skewed_clocks.py."""

import select
import sys
import time
from functools import partial

import tslock

tick, work = map(float, sys.argv[1:])


def sleep(seconds: float) -> None:
    # The tests run this under libfaketime, where `time.sleep` fails.
    select.select([], [], [], seconds)


def job(due: int) -> None:
    print(due, "started", flush=True)
    sleep(work)


locks = tslock.connect(holder="python")
print("ready", flush=True)
for due in map(int, sys.stdin):
    while time.time() < due:
        sleep(0.02)
    outcome = locks.execute_with_lock("demo", partial(job, due), tick=tick, lease="2s")
    print(due, "finished" if outcome.executed else "skipped", flush=True)
