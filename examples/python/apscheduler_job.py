"""An APScheduler job that runs once per tick, however many copies of this program are running.

TSLOCK_URL=memcached://localhost:11211 python apscheduler_job.py
"""

from datetime import datetime

import tslock
from apscheduler.schedulers.blocking import BlockingScheduler  # type: ignore[import-untyped]


def tell_skip(event: tslock.Event) -> None:
    if event.kind == "skipped":
        print(f"{datetime.now():%T} skipped: {event.holder} has this tick", flush=True)


locks = tslock.connect(on_event=tell_skip)


@locks.locked("report", tick="5s")
def build_report() -> None:
    print(f"{datetime.now():%T} ran the report", flush=True)


if __name__ == "__main__":
    scheduler = BlockingScheduler()
    # A cron trigger, since an interval counts from each replica's own start. A start more than
    # half a tick late would pass for the next tick, so it is dropped.
    scheduler.add_job(build_report, "cron", second="*/5", misfire_grace_time=2)
    scheduler.start()
