"""The blocking client."""

from __future__ import annotations

import builtins
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from . import _native, _tasks
from ._callbacks import Subscriber, start_dispatcher
from ._client import PATIENCE_AT_CLOSE, BaseClient, taking_events
from ._functions import check_blocking
from ._history import Health, Listing, Run, read_rows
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

        See `Options` for the options, here and in every call.
        """
        won = _run(self._native.try_lock(name, options))
        return None if won is None else Lock(won)

    def acquire(self, name: str, **options: Unpack[Options]) -> Lock:
        """Takes the lock, or raises `LockUnavailable`, which names the holder."""
        return Lock(_run(self._native.acquire(name, options)))

    def execute_with_lock(
        self, name: str, task: Callable[[], T], **options: Unpack[Options]
    ) -> Executed[T] | Skipped[T]:
        """Calls `task()` under the lock, or skips it; the outcome says why.

        The lock is released however the task ends, and the task's exception passes through.
        Inside a task for the same name and client, this just calls `task()`.
        """
        check_blocking("task", task)
        return _tasks.outcome_of(_tasks.execute(self._native, name, task, options))

    def status(self, name: str) -> Status | None:
        """Who holds the lock, or `None` if it is free. Other libraries' locks show too."""
        held = _run(self._native.status(name))
        return None if held is None else Status(**held)

    def force_unlock(self, name: str) -> bool:
        """Frees the lock whoever holds it, and forgets its last tick. True if it was held.

        This is for operators: a holder that is still running finds out only at its next renewal.
        """
        return _run(self._native.force_unlock(name))

    def history(self, name: str) -> builtins.list[Run]:
        """The job's last runs, newest first."""
        return read_rows(Run, _run(self._native.history(name)))

    def list(self, prefix: str | None = None) -> builtins.list[Listing]:
        """Each held lock and each job with a history in this env, or those that start with
        `prefix`. A store that can't list its keys, such as memcached, gives only the jobs."""
        return read_rows(Listing, _run(self._native.list(prefix)))

    def check(
        self,
        names: Iterable[str] | None = None,
        *,
        late_after: Duration | None = None,
        max_age: Duration | None = None,
    ) -> builtins.list[Health]:
        """Whether each of these jobs is getting done, or each job that has a history.

        Args:
            late_after: A job is overdue this long after a due time with no run. The default is
                5 minutes.
            max_age: A job is overdue if its last success is older than this.
        """
        return read_rows(Health, _run(self._native.check(names, late_after, max_age)))

    def forget(self, name: str, once: str | None = None) -> bool:
        """Erases a job's records, or one `once` key, but never a held lock. True if any existed."""
        return _run(self._native.forget(name, once))

    def prune(self) -> int:
        """Deletes tslock's expired rows and files where the store doesn't, and says how many."""
        return _run(self._native.prune())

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


def connect(
    url: str | None = None,
    *,
    env: str | None = None,
    holder: str | None = None,
    timeout: Duration | None = None,
    on_event: Callable[[Event], object] | None = None,
    require_url: bool = False,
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
        require_url: Raise `ValueError` if there is no URL, instead of using the local folder.
    """
    listener = None
    if on_event is not None:
        check_blocking("on_event", on_event)
        listener = Subscriber(taking_events(on_event))
    return Client(url, env, holder, timeout, require_url, listener)
