"""The Python examples in which a lock passes from one process to another."""

import signal
import sys

import harness
import psycopg
import pytest
from programs import EXAMPLES


@pytest.fixture
def example(start):
    return lambda name, **more: start(sys.executable, EXAMPLES / f"python/{name}.py", **more)


def test_sigterm_lets_the_batch_finish_and_hands_the_lock_over(example):
    old = example("handover")
    old.wait_for("batch started")
    old.process.terminate()
    new = example("handover")
    assert old.finish() == 0
    assert old.lines[-2:] == ["batch started", "batch finished"]
    new.wait_for("batch started")


def test_a_leader_that_is_cut_off_stops_before_the_standby_starts(example, memcached):
    relay = memcached.relay
    leader = example("leader", TSLOCK_URL=relay.url)
    leader.wait_for("working")
    standby = example("leader")
    standby.wait_for("standing by")
    assert not standby.said("leading")

    relay.hold_requests()
    standby.wait_for("leading")
    assert leader.said("stepped down")

    # Its wait has outlasted the outage, so the old leader is the next one too.
    relay.heal()
    standby.kill()
    leader.wait_for("leading", times=2)


def test_postgres_refuses_the_write_of_a_holder_that_was_paused(example):
    with harness.start("postgres") as server:
        paused = example("fencing", DATABASE_URL=server.url)
        paused.wait_for("holding")
        paused.process.send_signal(signal.SIGSTOP)

        successor = example("fencing", DATABASE_URL=server.url)
        successor.process.stdin.write("250\n")
        assert (successor.finish(), successor.lines[-1]) == (0, "saved")

        paused.process.stdin.write("100\n")
        paused.process.send_signal(signal.SIGCONT)
        assert paused.finish() == 1
        assert paused.said("refused: a later holder has written")
        with psycopg.connect(server.url) as database:
            assert database.execute("SELECT cents FROM prices").fetchall() == [(250,)]
