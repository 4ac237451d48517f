from datetime import timedelta

from celery import Celery
from celery.schedules import crontab
from replica_jobs import JOBS, OPTIONS, client, work
from tslock.celery import guard

SCHEDULES = {
    "daily": crontab(minute=0, hour=9),
    "weekdays": crontab(minute=0, hour=9, day_of_week="1-5"),
    "both-days": crontab(minute=0, hour=12, day_of_month="23-24,27-28", day_of_week="5,0"),
    "night": crontab(minute=30, hour=2),
    "interval": timedelta(hours=12),
}

app = Celery()
app.conf.timezone = "Europe/Berlin"
app.conf.beat_schedule = {name: {"task": "work", "schedule": SCHEDULES[name]} for name in JOBS}
app.task(name="work")(work)
guard(app, client, **OPTIONS)
