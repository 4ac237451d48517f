"""Each example under its real scheduler, on two machines. The second one's clock is slow, so it
finds the lock free again: only the tick keeps it from repeating the job."""

import sys
import time
from collections import defaultdict

import harness
import pytest
from programs import BUILT, EXAMPLES, PATIENCE, until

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


def test_celery_retries_a_failed_report_and_skips_the_second_beats(start, new_clock, tmp_path):
    day, reports = 24 * 3600, tmp_path / "reports"
    # The worker is on the real clock, where the next report must not come due in mid-test.
    while 0 < (9 * 3600 - 60 - time.time()) % day < PATIENCE:
        time.sleep(1)
    with harness.start("redis") as broker:
        celery = [sys.executable, "-m", "celery", "-A", "celery_tasks", "--broker", broker.url]
        pool = ["--pool", "prefork", "--concurrency", 2, "--without-mingle"]
        worker = start(*celery, "worker", *pool, "--loglevel", "info", REPORTS=str(reports))

        # The beats' clocks start an hour early, and are then moved to 09:00.
        clocks, beats = [new_clock(), new_clock()], []
        due = (time.time() // day + 1) * day + 9 * 3600
        for number, clock in enumerate(clocks):
            clock.run_ahead_by(due - 3600 - time.time())
            beat = ["beat", "--schedule", tmp_path / f"beat-{number}", "--max-interval", 1]
            # Beat calls `time.sleep`, which fails under faketime unless every clock is faked.
            environment = clock.environment | {"FAKETIME_DONT_FAKE_MONOTONIC": "0"}
            beats.append(start(*celery, *beat, "--loglevel", "debug", **environment))
        worker.wait_for(r"ready\.$")
        for beat in beats:
            beat.wait_for("Waking up")

        clocks[0].run_ahead_by(due + 1 - time.time())
        worker.wait_for("retry: .*FileNotFoundError")
        reports.mkdir()
        worker.wait_for("succeeded in")
        clocks[1].run_ahead_by(due + 1 - time.time())
        worker.wait_for("succeeded in", times=2)

        results = worker.said(r"ForkPoolWorker-\d+\] Task celery_tasks.build_report.* succeeded")
        attempt = len(worker.said("retry: ")) + 1
        assert [line.split(": ")[-1] for line in results] == [
            f"'built at attempt {attempt}'",
            "None",
        ]
        [report] = reports.iterdir()
        assert report.name.endswith("T09:00:00Z.txt")
