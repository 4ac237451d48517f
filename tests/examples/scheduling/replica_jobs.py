"""What the APScheduler and the Celery replica share. Each says what it does, a line at a time."""

import json
import os
import time

import tslock

JOBS = os.environ["JOBS"].split()
OPTIONS = json.loads(os.environ["OPTIONS"])


def say(*words):
    os.write(1, f"\n{' '.join(map(str, words))}\n".encode())


def tell(event):
    if event.kind == "task_finished" or (event.kind == "skipped" and event.reason != "held"):
        say("settled", event.name, event.result or event.reason)


client = tslock.connect(on_event=tell)


def work():
    lock = tslock.current_lock()
    say("began", lock.name, lock.due.isoformat(), lock.attempt, os.getpid())
    while lock.attempt == 1 and os.path.exists(os.environ["HANG"]):
        time.sleep(0.05)
