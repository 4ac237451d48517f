"""Loaded into a Celery worker with `--include`: its beat looks at the clock often, and says so."""

import os

from celery import signals


@signals.beat_embedded_init.connect
def hurry(sender, **_):
    sender.scheduler.max_interval = 0.1
    os.write(1, b"\nscheduling\n")
