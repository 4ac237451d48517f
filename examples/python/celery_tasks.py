"""A daily Celery task that gets done once, with retries, though every machine runs its own beat.

export TSLOCK_URL=memcached://localhost:11211 CELERY_BROKER_URL=redis://localhost:6379
REPORTS=/mnt/reports celery -A celery_tasks worker --loglevel info
celery -A celery_tasks beat
"""

import os
from pathlib import Path

import tslock
from celery import Celery
from celery.schedules import crontab

app = Celery("reports")
app.conf.update(timezone="UTC")
app.conf.beat_schedule = {
    "report": {"task": "celery_tasks.build_report", "schedule": crontab(minute=0, hour=9)}
}

# Made before the pool forks. Each child gets its own connections and renewal threads.
locks = tslock.connect(require_url=True)


# Celery makes the retries, and tslock lets each through until one succeeds. A repeat of the message
# is then skipped, with the result `None`. Once three attempts have failed, the task raises
# `LockUnavailable`, so that Celery reports a failure.
@app.task(autoretry_for=(OSError, tslock.StoreError), retry_backoff=2, retry_jitter=False)
@locks.locked("report", schedule="0 9 * * *", timezone="UTC", attempts=3)
def build_report() -> str:
    lock = tslock.current_lock()
    assert lock
    # Named for the due time, so a second attempt replaces whatever the first left behind.
    Path(os.environ["REPORTS"], f"{lock.occurrence}.txt").write_text("All is well.\n")
    return f"built at attempt {lock.attempt}"
