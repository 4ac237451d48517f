"""Replicas with `tick`, in three languages, on clocks that faketime keeps apart.

A replica prints "ready", then reads Unix times, one a line. When its own clock reaches each, it
tries the job and prints "TIME skipped", or "TIME started" and later "TIME finished".

The test moves all the clocks on by a minute once every replica has dealt with the last one, so a
busy machine changes only how long this takes.
"""

import random
import sys
from pathlib import Path

import pytest

REPLICAS = Path(__file__).parent / "ticking"
COMMANDS = {
    "python": [sys.executable, REPLICAS / "replica.py"],
    "node": ["node", REPLICAS / "replica.mjs"],
    "command": ["sh", REPLICAS / "replica.sh"],
}
TICK, WORK, TICKS = 60, 0.003, 30
FIRST = 1_900_000_020


def due(tick):
    return FIRST + tick * TICK


@pytest.fixture
def run_schedule(start, new_clock):
    def run_schedule(ahead, fires):
        """Gives who ran each tick. `ahead` is each clock's lead in ticks; `fires`, its ticks."""
        clocks = {name: new_clock() for name in COMMANDS}
        replicas = {}
        for name, clock in clocks.items():
            clock.hold_at(due(-10))
            replicas[name] = start(*COMMANDS[name], TICK, WORK, **clock.environment)
            print(*map(due, fires[name]), sep="\n", file=replicas[name].process.stdin, flush=True)
        for replica in replicas.values():
            replica.wait_for("ready")

        delays = random.Random(0)
        for minute in range(-max(ahead.values()), TICKS - min(ahead.values())):
            for name, clock in clocks.items():
                clock.hold_at(due(minute + ahead[name]) + delays.randrange(TICK // 2))
            for name, replica in replicas.items():
                if (tick := minute + ahead[name]) in fires[name]:
                    replica.wait_for(f"{due(tick)} (finished|skipped)")

        assert [replica.finish() for replica in replicas.values()] == [0, 0, 0]
        return [
            [name for name, replica in replicas.items() for _ in replica.said(f"{due(n)} started")]
            for n in range(TICKS)
        ]

    return run_schedule


EVERY_TICK = dict.fromkeys(COMMANDS, range(TICKS))


def test_clocks_several_ticks_apart_run_each_tick_once(run_schedule):
    ran = run_schedule({"node": 4, "command": 0, "python": -3}, EVERY_TICK)
    assert ran == [["node"]] * TICKS


def test_the_next_fastest_clock_takes_over_with_no_tick_lost_or_repeated(run_schedule):
    fires = {"python": range(10), "command": range(20), "node": range(TICKS)}
    ran = run_schedule({"python": 4, "command": 0, "node": -3}, fires)
    assert ran == [["python"]] * 10 + [["command"]] * 10 + [["node"]] * 10


def test_clocks_that_agree_race_for_each_tick_and_run_it_once(run_schedule):
    ran = run_schedule(dict.fromkeys(COMMANDS, 0), EVERY_TICK)
    assert list(map(len, ran)) == [1] * TICKS


def test_a_lease_is_renewed_and_a_wait_ends_while_the_wall_clock_jumps(start, new_clock):
    clock = new_clock()
    clock.hold_at(FIRST)
    holder = start("tslock", "run", "job", "-v", "--lease", "3s", "--", "cat", **clock.environment)
    holder.wait_for("acquired")
    for renewals, jump in enumerate([3600, -3600], 1):
        clock.hold_at(FIRST + jump)
        holder.wait_for("renewed", times=renewals)

    wait = ["--wait", "200ms", "--skip-exit-code", 75]
    assert start("tslock", "run", "job", *wait, "--", "true", **clock.environment).finish() == 75
    assert holder.finish() == 0
