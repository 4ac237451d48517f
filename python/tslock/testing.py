"""A store in memory for your own tests, on a clock that the test moves.

    store = tslock.testing.Store()
    a, b = store.connect(holder="a"), store.connect(holder="b")
    a.acquire("report")
    store.crash("report")
    store.advance("31s")
    assert b.try_lock("report")

Its clients are real ones. Under pytest, the fixture `tslock_store` gives a fresh store.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone

from . import _blocking, _native
from . import aio as _aio
from ._asyncio import LoopSubscriber
from ._callbacks import Subscriber, is_delivering, start_dispatcher
from ._client import PATIENCE_AT_CLOSE
from ._native import millis, text
from ._records import Event
from ._types import Duration
from ._wait import wait

__all__ = ["AsyncStore", "Store"]

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)


class Store:
    """A store that several clients share. Two stores share nothing.

    The clock stands still, except in `advance` and while a call waits. A call with `wait` gives the
    test 50 ms of real time to act, or 2 s if a running task has its lock, and then moves the clock
    until it has its answer.

    Args:
        now: Where the clock starts, with a time zone. The default is 2026-01-01T00:00:00Z.
        auto_advance: Whether a waiting call may move the clock.
    """

    def __init__(self, now: datetime | None = None, *, auto_advance: bool = True) -> None:
        self._native = _native.TestStore(None if now is None else _micros("now", now), auto_advance)

    @property
    def url(self) -> str:
        """Connects any client in this process to this store, for as long as the store exists."""
        return self._native.url

    @property
    def now(self) -> datetime:
        """The time by this store's clock, in UTC."""
        return _EPOCH + self._native.now * _MICROSECOND

    @property
    def aio(self) -> AsyncStore:
        """The same store, for `tslock.aio` clients."""
        return AsyncStore(self._native)

    def connect(
        self,
        *,
        env: str | None = None,
        holder: str | None = None,
        timeout: Duration | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> _blocking.Client:
        """A client of this store; see `tslock.connect`."""
        return _blocking.connect(
            self.url, env=env, holder=holder, timeout=timeout, on_event=on_event
        )

    def advance(self, duration: Duration) -> None:
        """Lets time pass: leases renew, limits run out and waiting calls retry.

        It returns when the event and lost callbacks have run. A task may call it, to take time.
        """
        _act(_action(self._native, advance=millis("duration", duration)))

    def advance_to(self, time: datetime) -> None:
        """The same, up to `time`, which must not be in the past."""
        _act(_action(self._native, advance_to=_micros("time", time)))

    def hold(self, name: str) -> None:
        """Gives the lock to a holder called "rival", in the env of the last client to connect."""
        wait(_action(self._native, hold=text("name", name)))

    def release(self, name: str) -> None:
        """Ends what `hold` began."""
        wait(_action(self._native, release=text("name", name)))

    def lose(self, name: str) -> None:
        """Makes the store forget the lock, and returns when its holder's lost callbacks have run.

        Raises:
            ValueError: Nobody holds it.
        """
        _act(_action(self._native, lose=text("name", name)))

    def crash(self, name: str) -> None:
        """Kills the client that holds the lock. It renews, releases and records nothing more, so
        its locks stay taken until they run out.

        Raises:
            ValueError: Nobody holds it.
        """
        _act(_action(self._native, crash=text("name", name)))

    @contextlib.contextmanager
    def outage(self) -> Iterator[None]:
        """Makes every call inside the `with` a `StoreError`."""
        self._native.begin_outage()
        try:
            yield
        finally:
            self._native.end_outage()


class AsyncStore:
    """What `Store.aio` gives: the calls that must let callbacks run on the event loop."""

    def __init__(self, native: _native.TestStore) -> None:
        self._native = native

    def connect(
        self,
        *,
        env: str | None = None,
        holder: str | None = None,
        timeout: Duration | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> _aio.Client:
        """A client of this store; see `tslock.aio.connect`."""
        url = self._native.url
        return _aio.connect(url, env=env, holder=holder, timeout=timeout, on_event=on_event)

    async def advance(self, duration: Duration) -> None:
        """`Store.advance`, which also waits for the callbacks that run on this event loop."""
        await _act_async(_action(self._native, advance=millis("duration", duration)))

    async def advance_to(self, time: datetime) -> None:
        """The same, up to `time`."""
        await _act_async(_action(self._native, advance_to=_micros("time", time)))

    async def lose(self, name: str) -> None:
        """`Store.lose`, which also waits for the callbacks that run on this event loop."""
        await _act_async(_action(self._native, lose=text("name", name)))


def _micros(argument: str, value: datetime) -> int:
    if not isinstance(value, datetime):
        raise TypeError(f"{argument} must be a datetime, not {type(value).__name__}")
    if value.utcoffset() is None:
        raise ValueError(f"{argument} needs a time zone, such as tzinfo=timezone.utc")
    return (value - _EPOCH) // _MICROSECOND


def _action(store: _native.TestStore, **action: object) -> _native.Call[object]:
    return store.act(json.dumps(action))


def _act(call: _native.Call[object]) -> None:
    wait(call)
    _wait_for_callbacks()


async def _act_async(call: _native.Call[object]) -> None:
    wait(call)
    await asyncio.to_thread(_wait_for_callbacks)


def _wait_for_callbacks() -> None:
    if is_delivering.get():
        return
    dispatcher = start_dispatcher()
    # One callback may lead to another, so this goes on until a whole round finds nothing.
    give_up = time.monotonic() + PATIENCE_AT_CLOSE
    while busy := [it for it in dispatcher.busy_subscribers() if _can_run(it)]:
        done = threading.Event()
        dispatcher.after_backlog(busy[0], done.set)
        if not done.wait(give_up - time.monotonic()) or time.monotonic() > give_up:
            return


def _can_run(subscriber: Subscriber) -> bool:
    """False if its event loop is stopped, or is the one that this thread is holding up."""
    loop = subscriber.loop if isinstance(subscriber, LoopSubscriber) else None
    if loop is None or loop.is_closed():
        return True
    with contextlib.suppress(RuntimeError):
        if loop is asyncio.get_running_loop():
            return False
    return loop.is_running()
