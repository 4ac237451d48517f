import threading
import time

from apscheduler.events import EVENT_SCHEDULER_STARTED
from apscheduler.schedulers.blocking import BlockingScheduler
from replica_jobs import JOBS, OPTIONS, client, say, work
from tslock.apscheduler import guard

TRIGGERS = {
    "daily": {"trigger": "cron", "hour": 9},
    "weekdays": {"trigger": "cron", "hour": 9, "day_of_week": "0-4", "jitter": 100},
    "both-days": {"trigger": "cron", "hour": 12, "day": "23-24,27-28", "day_of_week": "4,6"},
    "night": {"trigger": "cron", "hour": 2, "minute": 30},
    "interval": {"trigger": "interval", "hours": 12},
}


def follow_the_clock():
    while True:
        scheduler.wakeup()
        time.sleep(0.05)


def start_following(_):
    threading.Thread(target=follow_the_clock, daemon=True).start()
    say("scheduling")


scheduler = BlockingScheduler(timezone="Europe/Berlin")
guard(scheduler, client, **OPTIONS)
for name in JOBS:
    scheduler.add_job(work, id=name, **TRIGGERS[name])
scheduler.add_listener(start_following, EVENT_SCHEDULER_STARTED)
scheduler.start()
