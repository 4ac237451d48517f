"""With only a name and a schedule or key, work is neither dropped nor repeated."""

import signal
import sys
import threading
import time

import pytest
import tslock
from helpers import PATIENCE, eventually, in_thread, program, unix_only

DAILY = tslock.Options(schedule="0 9 * * *", timezone="UTC")


def results(client):
    return [(run.result, run.detail) for run in client.history("job")]


def fail():
    raise KeyError


def test_no_url_is_refused(connect):
    with pytest.raises(ValueError, match="file:"):
        connect()


@pytest.mark.parametrize(("key", "reason"), [("v1", "done"), ("v2", None)])
def test_a_key_waits_for_the_run_in_its_way(server, connect, rival, key, reason):
    trying = threading.Event()
    client = connect(server.url, on_event=lambda _: trying.set())

    def first():
        second = in_thread(client.execute_with_lock, "job", int, once=key)
        assert trying.wait(PATIENCE)
        time.sleep(0.2)
        assert not second.done()
        return second

    outcome = rival.execute_with_lock("job", first, once="v1").value.result(PATIENCE)
    assert (outcome.reason, outcome.is_failure) == (reason, False)


def test_a_skip_that_leaves_the_work_with_nobody_is_a_failure(client, rival):
    with rival.acquire("job"):
        assert client.execute_with_lock("job", pytest.fail, once="v1", wait=0).is_failure
        assert not client.execute_with_lock("job", pytest.fail).is_failure


def test_a_scheduled_call_rides_out_an_outage_and_a_dead_holders_lease():
    store = tslock.testing.Store(auto_advance=False)
    store.connect().acquire("job")
    store.crash("job")
    events = []
    client = store.connect(on_event=events.append)
    with store.outage():
        call = in_thread(client.execute_with_lock, "job", int, **DAILY)
        eventually(lambda: events)
        store.advance("3s")
    eventually(lambda: store.advance("5s") or call.done())
    assert call.result().executed


def test_a_due_time_that_never_gets_the_lock_is_missed(tslock_store):
    tslock_store.hold("job")
    outcome = tslock_store.connect().execute_with_lock("job", pytest.fail, schedule="* * * * *")
    assert (outcome.reason, outcome.is_failure) == ("missed", False)


def test_a_waiting_replica_takes_over_a_failed_run(tslock_store):
    trying, options = threading.Event(), tslock.Options(**DAILY, attempts=3)
    a, b = tslock_store.connect(), tslock_store.connect(on_event=lambda _: trying.set())
    waiting = []

    def first():
        waiting.append(in_thread(b.execute_with_lock, "job", int, **options))
        assert trying.wait(PATIENCE)
        fail()

    with pytest.raises(KeyError):
        a.execute_with_lock("job", first, **options)
    assert waiting[0].result(PATIENCE).executed
    assert results(a) == [("succeeded", None), ("failed", "KeyError")]


@pytest.mark.parametrize(
    ("before", "after", "is_told"),
    [
        pytest.param(id, id, False, id="never looks"),
        pytest.param(lambda lock: lock.lost or lock.is_held, id, False, id="looked earlier"),
        pytest.param(id, lambda it: (repr(it), it.due, it.attempt, it.fence), False, id="logs it"),
        pytest.param(id, lambda lock: lock.lost, True, id="reads lost"),
        pytest.param(id, lambda lock: lock.is_held, True, id="reads is_held"),
        pytest.param(lambda lock: lock.on_lost(int), id, True, id="has a callback"),
    ],
)
def test_only_a_task_that_was_told_of_its_loss_is_not_done(tslock_store, before, after, is_told):
    client = tslock_store.connect(on_event=id)

    def task():
        before(tslock.current_lock())
        tslock_store.lose("job")
        after(tslock.current_lock())

    outcome = client.execute_with_lock("job", task, once="v1")
    assert (outcome.executed, outcome.lock_lost, outcome.is_failure) == (True, True, is_told)
    assert client.execute_with_lock("job", int, once="v1").executed == is_told


@pytest.mark.parametrize("leave", [int, sys.exit])
def test_a_locked_function_that_leaves_because_its_lock_is_lost_raises(tslock_store, leave):
    @tslock_store.connect().locked("job", once="v1")
    def job():
        tslock_store.lose("job")
        if tslock.current_lock().lost:
            leave()

    with pytest.raises(tslock.LockLost):
        job()


@pytest.mark.parametrize(
    ("code", "result"),
    [(0, "succeeded"), (None, "succeeded"), (3, "failed"), ("no input", "failed")],
)
def test_only_an_exit_with_status_0_is_a_success(rival, code, result):
    with pytest.raises(SystemExit) as raised:
        rival.execute_with_lock("job", lambda: sys.exit(code), once="v1")
    assert (raised.value.code, rival.history("job")[0].result) == (code, result)


@unix_only
@pytest.mark.parametrize("parameters", ["*_", "number, frame"])
def test_a_signal_handler_that_exits_0_has_not_done_the_work(server, rival, parameters):
    source = f"""
        import signal, sys, time, tslock
        signal.signal(signal.SIGTERM, lambda {parameters}: sys.exit(0))
        tslock.connect().execute_with_lock("job", lambda: (print(), time.sleep(60)), once="v1")
    """
    with program(source, server.url) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        process.wait(PATIENCE)
    assert results(rival) == [("failed", "SystemExit")]


def test_a_tick_task_that_unlocks_has_succeeded(rival):
    rival.execute_with_lock("job", lambda: tslock.current_lock().unlock(), tick="1h")
    assert results(rival) == [("succeeded", None)]


@pytest.mark.parametrize("slots", [None, 3])
def test_a_failed_key_keeps_its_job_failed_until_it_is_done(client, slots):
    with pytest.raises(KeyError):
        client.execute_with_lock("job", fail, once="a", slots=slots)
    client.execute_with_lock("job", int, once="b", slots=slots)
    assert client.check("job")[0].state == "failed"
    client.execute_with_lock("job", int, once="a", slots=slots)
    assert client.check("job")[0].state == "ok"


def test_forget_refuses_a_key_that_is_none(client):
    client.execute_with_lock("job", int, once="v1")
    with pytest.raises(TypeError, match="once must be a str, not NoneType"):
        client.forget("job", once=None)
    assert client.execute_with_lock("job", pytest.fail, once="v1").reason == "done"
