"""The blocking lock, and what the async one shares with it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from . import _native
from ._callbacks import Subscriber, call_safely, subscribers
from ._functions import check_blocking
from ._types import Duration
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
        return self._native.occurrence

    @property
    def due(self) -> datetime | None:
        """A scheduled task's due time, in its schedule's zone."""
        if self._native.due is None:
            return None
        instant, zone, offset = self._native.due
        # The core has its own copy of the zones, for a machine that has none.
        with contextlib.suppress(ZoneInfoNotFoundError):
            if zone:
                return instant.astimezone(ZoneInfo(zone))
        return instant.astimezone(timezone(timedelta(seconds=offset)))

    @property
    def attempt(self) -> int | None:
        """Which start of that occurrence this is, counted from 1."""
        return self._native.attempt

    @property
    def fence(self) -> int | None:
        """With `fence=True`, a number higher than that of every earlier fenced holder."""
        return self._native.fence

    @property
    def slot(self) -> int:
        """Which of the lock's `slots` this is, counted from 0."""
        return self._native.slot

    def _subscribe(self, subscriber: Subscriber) -> None:
        # The core would keep an unlocked lock's callback, which can never be called.
        if self.is_held or self.lost:
            subscribers[subscriber.address] = subscriber
            self._native.on_lost(subscriber.address)

    def __repr__(self) -> str:
        return f"<{type(self).__module__}.Lock {self.name!r} {self._native.state}>"


class Lock(BaseLock):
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

    def extend(self, duration: Duration) -> None:
        """Moves the limit to `duration` from now, never below the minimum.

        A lease goes on renewing up to it, and a lock with no limit is only confirmed.

        Raises:
            LockLost: The lock ran out, changed hands or was unlocked.
        """
        wait(self._native.extend(duration))

    def renew(self, duration: Duration) -> None:
        """Like `extend`, but takes the lock again if it ran out and is free.

        Raises:
            LockUnavailable: Another holds it.
        """
        wait(self._native.renew(duration))

    def auto_renew(self, interval: Duration, max_lifetime: Duration) -> None:
        """Makes the duration last asked for a lease, renewed every `interval` for `max_lifetime`
        from now. It replaces any earlier lease. The interval must be shorter than that duration."""
        wait(self._native.auto_renew(interval, max_lifetime))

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
