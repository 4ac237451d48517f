"""The blocking client."""

from __future__ import annotations

import builtins
import json
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, cast

from . import _native
from ._callbacks import Subscriber, start_dispatcher
from ._calls import ClientCalls
from ._client import PATIENCE_AT_CLOSE, BaseClient, taking_events
from ._functions import check_blocking
from ._lock import Lock
from ._records import Event
from ._types import Decided, Duration, Options, Outcome
from ._wait import wait

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


def _run(call: _native.Call[T]) -> T:
    start_dispatcher()
    return wait(call)


class Client(BaseClient, ClientCalls):
    """Takes locks, from any thread. `connect` makes one, and leaving a `with` closes it.

    A call that reaches the store raises `StoreError` if that fails.
    """

    __module__ = "tslock"
    _lock_type = Lock

    def try_lock(self, name: str, **options: Unpack[Options]) -> Lock | None:
        """Takes the lock, or returns `None` if it is held, by this client or any other.

        See `Options` for the options, here and in every call.
        """
        won = _run(self._native.try_lock(name, options))
        return None if won is None else Lock(won)

    def acquire(self, name: str, **options: Unpack[Options]) -> Lock:
        """Takes the lock, or raises `LockUnavailable`, which names the holder."""
        return Lock(_run(self._native.acquire(name, options)))

    def execute_with_lock(
        self, name: str, task: Callable[[], T], **options: Unpack[Options]
    ) -> Decided[T]:
        """Calls `task()` under the lock, or skips it; the outcome says why.

        The lock is released however the task ends, and the task's exception passes through.
        Inside a task for the same name and client, this just calls `task()`.
        """
        check_blocking("task", task)
        return cast("Decided[T]", self._runner.execute(name, task, options).outcome)

    def catch_up(
        self,
        name: str,
        task: Callable[[], T],
        within: Duration,
        each: bool = False,
        **options: Unpack[Options],
    ) -> builtins.list[Outcome[T]]:
        """Runs `task()` for the latest due time, if that is `within` this long and is still owed.

        With `each` it runs all that are owed, oldest first, and stops at the first failure. A due
        time is owed if it was missed, or failed with an attempt left. A new job owes nothing.
        """
        check_blocking("task", task)
        return [it.outcome for it in self._runner.catch_up(name, task, options, within, each)]

    def close(self, drain: Duration | None = None) -> None:
        """Ends waits and refuses new locks, then waits for the events so far to be delivered.

        A running task keeps its lock until it ends; other locks are lost and unlocked.

        Args:
            drain: First give the holders up to this long to finish and unlock.
        """
        wait(self._native.close(drain))
        delivered = threading.Event()
        self._finish_closing(delivered.set)
        delivered.wait(PATIENCE_AT_CLOSE)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, *request: object) -> str:
        return _run(self._native.ask(json.dumps(request)))


def connect(
    url: str | None = None,
    *,
    env: str | None = None,
    holder: str | None = None,
    timeout: Duration | None = None,
    on_event: Callable[[Event], object] | None = None,
    require_url: bool = True,
) -> Client:
    """Checks the settings and makes a client. It does no I/O, so it works while the store is down.

    Args:
        url: Where locks live, such as "memcached://cache:11211". Without it, `TSLOCK_URL` is read.
        env: Keeps these locks apart from other envs' in the same store. The default is the URL's,
            or "default".
        holder: The name that others see. The default is "host:pid".
        timeout: How long one call to the store may take. The default is the URL's, or 2 s.
        on_event: Gets every `Event`, in order, on another thread. It may call the client.
        require_url: False puts locks in a local folder if there is no URL, where they exclude no
            other machine. By default that is a `ValueError`.
    """
    listener = None
    if on_event is not None:
        check_blocking("on_event", on_event)
        listener = Subscriber(taking_events(on_event))
    return Client(url, env, holder, timeout, require_url, listener)
