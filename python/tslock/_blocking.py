"""The blocking client."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, cast

from . import _native, _tasks
from ._callbacks import Subscriber, start_dispatcher
from ._client import PATIENCE_AT_CLOSE, BaseClient, taking_events
from ._functions import check_blocking
from ._lock import Lock
from ._types import Duration, Event, Executed, Options, Skipped, Status
from ._wait import wait

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


def _run(call: _native.Call[T]) -> T:
    start_dispatcher()
    return wait(call)


class Client(BaseClient):
    """Takes locks, from any thread. `connect` makes one, and leaving a `with` closes it.

    A call that reaches the store raises `StoreError` if that fails.
    """

    __module__ = "tslock"
    _lock_type = Lock

    def try_lock(self, name: str, **options: Unpack[Options]) -> Lock | None:
        """Takes the lock, or returns `None` if it is held, by this client or any other.

        The options, here and in every call, are `lock_at_most_for`, `lock_at_least_for`, `lease`,
        `wait`, `retry_interval` and `tick`; see `Options`.
        """
        won = _run(self._native.try_lock(name, options))
        return None if won is None else Lock(won)

    def acquire(self, name: str, **options: Unpack[Options]) -> Lock:
        """Takes the lock, or raises `LockUnavailable`, which names the holder."""
        return Lock(_run(self._native.acquire(name, options)))

    def execute_with_lock(
        self, name: str, task: Callable[[], T], **options: Unpack[Options]
    ) -> Executed[T] | Skipped[T]:
        """Calls `task()` under the lock, or skips it if the lock is held.

        The lock is released however the task ends, and the task's exception passes through.
        Inside a task for the same name and client, this just calls `task()`.
        """
        check_blocking("task", task)
        return cast("Executed[T] | Skipped[T]", _tasks.execute(self._native, name, task, options))

    def status(self, name: str) -> Status | None:
        """Who holds the lock, or `None` if it is free. Other libraries' locks show too."""
        held = _run(self._native.status(name))
        return None if held is None else Status(**held)

    def force_unlock(self, name: str) -> bool:
        """Frees the lock whoever holds it, and forgets its last tick. True if it was held.

        This is for operators: a holder that is still running finds out only at its next renewal.
        """
        return _run(self._native.force_unlock(name))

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
        check_blocking("on_event", on_event)
        listener = Subscriber(taking_events(on_event))
    return Client(url, env, holder, timeout, listener)
