"""Each example under its real scheduler, on two machines. The second one's clock is slow, so it
finds the lock free again: only the tick keeps it from repeating the job."""

from collections import defaultdict

import pytest
from programs import BUILT, until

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
