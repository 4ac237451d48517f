"""The testing kit, as Python adds to it. Its rules are tested in tests/testing.rs."""

import asyncio
import re
import subprocess
import sys
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
import tslock
from helpers import in_thread, run_program, unix_only

PAGE = Path(__file__).resolve().parents[2] / "docs/testing.md"
NINE = datetime(2026, 3, 3, 9, tzinfo=timezone.utc)


@pytest.fixture
def store(tslock_store):
    return tslock_store


def test_the_manuals_examples_pass_under_pytest_and_mypy(tmp_path):
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    for number, source in enumerate(examples):
        (tmp_path / f"test_{number}.py").write_text(source)
    for tool, verdict in ["pytest", f"{len(examples)} passed"], ["mypy --strict .", "Success"]:
        command = [sys.executable, "-m", *tool.split()]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == 0 and verdict in ran.stdout, ran.stdout + ran.stderr


def test_times_cross_exactly_from_any_zone():
    start = NINE.astimezone(timezone(timedelta(hours=2))) + timedelta(milliseconds=1)
    store = tslock.testing.Store(now=start)
    store.advance(timedelta(minutes=1))
    client = store.connect()
    client.acquire("job", lock_at_most_for="1h")
    status = client.status("job")
    assert store.now == status.acquired_at == start + timedelta(minutes=1)
    assert status.expires_at == store.now + timedelta(hours=1)


@pytest.mark.parametrize(
    "action, error, message",
    [
        (lambda _: tslock.testing.Store(now=datetime(2026, 1, 1)), ValueError, "needs a time zone"),
        (lambda _: tslock.testing.Store(now="2026"), TypeError, "now must be a datetime"),
        (lambda _: tslock.testing.Store(NINE.replace(year=1)), ValueError, "from 1970 to 2199"),
        (lambda store: store.advance("soon"), ValueError, "duration"),
        (lambda store: store.advance_to(NINE.replace(year=2025)), ValueError, "can't go back"),
        (lambda store: store.lose("typo"), ValueError, 'no client holds "typo"'),
        (lambda store: store.hold(7), TypeError, "name must be a str"),
    ],
)
def test_bad_input_is_named(store, action, error, message):
    with pytest.raises(error, match=message):
        action(store)


def test_slow_callbacks_and_the_log_are_done_when_the_call_returns(store, caplog):
    heard = []

    def slowly(what):
        time.sleep(0.02)
        heard.append(what)

    client = store.connect(on_event=lambda event: slowly(event.kind))
    client.acquire("limited", lock_at_most_for="1m").on_lost(lambda: slowly("limit"))
    store.advance("1m")
    assert sorted(heard) == ["acquired", "attempt", "limit", "lost"]
    assert "reached its time limit" in caplog.text

    client.acquire("leased").on_lost(lambda: (store.advance("1s"), slowly("gone")))
    store.lose("leased")
    assert "gone" in heard


def test_a_task_can_take_time_while_a_rival_waits_inside_it(store):
    a, b = store.connect(holder="a"), store.connect(holder="b")
    start = store.now

    @a.locked("job")
    def job():
        store.advance("2m")
        return b.execute_with_lock("job", int, wait="1m").holder, tslock.current_lock().is_held

    assert job() == ("a", True)
    assert store.now - start == timedelta(minutes=3)


def test_threads_take_turns(store):
    inside = []

    def work():
        inside.append(1)
        time.sleep(0.1)
        return len(inside), inside.pop()

    call = lambda: store.connect().execute_with_lock("job", work, wait="1m").value  # noqa: E731
    assert [it.result() for it in [in_thread(call) for _ in range(3)]] == [(1, 1)] * 3


def test_aio_callbacks_are_awaited_and_the_blocking_calls_do_not_deadlock(store):
    heard = []

    async def hear(event):
        await asyncio.sleep(0.01)
        heard.append(event.kind)

    async def main():
        lock = await store.aio.connect(on_event=hear).acquire("job", lock_at_most_for="5m")
        store.advance("1m")
        assert heard == []
        await store.aio.advance_to(store.now + timedelta(minutes=4))
        assert lock.lost and heard == ["attempt", "acquired", "lost"]

    asyncio.run(main())


def test_an_aio_standby_waits_until_the_leader_dies_or_it_is_cancelled(store):
    async def main():
        leader, standby, third = (store.aio.connect(holder=name) for name in "abc")
        await leader.acquire("job")
        start = store.now
        waiting, cancelled = (
            asyncio.create_task(it.acquire("job", wait="forever")) for it in (standby, third)
        )
        await asyncio.sleep(0.2)
        assert not waiting.done() and store.now == start
        cancelled.cancel()
        await asyncio.wait([cancelled])
        store.crash("job")
        await (await waiting).unlock()
        await store.aio.advance("1m")
        assert await third.status("job") is None

    asyncio.run(main())


@unix_only
def test_a_forked_child_is_refused():
    source = """
        import os, tslock, warnings
        warnings.simplefilter("ignore")
        store = tslock.testing.Store()
        client = store.connect()
        if os.fork() == 0:
            for call in store.connect, lambda: client.acquire("job", wait="1h"):
                try:
                    call()
                except (ValueError, tslock.StoreError) as error:
                    print(error)
            os._exit(0)
        os.wait()
    """
    printed = run_program(source)
    assert "this process doesn't have" in printed and "belongs to the parent" in printed
