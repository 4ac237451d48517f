"""An APScheduler job that runs once for each due time, however many copies of this are running.

TSLOCK_URL=memcached://localhost:11211 python apscheduler_job.py
"""

import tslock
from apscheduler.schedulers.blocking import BlockingScheduler
from tslock.apscheduler import guard

scheduler = BlockingScheduler(timezone="Europe/Berlin")
guard(scheduler, tslock.connect())


def build_report() -> None:
    lock = tslock.current_lock()
    assert lock
    print("built the report for", lock.due, flush=True)


if __name__ == "__main__":
    scheduler.add_job(build_report, "cron", second="*/5", jitter=1, id="report")
    scheduler.start()
