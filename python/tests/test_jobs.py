"""Occurrences, skips and the history, blocking and awaited."""

import asyncio
import logging
import pickle
import time
from datetime import datetime, timedelta, timezone

import pytest
import tslock
from helpers import PATIENCE, in_thread


def fail():
    raise KeyError("s3cret")


def describe():
    lock = tslock.current_lock()
    return lock.occurrence, lock.attempt


@pytest.fixture(params=["def", "async def"])
def locked(request, rival):
    """`rival.locked` on either kind of function, to be called in the same way."""

    def decorate(function, **options):
        if request.param == "def":
            return rival.locked("job", **options)(function)

        async def job():
            return function()

        return lambda: asyncio.run(rival.locked("job", **options)(job)())

    return decorate


def test_a_key_runs_until_it_has_succeeded_and_again_only_on_request(client):
    with pytest.raises(KeyError):
        client.execute_with_lock("job", fail, once="v1")
    assert client.execute_with_lock("job", describe, once="v1").value == ("v1", 2)
    skipped = client.execute_with_lock("job", pytest.fail, once="v1")
    assert (skipped.executed, skipped.reason, skipped.holder) == (False, "done", "me")
    assert client.execute_with_lock("job", int, once="v1", again=True).executed
    assert client.execute_with_lock("job", describe, once="v2").value == ("v2", 1)


def test_a_schedule_runs_its_latest_due_time(client):
    # Half a year away, so that it can't come due during the test.
    due = (datetime.now(timezone.utc) - timedelta(days=170)).replace(day=15)
    options = tslock.Options(schedule=f"0 9 15 {due.month} *", timezone="Asia/Tokyo")
    first, second = (client.execute_with_lock("job", describe, **options) for _ in range(2))
    assert (first.value, first.reason) == ((f"{due:%Y-%m-%d}T00:00:00Z", 1), None)
    assert second.reason == "done"


def test_work_left_undone_is_no_success(rival):
    with pytest.raises(TypeError) as raised:
        rival.execute_with_lock("job", lambda: (step for step in ()), once="v1")
    [run] = rival.history("job")
    assert (run.result, run.detail) == ("failed", raised.type.__name__)


def test_a_skips_reason_is_in_its_event_its_error_and_the_log(server, connect, rival, caplog):
    events = []
    rival.acquire("job", lock_at_most_for="1m")
    caplog.set_level(logging.INFO, "tslock")
    with connect(server.url, on_event=events.append) as client:
        assert client.execute_with_lock("job", pytest.fail).reason == "held"
        [record] = caplog.records
        with pytest.raises(tslock.LockUnavailable) as raised:
            client.acquire("job")
    assert (record.name, record.levelname) == ("tslock", "INFO")
    assert "held" in record.message and "rival" in record.message
    assert raised.value.reason == "held"
    assert [event.reason for event in events] == [None, "held"] * 2


def test_locked_raises_once_the_attempts_are_used_up(locked):
    job = locked(fail, once="v1", attempts=2)
    for _ in range(2):
        with pytest.raises(KeyError):
            job()
    with pytest.raises(tslock.LockUnavailable) as raised:
        job()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.reason, copy.holder) == ("exhausted", "rival")


def test_locked_raises_if_a_wait_ends_before_the_occurrence_is_done(server, locked):
    def meanwhile():
        return in_thread(locked(pytest.fail, once="v1", wait=0.1)).exception(PATIENCE)

    error = tslock.connect(server.url).execute_with_lock("job", meanwhile, once="v1").value
    assert (type(error), error.reason) == (tslock.LockUnavailable, "running")


def test_on_skip_makes_every_skip_raise(locked):
    assert locked(int, once="v1", on_skip="raise")() == 0
    assert locked(pytest.fail, once="v1")() is None
    with pytest.raises(tslock.LockUnavailable) as raised:
        locked(pytest.fail, once="v1", on_skip="raise")()
    assert raised.value.reason == "done"


def test_history_gives_runs_newest_first_with_no_exceptions_message(client, rival):
    before = datetime.now(timezone.utc) - timedelta(seconds=1)
    with pytest.raises(KeyError):
        client.execute_with_lock("job", fail, once="v1")
    running, failed = client.execute_with_lock("job", lambda: rival.history("job"), once="v1").value
    assert (running.attempt, running.result, running.finished_at) == (2, "running", None)
    assert (failed.occurrence, failed.holder, failed.detail) == ("v1", "me", "KeyError")
    assert before <= failed.started_at <= failed.finished_at <= datetime.now(timezone.utc)
    assert [run.result for run in client.history("job")] == ["succeeded", "failed"]
    assert client.history("other") == []


def test_list_and_check_tell_jobs_apart(connect, tmp_path):
    client = connect(tmp_path.as_uri(), holder="me")
    client.execute_with_lock("job:good", int, schedule="@yearly")
    with pytest.raises(KeyError):
        client.execute_with_lock("job:bad", fail, keep_for="1h")
    with client.acquire("plain"):
        bad, good, plain = client.list()
    assert (plain.name, plain.held, plain.holder, plain.last_run) == ("plain", True, "me", None)
    assert (bad.held, bad.recent, bad.last_run.detail) == (False, ("failed",), "KeyError")
    assert client.list("job:g") == [good]

    states = {job.name: (job.state, job.is_healthy) for job in client.check()}
    assert states == {"job:bad": ("failed", False), "job:good": ("ok", True)}
    [health] = client.check("job:good")
    assert health.last_run == good.last_run
    assert health.last_success_at < health.next_due_at
    time.sleep(0.01)
    checked = client.check(iter(["job:good", "never"]), max_age="1ms")
    assert [job.state for job in checked] == ["overdue", "unknown"]


def test_forget_lets_a_key_run_again_and_erases_a_job(client):
    for key in ("v1", "v2"):
        client.execute_with_lock("job", int, once=key)
    assert (client.forget("job", once="v1"), client.forget("job", once="v1")) == (True, False)
    ran = [client.execute_with_lock("job", int, once=key).executed for key in ("v1", "v2")]
    assert ran == [True, False]
    assert (client.forget("job"), client.history("job")) == (True, [])


def test_prune_deletes_only_what_has_expired(connect, tmp_path):
    client = connect(tmp_path.as_uri())
    client.acquire("expired", lock_at_most_for=0.3)
    client.acquire("held", lock_at_most_for="1h")
    time.sleep(0.4)
    assert (client.prune(), client.prune()) == (1, 0)
    assert client.status("held")
