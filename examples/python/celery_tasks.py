"""A daily Celery task that gets done once, with retries, though every machine runs its own beat.

export TSLOCK_URL=postgres://app@db/shop CELERY_BROKER_URL=redis://localhost:6379
REPORTS=/mnt/reports celery -A celery_tasks worker --beat --loglevel info
"""

import os
from pathlib import Path

import tslock
from celery import Celery
from celery.schedules import crontab
from tslock.celery import guard

app = Celery("reports")
app.conf.update(timezone="Europe/Berlin")
app.conf.beat_schedule = {
    "report": {"task": "celery_tasks.build_report", "schedule": crontab(minute=0, hour=9)}
}
guard(app, tslock.connect())


@app.task(autoretry_for=(OSError,), retry_backoff=2, retry_jitter=False, max_retries=5)
def build_report() -> str:
    lock = tslock.current_lock()
    assert lock and lock.due
    # Named for the due time, so a second attempt replaces whatever the first left behind.
    Path(os.environ["REPORTS"], f"{lock.due.date()}.txt").write_text("All is well.\n")
    return f"built at attempt {lock.attempt}"
