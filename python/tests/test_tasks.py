"""`execute_with_lock`, `locked` and `current_lock`."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import pickle

import pytest
import tslock
from helpers import in_thread

shared = tslock.connect("memory:")


@shared.locked("report")
def report(day: str, *, copies: int = 1) -> str:
    """Builds it."""
    return day * copies


@shared.locked("report")
async def async_report(day: str, *, copies: int = 1) -> str:
    """Builds it."""
    return day * copies


def generator():
    yield


async def async_generator():
    yield


class AsyncJob:
    async def __call__(self):
        return tslock.current_lock().is_held


def test_a_task_runs_under_the_lock_and_gives_its_value(client, rival):
    outcome = client.execute_with_lock("job", lambda: rival.status("job").holder)
    assert outcome == tslock.Outcome(executed=True, value="me", holder=None, lock_lost=False)
    assert rival.status("job") is None


def test_a_skip_names_the_holder(client, rival):
    rival.acquire("job")
    outcome = client.execute_with_lock("job", pytest.fail)
    assert outcome == tslock.Outcome(executed=False, holder="rival", reason="held")


def test_the_tasks_own_error_passes_through_and_the_lock_is_released(client):
    with pytest.raises(ZeroDivisionError):
        client.execute_with_lock("job", lambda: 1 / 0)
    assert client.status("job") is None


def test_a_loss_or_a_failed_release_is_logged_and_never_raised(client, rival, server, caplog):
    outcome = client.execute_with_lock("job", lambda: rival.force_unlock("job"))
    assert (outcome.value, outcome.lock_lost) == (True, True)
    assert 'lock "job" was lost' in caplog.text
    assert client.execute_with_lock("job", server.kill).executed
    assert 'releasing lock "job" failed' in caplog.text


def test_current_lock_is_the_innermost_running_tasks():
    def outer():
        inner = shared.execute_with_lock("inner", tslock.current_lock).value
        tslock.current_lock().extend("1m")
        return inner.name, tslock.current_lock().name, in_thread(tslock.current_lock).result()

    assert shared.execute_with_lock("outer", outer).value == ("inner", "outer", None)
    assert tslock.current_lock() is None


def test_nesting_needs_the_same_client_and_context(server, rival):
    client = tslock.connect(server.url)

    def outer():
        nested = client.execute_with_lock("job", int)
        elsewhere = in_thread(client.execute_with_lock, "job", int).result()
        return [one.executed for one in (nested, elsewhere, rival.execute_with_lock("job", int))]

    assert client.execute_with_lock("job", outer).value == [True, False, False]


def test_a_context_that_outlives_its_task_has_no_share_in_the_lock(server, rival):
    client = tslock.connect(server.url)
    timer = client.execute_with_lock("job", contextvars.copy_context).value
    rival.acquire("job")
    assert timer.run(tslock.current_lock) is None
    assert timer.run(client.execute_with_lock, "job", pytest.fail).holder == "rival"


def test_close_leaves_a_running_task_its_lock(server, rival):
    client = tslock.connect(server.url)
    outcome = client.execute_with_lock("job", lambda: client.close() or rival.try_lock("job"))
    assert (outcome, rival.status("job")) == (tslock.Outcome(executed=True), None)


def test_locked_returns_the_value_or_none_when_skipped():
    assert report("mon", copies=2) == asyncio.run(async_report("mon", copies=2)) == "monmon"
    with shared.acquire("report"):
        assert report("mon") is asyncio.run(async_report("mon")) is None


@pytest.mark.parametrize("job", [report, async_report])
def test_locked_keeps_the_signature_and_pickles_by_reference(job):
    assert str(inspect.signature(job)) == "(day: str, *, copies: int = 1) -> str"
    assert job.__doc__ == "Builds it."
    assert inspect.iscoroutinefunction(job) == (job is async_report)
    assert pickle.loads(pickle.dumps(job)) is job


def test_the_name_may_be_a_function_of_a_methods_arguments():
    class Billing:
        @shared.locked(lambda self, name: f"bill:{name}")
        def bill(self, name):
            return tslock.current_lock().name

    with shared.acquire("bill:acme"):
        assert (Billing().bill("acme"), Billing().bill(name="zeta")) == (None, "bill:zeta")


def test_a_function_keeps_its_kind_on_either_client():
    client = tslock.aio.connect("memory:")
    assert type(client.locked("job")(tslock.current_lock)()) is tslock.Lock
    for job in (AsyncJob(), functools.partial(AsyncJob())):
        assert asyncio.run(client.locked("job")(job)()) is True


@pytest.mark.parametrize("lazy", [generator, async_generator, functools.partial(generator)])
def test_a_generator_is_refused_since_it_would_run_after_the_unlock(connect, lazy):
    client = connect("memory:")
    with pytest.raises(TypeError, match="generator function"):
        client.execute_with_lock("job", lazy)
    with pytest.raises(TypeError, match="generator function"):
        client.locked("job")(lazy)
    with pytest.raises(TypeError, match="after the unlock"):
        client.execute_with_lock("job", lambda: lazy())
    with pytest.raises(TypeError, match="after the unlock"):
        client.locked("job")(contextlib.contextmanager(lazy))()
    assert client.status("job") is None


def test_a_blocking_call_refuses_a_coroutine():
    for task, cause in [
        (AsyncJob(), r"use tslock\.aio"),
        (asyncio.sleep, r"use tslock\.aio"),
        (asyncio.sleep(0), "task must be a function"),
        (lambda: asyncio.sleep(0), "after the unlock"),
    ]:
        with pytest.raises(TypeError, match=cause):
            shared.execute_with_lock("job", task)
    assert shared.status("job") is None
