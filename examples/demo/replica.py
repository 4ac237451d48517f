"""The demo's Python replica: `replica.py SCHEDULE`. See demo.py for what it hears and says."""

import sys
import time
from functools import partial

import tslock


def job(plan: str) -> None:
    lock = tslock.current_lock()
    assert lock
    print("started", lock.attempt, flush=True)
    time.sleep(1)
    if plan == "fail" and lock.attempt == 1:
        raise RuntimeError


locks = tslock.connect(holder="python")
print("ready", flush=True)
for plan in map(str.strip, sys.stdin):
    try:
        outcome = locks.execute_with_lock(
            "demo", partial(job, plan), schedule=sys.argv[1], attempts=2, wait="1m", lease="2s"
        )
        print("succeeded" if outcome.executed else "skipped", flush=True)
    except RuntimeError:
        print("failed", flush=True)
