"""The Celery adapter, with a real beat scheduler and worker in one process, on a broker in memory.
tests/examples runs it on several, over Redis."""

import itertools
import queue
from datetime import datetime, timezone

import pytest
import tslock
from celery import Celery, beat, schedules, signals
from celery.contrib.testing.worker import start_worker
from helpers import PATIENCE, eventually
from tslock.celery import guard

numbers = itertools.count()
# Months from its next due time, and from its last.
RARELY = {"minute": 0, "hour": 0, "day_of_month": 1}
RARELY["month_of_year"] = (datetime.now(timezone.utc).month + 5) % 12 + 1


@pytest.fixture
def app():
    made = Celery(broker="memory://", set_as_current=False)
    made.conf.task_default_queue = f"queue-{next(numbers)}"
    made.conf.broker_transport_options = {"polling_interval": 0.02}
    made.names, made.dues = queue.Queue(), []

    @made.task(name="work", shared=False)
    def work():
        made.dues.append(getattr(tslock.current_lock(), "due", None))
        made.names.put(getattr(tslock.current_lock(), "name", None))

    return made


@signals.setup_logging.connect
def leave_the_loggers_alone(**_):
    """With this connected, Celery doesn't set up the root logger for every later test."""


def start_beat(app, **entries):
    """Gives what fires an entry."""
    app.conf.beat_schedule = {it: {"task": "work", "schedule": entries[it]} for it in entries}
    service = beat.Service(app, scheduler_cls=beat.Scheduler)
    signals.beat_init.send(sender=service)
    return lambda name: service.scheduler.apply_entry(service.scheduler.schedule[name])


def worker(app):
    return start_worker(app, perform_ping_check=False, shutdown_timeout=PATIENCE)


def test_only_a_guarded_entrys_message_takes_a_lock(app, server):
    guard(app, tslock.connect(server.url), jobs={"local": None})
    fire = start_beat(app, job=schedules.crontab(**RARELY), local=60)
    for name in "job", "job", "local":
        fire(name)
    app.tasks["work"].delay()
    with worker(app):
        assert [app.names.get(timeout=PATIENCE) for _ in range(3)] == ["job", None, None]


def test_a_blocked_message_frees_the_worker_and_comes_back(app, server, rival, monkeypatch):
    monkeypatch.setattr("tslock.celery._LONGEST_PAUSE", 0.1)
    guard(app, tslock.connect(server.url))
    fire = start_beat(app, blocked=schedules.crontab(**RARELY), free=3600)
    with worker(app):
        with rival.acquire("blocked"):
            fire("blocked")
            fire("free")
            assert app.names.get(timeout=PATIENCE) == "free"
        assert app.names.get(timeout=PATIENCE) == "blocked"
    assert rival.describe("free").schedule == "@every 3600s"


def test_a_message_outlasts_an_outage(app, monkeypatch, caplog):
    monkeypatch.setattr("tslock.celery._LONGEST_PAUSE", 0.1)
    store = tslock.testing.Store(now=datetime.now(timezone.utc))
    guard(app, store.connect())
    fire = start_beat(app, job=schedules.crontab(**RARELY))
    with worker(app):
        with store.outage():
            fire("job")
            eventually(lambda: "will be tried again" in caplog.text)
        assert app.names.get(timeout=PATIENCE) == "job"


def test_time_in_the_queue_does_not_change_the_due_time(app, server, rival, caplog):
    guard(app, tslock.connect(server.url))
    fire = start_beat(app, job=0.05, blocked=0.05)
    rival.acquire("blocked")
    fire("blocked")
    fire("job")
    sent = datetime.now(timezone.utc)
    eventually(lambda: (datetime.now(timezone.utc) - sent).total_seconds() > 0.2)
    with worker(app):
        assert app.names.get(timeout=PATIENCE) == "job"
    assert app.dues[0] <= sent
    assert "'blocked' missed its due time" in caplog.text


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"work(<object at 0x7f>)": 60}, "differs between beats"),
        ({"odd": schedules.BaseSchedule()}, "BaseSchedule schedule gives no due time"),
    ],
)
def test_an_entry_that_beats_could_not_agree_on_stops_beat(app, entries, cause):
    guard(app, tslock.connect("memory:"))
    with pytest.raises(SystemExit, match=cause):
        start_beat(app, **entries)
