"""Each example under its real scheduler, on two machines. The second one's clock is slow, so it
finds the lock free again: only the tick keeps it from repeating the job."""

import sys
import time
from collections import defaultdict

import harness
import pytest
from programs import BUILT, EXAMPLES, until

TICK = 5


def reports_by_tick(machines):
    """Lines such as "03:00:05 ran the report", by the tick of their own machine's clock."""
    reports = defaultdict(list)
    for machine in machines:
        for line in machine.said(r"^\d\d:\d\d:\d\d "):
            time_of_day, verb, *_ = line.split()
            reports[time_of_day[:-2], int(time_of_day[-2:]) // TICK].append(verb)
    return reports.values()


@pytest.mark.parametrize(
    ("command", "schedulers"),
    [
        pytest.param([sys.executable, EXAMPLES / "python/apscheduler_job.py"], 2, id="apscheduler"),
        pytest.param(["node", EXAMPLES / "node/cluster.mjs"], 4, id="node-cron"),
        pytest.param([BUILT / "examples/tokio_job"], 2, id="tokio"),
    ],
)
def test_every_scheduler_fires_and_one_runs_the_job(start, new_clock, command, schedulers):
    slow = new_clock()
    slow.run_ahead_by(-1)
    machines = [start(*command), start(*command, **slow.environment)]

    def two_ticks_that_all_fired_for():
        ticks = [sorted(verbs) for verbs in reports_by_tick(machines) if len(verbs) == schedulers]
        return len(ticks) >= 2 and ticks[:2]

    ticks = until(two_ticks_that_all_fired_for, *machines)
    assert ticks == [["ran", *["skipped:"] * (schedulers - 1)]] * 2


def test_two_celery_beats_send_the_task_and_prefork_workers_run_it_once(start, new_clock, tmp_path):
    with harness.start("redis") as broker:
        celery = [sys.executable, "-m", "celery", "-A", "celery_tasks", "--broker", broker.url]
        pool = ["--pool", "prefork", "--concurrency", 2, "--without-mingle"]
        worker = start(*celery, "worker", *pool, "--loglevel", "info")

        # The beats' clocks start early in a minute, and are then moved to the top of the next.
        clocks, beats = [new_clock(), new_clock()], []
        minute = (time.time() // 60 + 2) * 60
        for number, clock in enumerate(clocks):
            clock.run_ahead_by(minute + 2 - time.time())
            beat = ["beat", "--schedule", tmp_path / f"beat-{number}", "--max-interval", 1]
            # Beat calls `time.sleep`, which fails under faketime unless every clock is faked.
            environment = clock.environment | {"FAKETIME_DONT_FAKE_MONOTONIC": "0"}
            beats.append(start(*celery, *beat, "--loglevel", "debug", **environment))
        worker.wait_for(r"ready\.$")
        for beat in beats:
            beat.wait_for("Waking up")

        for sent, clock in enumerate(clocks, 1):
            clock.run_ahead_by(minute + 61 - time.time())
            worker.wait_for("succeeded", times=sent)

        results = worker.said(r"ForkPoolWorker-\d+\] Task celery_tasks.build_report.* succeeded")
        assert [line.split(": ")[-1] for line in results] == ["'ran the report'", "None"]
