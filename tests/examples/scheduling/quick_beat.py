"""Loaded into a Celery worker with `--include`: its beat looks at the clock often, and says so."""

import os

from celery import signals


@signals.beat_embedded_init.connect
def hurry(sender, **_):
    scheduler, tick = sender.scheduler, sender.scheduler.tick

    def plan_afresh():
        # Beat adds a wait to a later reading of the clock, which a test may have moved in between.
        scheduler.old_schedulers = None
        return tick()

    scheduler.max_interval, scheduler.tick = 0.1, plan_afresh
    os.write(1, b"\nscheduling\n")
