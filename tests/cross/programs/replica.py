"""An application's replica, with default options. ../soak_replicas.py says what it does."""

import itertools
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import tslock

holder, journal, *keys = sys.argv[1:]
client = tslock.connect(holder=holder)


def note(*words):
    with open(journal, "a") as file:
        file.write(json.dumps([holder, *words]) + "\n")


def call(job, seconds, **options):
    def task():
        occurrence = tslock.current_lock().occurrence
        note(job, "started", occurrence)
        time.sleep(seconds)
        note(job, "ended", occurrence)

    try:
        is_failure = client.execute_with_lock(job, task, **options).is_failure
    except tslock.StoreError:
        is_failure = True
    note(job, "failed" if is_failure else "returned", options.get("once"))


def fire():
    for due in itertools.count(time.time() // 10 * 10 + 10, 10):
        time.sleep(max(0, due - time.time()))
        threading.Thread(target=lambda: call("report", 3, schedule="*/10 * * * * *")).start()


call("migrate", 2, once="v42")
threading.Thread(target=fire).start()
with ThreadPoolExecutor(10) as workers:
    list(workers.map(lambda key: call("bill", 1, once=key, slots=20), keys))
note("bill", "drained", None)
threading.Event().wait()
