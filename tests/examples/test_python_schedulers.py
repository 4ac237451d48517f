"""Python's adapters and recipes: three replicas of each real scheduler, on one memcached.

The replicas' wall clock stands still until a test moves it. Their machine is on UTC.
"""

import itertools
import json
import os
import shutil
import signal
import sys
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import harness
import pytest
import tslock
from programs import EXAMPLES, until

HERE = Path(__file__).with_name("scheduling")
CHECK = "import tslock; print(*(job.state for job in tslock.connect().check()))"
soak = pytest.mark.soak


def at(text):
    return datetime.fromisoformat(f"2026-{text}")


class Fleet:
    def __init__(self, start, clock, folder, broker):
        self.start_program, self.clock, self.folder, self.broker = start, clock, folder, broker
        self.replicas, self.hang = [], folder / "hang"

    def start(self, app="celery_replica", jobs="daily", options=None, count=3, **environment):
        environment |= self.clock.environment | {
            "PYTHONPATH": os.pathsep.join(map(str, [HERE, EXAMPLES / "python"])),
            "JOBS": jobs,
            "OPTIONS": json.dumps(options or {}),
            "HANG": str(self.hang),
        }
        for _ in range(count):
            self.replicas.append(self.start_program(*self._command(app), **environment))
        started = self.replicas[-count:]
        for replica in started:
            replica.wait_for("^scheduling")
        return started

    def _command(self, app):
        if not self.broker:
            return [sys.executable, HERE / "apscheduler_replica.py"]
        # Like a new container's, each beat's file is empty.
        beat = ["--beat", "--schedule", self.folder / f"beat-{len(self.replicas)}"]
        worker = ["worker", "--concurrency=2", "--without-mingle", "--without-gossip", "-l", "info"]
        celery = [sys.executable, "-m", "celery", "-A", app, "--broker", self.broker.url]
        return [*celery, *worker, "--include", "quick_beat", *beat]

    def set_clock(self, time):
        self.clock.hold_at(time.timestamp())

    def said(self, pattern):
        return [line.split() for replica in self.replicas for line in replica.said(pattern)]

    def wait_for(self, pattern, times=1):
        until(lambda: len(self.said(pattern)) >= times)

    def runs(self, name):
        return sorted((words[2], int(words[3])) for words in self.said(f"^began {name} "))

    def is_healthy(self):
        checker = self.start_program(sys.executable, "-c", CHECK, **self.clock.environment)
        assert checker.finish() == 0
        # A task says that it has settled just before its result is stored.
        return {it.replace("running", "ok") for it in checker.lines[0].split()} == {"ok"}


@pytest.fixture(params=["apscheduler", "celery"])
def fleet(request, start, new_clock, tmp_path):
    if request.param == "apscheduler":
        yield Fleet(start, new_clock(), tmp_path, None)
        return
    with harness.start("redis") as broker:
        yield Fleet(start, new_clock(), tmp_path, broker)


only_celery = pytest.mark.parametrize("fleet", ["celery"], indirect=True)

# From a Friday's morning to the Monday after a change of the clocks.
SPRING = {
    "weekdays": ["03-27T09:00+01:00", "03-30T09:00+02:00"],
    "both-days": ["03-27T12:00+01:00"],
    "night": ["03-28T02:30+01:00", "03-29T03:30+02:00", "03-30T02:30+02:00"],
}
AUTUMN = {
    "weekdays": ["10-23T09:00+02:00", "10-26T09:00+01:00"],
    "both-days": ["10-23T12:00+02:00"],
    "night": ["10-24T02:30+02:00", "10-25T02:30+02:00", "10-26T02:30+01:00"],
}


@pytest.mark.parametrize(
    "season", [SPRING, pytest.param(AUTUMN, marks=soak)], ids=["spring", "fall"]
)
def test_each_due_time_runs_once_and_check_stays_ok(fleet, season):
    due = {name: [at(text) for text in times] for name, times in season.items()}
    if season is AUTUMN and not fleet.broker:
        due["night"].insert(2, at("10-25T02:30+01:00"))  # APScheduler fires in both hours.
    begin = due["weekdays"][0] - timedelta(hours=2)
    # Each later than the last, as Celery counts an interval from when it last fired.
    intervals = [begin + n * timedelta(hours=12, minutes=3) for n in range(1, 7)]
    fleet.set_clock(begin)
    fleet.start(jobs=" ".join([*due, "interval"]))

    fired = Counter()
    firings = [(time, name) for name in due for time in due[name]]
    for time, name in sorted(firings + [(time, "interval") for time in intervals]):
        fleet.set_clock(time + timedelta(seconds=110))
        fired[name] += 3
        fleet.wait_for(f"^settled {name} ", fired[name])
        fleet.wait_for(f"^settled {name} succeeded", fired[name] // 3)
        if name == "night":
            fleet.set_clock(time + timedelta(minutes=10))
            assert fleet.is_healthy()

    for name, times in due.items():
        assert fleet.runs(name) == sorted((time.isoformat(), 1) for time in times)
    slots = [datetime.fromisoformat(time).timestamp() for time, _ in fleet.runs("interval")]
    assert slots == [time.timestamp() // 43200 * 43200 for time in intervals]


def test_a_new_job_waits_for_its_time_and_one_missed_in_a_deploy_runs_once(fleet):
    fleet.set_clock(at("03-02T09:10+01:00"))
    old = fleet.start()
    fleet.set_clock(at("03-03T09:00+01:00"))
    fleet.wait_for("^settled daily", 3)
    for replica in old:
        replica.process.terminate()
    for replica in old:
        replica.finish()

    fleet.set_clock(at("03-04T09:10+01:00"))
    fleet.start()
    fleet.wait_for("^settled daily succeeded", 2)
    assert fleet.is_healthy()
    assert fleet.runs("daily") == [(f"2026-03-0{day}T09:00:00+01:00", 1) for day in (3, 4)]


@pytest.mark.parametrize(
    "fleet", ["apscheduler", pytest.param("celery", marks=soak)], indirect=True
)
def test_a_run_finishes_while_the_replicas_are_replaced_one_by_one(fleet):
    fleet.hang.touch()
    fleet.set_clock(at("03-03T08:00+01:00"))
    old = fleet.start()
    fleet.set_clock(at("03-03T09:00+01:00"))
    fleet.wait_for("^settled daily running", 2)
    for replica in old:
        replica.process.terminate()
        if not replica.said("^began"):
            replica.finish()
        fleet.start(count=1)
    fleet.hang.unlink()
    for replica in old:
        replica.finish()
    assert len(fleet.runs("daily")) == len(fleet.said("^settled daily succeeded")) == 1
    assert fleet.is_healthy()


@pytest.mark.parametrize(
    ("fleet", "lease"),
    [
        ("apscheduler", "3s"),
        pytest.param("apscheduler", None, marks=soak),
        pytest.param("celery", None, marks=soak),
    ],
    indirect=["fleet"],
)
def test_another_replica_takes_over_from_one_that_is_killed(fleet, memcached, lease):
    fleet.hang.touch()
    fleet.set_clock(at("03-03T08:00+01:00"))
    fleet.start(options={"attempts": 3, "lease": lease})
    fleet.clock.run_ahead_by(at("03-03T09:00:01+01:00").timestamp() - datetime.now().timestamp())
    fleet.wait_for("^began")
    victim, locks = fleet.said("^began .* 1 ")[0][-1], tslock.connect(memcached.url)
    os.kill(int(victim), signal.SIGKILL)
    until(lambda: not getattr(locks.status("daily"), "holder", "").endswith(f":{victim}"))
    fleet.wait_for("^settled daily succeeded")
    assert [attempt for _, attempt in fleet.runs("daily")] == [1, 2]
    assert fleet.is_healthy()


def test_the_apscheduler_example_builds_each_report_once(start):
    replicas = [start(sys.executable, EXAMPLES / "python/apscheduler_job.py") for _ in range(3)]

    def reports():
        return [line for replica in replicas for line in replica.said("^built")]

    until(lambda: len(reports()) >= 2, *replicas)
    assert len(set(built := reports())) == len(built)


@only_celery
def test_celerys_own_retry_is_another_attempt_at_the_same_due_time(fleet, tmp_path):
    reports = tmp_path / "reports"
    fleet.set_clock(at("03-03T08:00+01:00"))
    fleet.start("celery_tasks", count=1, REPORTS=str(reports))
    fleet.clock.run_ahead_by(at("03-03T09:00:01+01:00").timestamp() - datetime.now().timestamp())
    fleet.wait_for("retry: .*FileNotFoundError")
    reports.mkdir()
    fleet.wait_for("succeeded in .*built at attempt [2-6]")
    assert [report.name for report in reports.iterdir()] == ["2026-03-03.txt"]


@only_celery
@pytest.mark.parametrize("kills", [False, pytest.param(True, marks=soak)])
def test_celery_bills_500_invoices(fleet, memcached, tmp_path, kills):
    ledger, locks, in_flight = tmp_path / "ledger", tslock.connect(memcached.url), set()
    ledger.touch()
    fleet.set_clock(at("03-01T05:00+00:00"))
    fleet.start("celery_invoices", LEDGER=str(ledger))
    fleet.clock.run_ahead_by(at("03-01T06:00:01+00:00").timestamp() - datetime.now().timestamp())

    def running():
        return {it.holder: it.occurrence for it in locks.history("bill") if it.result == "running"}

    while kills and not in_flight:
        holder = next(iter(until(running)))
        worker = int(holder.rpartition(":")[2])
        os.kill(worker, signal.SIGSTOP)
        in_flight = {running().get(holder)} - {None}
        os.kill(worker, signal.SIGKILL if in_flight else signal.SIGCONT)

    for count in range(50, 501, 50):
        fleet.wait_for(r"celery_invoices\.bill\[.* succeeded", count)
    billed = Counter(ledger.read_text().split())
    assert set(billed) == {f"2026-03/{customer}" for customer in range(500)}
    assert {invoice for invoice, times in billed.items() if times > 1} <= in_flight
    assert locks.describe("bill").unfinished_keys == ()


def test_the_django_command_runs_each_night_once(start, new_clock, tmp_path):
    commands = tmp_path / "reports/management/commands"
    commands.mkdir(parents=True)
    shutil.copy(EXAMPLES / "python/django_command.py", commands / "nightly_report.py")
    (tmp_path / "conf.py").write_text("INSTALLED_APPS = ['reports']\nTIME_ZONE = 'Asia/Tokyo'\n")
    clock = new_clock()
    clock.hold_at(datetime(2026, 3, 3, 3, tzinfo=ZoneInfo("Asia/Tokyo")).timestamp())

    def manage(*arguments, replicas=1):
        command = [sys.executable, "-m", "django", "nightly_report", "--settings=conf", *arguments]
        environment = clock.environment | {"PYTHONPATH": str(tmp_path)}
        started = [start(*command, **environment) for _ in range(replicas)]
        statuses = {it.finish() for it in started}
        return statuses, [*itertools.chain(*(it.said("^built|Error") for it in started))]

    assert manage(replicas=3) == ({0}, ["built the report for 2026-03-03"])
    assert manage("--due", "2026-03-03") == ({0}, [])
    assert manage("--due", "2026-03-02", "--again") == ({0}, ["built the report for 2026-03-02"])
    assert manage("--due", "2026-03-09") == (
        {1},
        ['CommandError: due "2026-03-09" is in the future'],
    )
