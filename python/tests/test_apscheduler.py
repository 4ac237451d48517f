"""The APScheduler adapter in one process. tests/examples runs it on several."""

import asyncio
import functools
import os
import queue
import subprocess
import sys
import threading
from concurrent import futures
from datetime import datetime, timedelta, timezone

import pytest
import tslock
from apscheduler import events
from apscheduler.executors.debug import DebugExecutor
from apscheduler.executors.pool import ProcessPoolExecutor, ThreadPoolExecutor
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.calendarinterval import CalendarIntervalTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger
from helpers import PATIENCE, eventually, in_thread, output, program, run_program
from tslock import _apscheduler_jobs
from tslock.apscheduler import guard

ENDINGS = events.EVENT_JOB_EXECUTED | events.EVENT_JOB_ERROR | events.EVENT_JOB_MISSED


def now():
    return datetime.now(timezone.utc)


def fire(scheduler, function, late=0, **job):
    """Adds a job whose due time is months away, and has it fire now."""
    trigger = CronTrigger(month=(now().month + 5) % 12 + 1, timezone="Asia/Tokyo")
    scheduler.add_job(function, trigger, next_run_time=now() - timedelta(seconds=late), **job)


def lock_name(*_):
    return getattr(tslock.current_lock(), "name", None)


@pytest.fixture
def heard():
    return []


@pytest.fixture
def new_scheduler(server, heard):
    made = []

    def new(executor=None, **options):
        scheduler = BackgroundScheduler(executors={"default": executor or ThreadPoolExecutor(1)})
        guard(scheduler, tslock.connect(server.url, on_event=heard.append), **options)
        endings = queue.Queue()
        scheduler.add_listener(endings.put, ENDINGS)
        scheduler.next_ending = functools.partial(endings.get, timeout=PATIENCE)
        made.append(scheduler)
        return scheduler

    yield new
    for scheduler in made:
        if scheduler.running:
            scheduler.shutdown()


@pytest.mark.parametrize(
    ("job", "name"),
    [
        ({"id": "report", "name": "The report"}, "report"),
        ({"name": "The report"}, "The report"),
        ({}, f"{__name__}.lock_name"),
        ({"id": "local"}, None),
    ],
)
def test_a_job_added_later_goes_by_its_id_its_name_or_its_function(new_scheduler, job, name):
    scheduler = new_scheduler(jobs={"local": None})
    scheduler.start()
    fire(scheduler, functools.partial(lock_name, 1), **job)
    assert scheduler.next_ending().retval == name


def test_a_job_in_a_script_goes_by_the_scripts_name(tmp_path):
    source = (
        "from apscheduler.schedulers.background import BackgroundScheduler\n"
        "from tslock._apscheduler_jobs import name_of\n"
        "def job(): ...\n"
        "print(name_of(BackgroundScheduler().add_job(job, 'cron', hour=9)))\n"
    )
    (tmp_path / "shop").mkdir()
    for script in "billing.py", "__main__.py":
        (tmp_path / "shop" / script).write_text(source)
    names = [
        subprocess.check_output([sys.executable, *start.split()], cwd=tmp_path, text=True)
        for start in ("shop/billing.py", "-m shop.billing", "-m shop")
    ]
    assert names == ["billing.job\n", "billing.job\n", "shop.job\n"]


@pytest.mark.parametrize(
    ("jobs", "cause"),
    [
        ([{"func": lambda: None}], "a lambda has no name"),
        ([{"args": [1]}, {"args": [2]}], "another job has that name"),
        ([{"id": "a"}, {"name": "a"}], "another job has that name"),
        ([{"trigger": "date", "args": [1]}], "another call of its function"),
        ([{"trigger": CalendarIntervalTrigger(days=2)}], "may differ between replicas"),
        ([{"executor": "debug"}], "DebugExecutor"),
    ],
)
def test_a_job_that_replicas_could_not_agree_on_is_refused_at_start(new_scheduler, jobs, cause):
    scheduler = new_scheduler()
    scheduler.add_executor(DebugExecutor(), "debug")
    for job in jobs:
        scheduler.add_job(**{"func": lock_name, "trigger": CronTrigger(hour=9), **job})
    with pytest.raises(ValueError, match=cause):
        scheduler.start()


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"schedule": "@daily"}, TypeError, "guard takes no schedule"),
        ({"atempts": 3}, TypeError, "unknown option"),
        ({"catch_up": "soon"}, ValueError, "catch_up"),
        ({"jobs": {"a": {"attempts": 0}}}, ValueError, "attempts"),
    ],
)
def test_a_bad_option_is_refused_at_once(new_scheduler, options, error, cause):
    with pytest.raises(error, match=cause):
        new_scheduler(**options)


@pytest.mark.parametrize(
    ("function", "error"), [(lambda: 1 / 0, ZeroDivisionError), (iter(()).__next__, RuntimeError)]
)
def test_a_failure_reaches_the_listeners_of_each_replica(new_scheduler, function, error):
    for expected in error, tslock.LockUnavailable:
        scheduler = new_scheduler()
        fire(scheduler, lambda: function(), id="job")
        scheduler.start()
        assert type(scheduler.next_ending().exception) is expected


def test_a_late_firing_runs_unless_it_is_too_late_to_catch_up(new_scheduler):
    scheduler = new_scheduler(jobs={"strict": {"catch_up": 0}})
    scheduler.start()
    for name, code in ("usual", events.EVENT_JOB_EXECUTED), ("strict", events.EVENT_JOB_MISSED):
        fire(scheduler, lock_name, late=60, id=name)
        assert scheduler.next_ending().code == code


def test_a_one_off_job_runs_once(new_scheduler, heard):
    time = now()
    for scheduler in new_scheduler(), new_scheduler():
        scheduler.add_job(lock_name, "date", run_date=time)
        scheduler.start()
    eventually(lambda: [it for it in heard if it.reason == "done"])
    assert [it.occurrence for it in heard if it.kind == "task_started"] == [time.isoformat()]


def test_a_wait_takes_no_thread_and_shutdown_ends_it_but_not_a_run(new_scheduler, rival, heard):
    scheduler, may_end = new_scheduler(), threading.Event()
    rival.acquire("blocked")
    fire(scheduler, pytest.fail, id="blocked")
    scheduler.start()
    eventually(lambda: heard)
    fire(scheduler, lock_name, id="quick")
    assert scheduler.next_ending().retval == "quick"

    fire(scheduler, may_end.wait, id="slow", args=[PATIENCE])
    eventually(lambda: [it for it in heard if (it.kind, it.name) == ("task_started", "slow")])
    stopping = in_thread(scheduler.shutdown)
    assert futures.wait([stopping], 0.2).not_done
    may_end.set()
    stopping.result(PATIENCE)
    assert [it.result for it in rival.history("slow")] == ["succeeded"]
    assert rival.history("blocked") == []


def test_a_program_that_just_ends_lets_its_job_finish(server, rival):
    source = """
        import threading, time, tslock
        from apscheduler.schedulers.background import BackgroundScheduler
        from tslock.apscheduler import guard
        scheduler, began = BackgroundScheduler(), threading.Event()
        guard(scheduler, tslock.connect())
        scheduler.add_job(lambda: (began.set(), time.sleep(0.5)), id="job")
        scheduler.start()
        began.wait()
    """
    with program(source, server.url) as process:
        output(process)
    assert [it.result for it in rival.history("job")] == ["succeeded"]


def test_a_process_pool_runs_the_job_and_outlives_a_crash(new_scheduler, rival):
    scheduler = new_scheduler(ProcessPoolExecutor(1))
    scheduler.start()
    fire(scheduler, os._exit, args=[1], id="crash")
    assert scheduler.next_ending().exception
    fire(scheduler, os.getpid, id="job")
    assert scheduler.next_ending().retval not in (None, os.getpid())
    assert [it.state for it in rival.check(["crash", "job"])] == ["failed", "ok"]


def test_a_coroutine_runs_on_the_schedulers_loop_and_is_cancelled_by_a_loss(server, rival):
    async def main():
        scheduler, endings, loops = AsyncIOScheduler(), asyncio.Queue(), []
        loop = asyncio.get_running_loop()
        guard(scheduler, tslock.aio.connect(server.url), jobs={"hang": {"lease": "3s"}})
        scheduler.add_listener(
            lambda it: loop.call_soon_threadsafe(endings.put_nowait, it), ENDINGS
        )

        async def hang():
            loops.append(asyncio.get_running_loop())
            rival.force_unlock("hang")
            await asyncio.Event().wait()

        scheduler.start()
        fire(scheduler, lock_name, id="plain")
        assert (await endings.get()).retval == "plain"
        fire(scheduler, hang, id="hang")
        assert (type((await endings.get()).exception), loops) == (tslock.LockLost, [loop])
        scheduler.shutdown()

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


def test_a_coroutine_outlasts_shutdown_while_its_client_drains(server, rival):
    async def main():
        scheduler, client, began = (
            AsyncIOScheduler(),
            tslock.aio.connect(server.url),
            asyncio.Event(),
        )
        guard(scheduler, client)

        async def job():
            began.set()
            await asyncio.sleep(0.3)

        scheduler.start()
        fire(scheduler, job, id="job")
        await began.wait()
        scheduler.shutdown()
        await client.close(drain=PATIENCE)

    asyncio.run(asyncio.wait_for(main(), 2 * PATIENCE))
    assert [it.result for it in rival.history("job")] == ["succeeded"]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"])
@pytest.mark.parametrize(
    ("fields", "firings"),
    [
        ([{"hour": "0,2", "minute": 15}], 730),
        ([{"day": "last sun", "hour": "0-3", "minute": "*/20"}], 144),
        ([{"month": 2, "day": 29}, {"day": 13, "day_of_week": 4}], 12),
    ],
)
def test_each_jittered_firing_gets_its_triggers_own_due_time_and_the_next(zone, fields, firings):
    def trigger(jitter):
        return OrTrigger([CronTrigger(**it, timezone=zone, jitter=jitter) for it in fields])

    steady, jittery = trigger(None), trigger(600)
    due = steady.get_next_fire_time(None, datetime(2026, 1, 1, tzinfo=timezone.utc))
    for _ in range(firings):
        following = steady.get_next_fire_time(due, due)
        times = [it.astimezone(timezone.utc) for it in (due, following)]
        timing = _apscheduler_jobs.timing(jittery, times[0] + timedelta(seconds=299.5))
        assert [*timing.values()] == [*(it.isoformat() for it in times), zone]
        due = following


def test_tslock_imports_no_scheduler_and_an_adapter_names_the_version_it_needs():
    source = """
        import importlib.metadata, sys, tslock, tslock.aio, tslock.testing
        assert not {"apscheduler", "celery", "opentelemetry"} & set(sys.modules)
        for adapter, version in ("apscheduler", "4.0.0a6"), ("celery", "4.4.7"):
            importlib.metadata.version = lambda _: version
            try:
                importlib.import_module(f"tslock.{adapter}")
            except ImportError as error:
                print(error)
    """
    printed = run_program(source)
    assert "apscheduler 3.11 or a later 3.x, and found 4.0.0a6" in printed
    assert "pip install 'celery>=5.5,<6'" in printed
