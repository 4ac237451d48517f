"""A periodic Celery task that runs once per tick, so every machine can run its own beat.

export TSLOCK_URL=memcached://localhost:11211 CELERY_BROKER_URL=redis://localhost:6379
celery -A celery_tasks worker --loglevel info
celery -A celery_tasks beat
"""

import tslock
from celery import Celery
from celery.schedules import crontab

app = Celery("reports")
# The clock is read when a worker starts the task, and a start half a tick late would pass for the
# next tick. So a late beat sends nothing, and a message that has queued too long is dropped.
app.conf.beat_cron_starting_deadline = 10
app.conf.beat_schedule = {
    "report": {
        "task": "celery_tasks.build_report",
        "schedule": crontab(minute="*"),
        "options": {"expires": 15},
    }
}

# Made before the pool forks. Each child gets its own connections and renewal threads.
locks = tslock.connect()


@app.task
@locks.locked("report", tick="1m")
def build_report() -> str:
    """A skipped task succeeds too, with the result `None`."""
    return "ran the report"
