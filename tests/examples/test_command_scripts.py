"""The scripts in examples/command, each on three replicas."""

import os
import signal

import pytest
from programs import EXAMPLES, until


@pytest.fixture
def replicas(start, tmp_path):
    def replicas(name, *arguments):
        text = (EXAMPLES / "command" / name).read_text().replace("/opt/", f"{tmp_path}/")
        # So that the test doesn't wait as long for a dead holder, or after a failure.
        text = text.replace(" -- ", " --lease 3s --attempt-delay 0 -- ")
        (tmp_path / name).write_text(text)
        return [start("sh", tmp_path / name, *arguments) for _ in range(3)]

    return replicas


def the_one_that_says(pattern, replicas):
    [replica] = until(lambda: [each for each in replicas if each.said(pattern)])
    return replica


def test_no_replica_serves_until_the_migration_has_succeeded_once(replicas, script):
    script("migrate.sh", 'echo "migrating, try $TSLOCK_ATTEMPT"; read -r _; touch migrated')
    script("serve.sh", "ls migrated")
    started = replicas("migrate-then-serve.sh", "v42")
    crashed = the_one_that_says("try 1", started)
    crashed.kill()
    second = the_one_that_says("try 2", started)
    [waiter] = set(started) - {crashed, second}
    assert waiter.process.poll() is None

    assert (second.finish(), second.lines) == (0, ["migrating, try 2", "migrated"])
    assert (waiter.finish(), waiter.lines) == (0, ["migrated"])
    for later in replicas("migrate-then-serve.sh", "v42"):
        assert (later.finish(), later.lines) == (0, ["migrated"])


def test_a_migration_that_fails_everywhere_lets_no_replica_serve(replicas, script):
    script("migrate.sh", "exit 7")
    script("serve.sh", "echo serving")
    for replica in replicas("migrate-then-serve.sh", "v42"):
        assert (replica.finish(), replica.lines) == (7, [])


def test_a_standby_takes_over_from_a_leader_that_is_stopped_or_killed(replicas, script):
    # flock would refuse a second worker while any process of the first was left.
    script("worker.sh", "flock -n worker sh -c 'echo leading $TSLOCK_FENCE; sleep 600' || echo no")
    standbys, fences = set(replicas("leader.sh")), []
    for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGTERM):
        leader = the_one_that_says("^(leading|no$)", standbys)
        standbys.remove(leader)
        fences.append(int(leader.lines[0].removeprefix("leading ")))
        os.kill(leader.process.pid, ending)
    assert fences[0] < fences[1] < fences[2]
