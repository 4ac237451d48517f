"""Events, `on_lost` and the log."""

import gc
import queue
import sys
import threading
import time
import weakref

import pytest
import tslock
from helpers import PATIENCE, eventually


def test_events_are_all_delivered_in_order_when_close_returns(connect):
    events = []
    client = connect(
        "memory:", holder="me", on_event=lambda e: time.sleep(0.02) or events.append(e)
    )
    client.execute_with_lock("job", int)
    client.acquire("job").extend("1m")
    client.try_lock("job")
    client.close()
    assert " ".join(event.kind for event in events) == (
        "attempt acquired task_started task_finished released "
        "attempt acquired renewed attempt skipped lost released"
    )
    last = {event.kind: event for event in events}
    assert last["attempt"] == tslock.Event(kind="attempt", name="job")
    assert last["skipped"].holder == "me"
    assert 0 < last["released"].elapsed < PATIENCE
    assert isinstance(last["lost"].error, tslock.LockLost)


def test_a_background_failure_is_an_event_and_a_warning(connect, server, caplog):
    events = []
    lock = connect(server.url, on_event=events.append).acquire("job", lease=2)
    server.kill()
    eventually(lambda: 'lock "job" was lost' in caplog.text)
    assert 'renewing lock "job" failed' in caplog.text
    assert {record.name for record in caplog.records} == {"tslock"}
    eventually(lambda: any(isinstance(event.error, tslock.StoreError) for event in events))
    assert lock.lost


def test_a_failing_callback_is_logged_and_touches_nothing(connect, caplog):
    kinds = []
    with connect("memory:", on_event=lambda event: kinds.append(event.kind) or 1 / 0) as client:
        assert client.acquire("job").unlock()
    assert kinds == ["attempt", "acquired", "released"]
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError] * 3


def test_a_callback_that_exits_ends_only_itself(caplog):
    with tslock.connect("memory:", on_event=sys.exit) as client:
        client.acquire("job").unlock()
    assert [record.exc_info[0] for record in caplog.records] == [SystemExit] * 3


def test_a_callback_may_call_and_close_its_client():
    returned, seen = threading.Event(), queue.SimpleQueue()

    def on_event(event):
        if event.kind == "acquired":
            returned.wait(PATIENCE)  # A close would end an `acquire` that is still in progress.
            holder = client.status("job").holder
            client.close()
            seen.put(holder)

    client = tslock.connect("memory:", holder="me", on_event=on_event)
    lock = client.acquire("job")
    returned.set()
    assert seen.get(timeout=5) == "me"  # Less than `close` would wait for itself.
    assert lock.lost


def test_on_lost_fires_once_and_at_once_if_late(connect):
    client, fired = connect("memory:"), []
    lock = client.acquire("job", lock_at_most_for=0.5)
    lock.on_lost(lambda: 1 / 0)
    lock.on_lost(lambda: fired.append("early"))
    eventually(lambda: fired)
    lock.on_lost(lambda: fired.append("late"))
    assert fired == ["early", "late"]


def test_a_stuck_callback_holds_up_no_other():
    release, told = threading.Event(), threading.Event()
    client = tslock.connect("memory:", on_event=lambda _: release.wait())
    lock = client.acquire("job", lock_at_most_for=0.5)
    lock.on_lost(release.wait)
    lock.on_lost(told.set)
    try:
        assert told.wait(PATIENCE)
    finally:
        release.set()


def test_callbacks_are_let_go_with_their_lock_and_client(connect):
    def callback(event=None):
        kinds.append(event.kind if event else "on_lost")

    kinds, alive = [], weakref.ref(callback)
    client = connect("memory:", on_event=callback)
    with client.acquire("job") as lock:
        lock.on_lost(callback)
    lock.on_lost(callback)
    del client, lock, callback
    eventually(lambda: gc.collect() >= 0 and alive() is None)
    assert kinds == ["attempt", "acquired", "released"]


def test_a_closed_client_is_let_go_though_its_callback_refers_to_it():
    class Service:
        def __init__(self):
            self.locks = tslock.connect("memory:", on_event=self.record)

        def record(self, event):
            kinds.append(event.kind)

    kinds, service = [], Service()
    alive = weakref.ref(service)
    service.locks.execute_with_lock("job", service.locks.close)
    eventually(lambda: "released" in kinds)
    del service
    eventually(lambda: gc.collect() >= 0 and alive() is None)


def test_events_for_a_stuck_callback_are_dropped_with_one_warning(monkeypatch, caplog):
    monkeypatch.setattr("tslock._callbacks.LONGEST_BACKLOG", 5)
    release, events = threading.Event(), []
    with tslock.connect(
        "memory:", on_event=lambda e: release.wait() and events.append(e)
    ) as client:
        for _ in range(10):
            client.acquire("job").unlock()
        eventually(lambda: "events are being dropped" in caplog.text)
        release.set()
    assert len(events) < 30
    assert caplog.text.count("events are being dropped") == 1


def test_a_blocking_client_refuses_an_async_callback():
    async def callback(*_): ...

    with pytest.raises(TypeError, match="on_event is async"):
        tslock.connect("memory:", on_event=callback)
    with (
        tslock.connect("memory:").acquire("job") as lock,
        pytest.raises(TypeError, match="callback is async"),
    ):
        lock.on_lost(callback)
