"""The blocking client and its lock."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, cast

from . import _tasks
from ._base import PATIENCE_AT_CLOSE, BaseClient, BaseLock, taking_events
from ._dispatch import Subscriber, call_safely, wait
from ._values import Duration, Event, Options, Outcome, Status, read_status

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import aio

T = TypeVar("T")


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
        _tasks.check_blocking("callback", callback)
        if self.lost:
            call_safely(callback)
        else:
            self._subscribe(Subscriber(callback))

    def __enter__(self) -> Lock:
        return self

    def __exit__(self, *_: object) -> None:
        """Unlocks. A loss or a failed release is logged, never raised."""
        wait(self._native.leave())


class Client(BaseClient):
    """Takes locks, from any thread. `connect` makes one, and leaving a `with` closes it.

    A call that reaches the store raises `StoreError` if that fails.
    """

    __module__ = "tslock"
    _blocking_lock = _own_lock = Lock

    def try_lock(self, name: str, **options: Unpack[Options]) -> Lock | None:
        """Takes the lock, or returns `None` if it is held, by this client or any other.

        The options, here and in every call, are `lock_at_most_for`, `lock_at_least_for`, `lease`,
        `wait`, `retry_interval` and `tick`; see `Options`.
        """
        won = wait(self._native.try_lock(name, options))
        return None if won is None else Lock(won)

    def acquire(self, name: str, **options: Unpack[Options]) -> Lock:
        """Takes the lock, or raises `LockUnavailable`, which names the holder."""
        return Lock(wait(self._native.acquire(name, options)))

    def execute_with_lock(
        self, name: str, task: Callable[[], T], **options: Unpack[Options]
    ) -> Outcome[T]:
        """Calls `task()` under the lock, or skips it if the lock is held.

        The lock is released however the task ends, and the task's exception passes through.
        Inside a task for the same name and client, this just calls `task()`.
        """
        _tasks.check_blocking("task", task)
        return _tasks.execute(self._native, name, task, options, Lock)

    def status(self, name: str) -> Status | None:
        """Who holds the lock, or `None` if it is free. Other libraries' locks show too."""
        return read_status(name, wait(self._native.status(name)))

    def force_unlock(self, name: str) -> bool:
        """Frees the lock whoever holds it, and forgets its last tick. True if it was held.

        This is for operators: a holder that is still running finds out only at its next renewal.
        """
        return wait(self._native.force_unlock(name))

    def close(self) -> None:
        """Ends waits and refuses new locks, then waits for the events so far to be delivered.

        A running task keeps its lock until it ends; other locks are lost and unlocked.
        """
        wait(self._native.close())
        delivered = threading.Event()
        self._finish_closing(delivered.set)
        delivered.wait(PATIENCE_AT_CLOSE)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(
    url: str | None = None,
    *,
    env: str | None = None,
    holder: str | None = None,
    timeout: Duration | None = None,
    on_event: Callable[[Event], object] | None = None,
) -> Client:
    """Checks the settings and makes a client. It does no I/O, so it works while the store is down.

    Args:
        url: Where locks live, such as "memcached://cache:11211". Without it, `TSLOCK_URL` is
            read; without that too, locks go in a local folder, with a warning.
        env: Keeps these locks apart from other envs' in the same store. The default is the URL's,
            or "default".
        holder: The name that others see. The default is "host:pid".
        timeout: How long one call to the store may take. The default is the URL's, or 2 s.
        on_event: Gets every `Event`, in order, on another thread. It may call the client.
    """
    listener = None
    if on_event is not None:
        _tasks.check_blocking("on_event", on_event)
        listener = Subscriber(taking_events(on_event))
    return Client(url, env, holder, timeout, listener)


def current_lock() -> Lock | aio.Lock | None:
    """The lock of the task that this code runs in, or `None` outside `execute_with_lock` and
    `locked`. It is an `aio.Lock` on the event loop where an `aio.Client` is awaiting the task."""
    lock = _tasks.running_lock()
    if lock is None or isinstance(lock, Lock):
        return lock
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        # As under `asyncio.to_thread`, where nothing would await an async lock's calls.
        return Lock(lock._native)
    return cast("aio.Lock", lock)
