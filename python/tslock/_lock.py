"""The blocking lock, and what the async one shares with it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from typing import Any, cast
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from . import _native
from ._callbacks import Subscriber, call_safely, subscribers
from ._calls import LockCalls
from ._functions import check_blocking
from ._wait import wait


class BaseLock:
    def __init__(self, native: _native.Lock) -> None:
        self._native = native

    @property
    def name(self) -> str:
        """The lock's name."""
        return self._native.name

    @property
    def is_held(self) -> bool:
        """Whether the lock is ours right now, from local knowledge and with no I/O."""
        return self._native.is_held

    @property
    def lost(self) -> bool:
        """Whether exclusivity was ever in doubt: the deadline passed, or the store showed the lock
        gone or another's. An operator's `stop` makes it true too, and it stays true. A task that
        has read it as true has not done its occurrence, even if it returns."""
        return self._native.lost

    @property
    def occurrence(self) -> str | None:
        """What a task is running for: its `once` key, or a due time like "2026-03-03T08:00:00Z"."""
        return cast("str | None", self._fact("occurrence"))

    @property
    def due(self) -> datetime | None:
        """A scheduled task's due time, in its schedule's zone."""
        if (due := self._fact("due")) is None:
            return None
        instant = datetime.fromtimestamp(due["at"] / 1000, timezone.utc)
        # The core has its own copy of the zones, for a machine that has none.
        with contextlib.suppress(ZoneInfoNotFoundError):
            if due["timezone"]:
                return instant.astimezone(ZoneInfo(due["timezone"]))
        return instant.astimezone(timezone(timedelta(seconds=due["offset"])))

    @property
    def attempt(self) -> int | None:
        """Which start of that occurrence this is, counted from 1."""
        return cast("int | None", self._fact("attempt"))

    @property
    def fence(self) -> int | None:
        """With `fence=True`, a number higher than that of every earlier fenced holder."""
        return cast("int | None", self._fact("fence"))

    @property
    def slot(self) -> int:
        """Which of the lock's `slots` this is, counted from 0."""
        return cast(int, self._fact("slot"))

    def _fact(self, name: str) -> Any:
        return json.loads(self._native.facts())[name]

    def _subscribe(self, subscriber: Subscriber) -> None:
        # The core would keep an unlocked lock's callback, which can never be called.
        if self.is_held or self.lost:
            subscribers[subscriber.address] = subscriber
            self._native.on_lost(subscriber.address)

    def __repr__(self) -> str:
        return f"<{type(self).__module__}.Lock {self.name!r} {self._native.state}>"


class Lock(BaseLock, LockCalls):
    """A lock that a `Client` took. Leaving a `with` unlocks it; garbage collection does not."""

    __module__ = "tslock"

    def unlock(self) -> bool:
        """Stops renewal, and releases the lock if it is still ours.

        Returns:
            Whether it was ours without a break. A second call repeats the answer.

        Raises:
            StoreError: The release failed, and is being retried in the background.
        """
        return wait(self._native.unlock())

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Calls `callback()` on another thread when the lock is first lost, or here and now if it
        already is. Its exception is logged."""
        check_blocking("callback", callback)
        if self.lost:
            call_safely(callback)
        else:
            self._subscribe(Subscriber(callback))

    def __enter__(self) -> Lock:
        return self

    def __exit__(self, *_: object) -> None:
        """Unlocks. A loss or a failed release is logged, never raised."""
        wait(self._native.leave())

    def _ask(self, *request: object) -> str:
        return wait(self._native.ask(json.dumps(request)))
