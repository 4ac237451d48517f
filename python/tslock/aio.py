"""tslock for asyncio: the same calls, awaited.

    async with tslock.aio.connect("memcached://localhost:11211") as client:
        async with client.acquire("report", wait="30s"):
            await build_report()

No call blocks the event loop, a waiting call holds no thread, and a cancelled one leaks no lock.
"""

from __future__ import annotations

import asyncio
import builtins
import contextlib
import json
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Generator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

from . import _native, _tasks
from ._asyncio import LoopSubscriber, run, run_in_order, settle
from ._callbacks import start_dispatcher
from ._calls import AsyncClientCalls, AsyncLockCalls
from ._client import PATIENCE_AT_CLOSE, BaseClient, taking_events
from ._errors import LockError, LockLost, LockUnavailable, StoreError
from ._functions import check_callable
from ._lock import BaseLock
from ._records import Event
from ._types import Decided, Duration, Options, Outcome

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "Client",
    "Lock",
    "LockError",
    "LockLost",
    "LockUnavailable",
    "StoreError",
    "connect",
    "current_lock",
]

_T = TypeVar("_T")
_AsyncTask: TypeAlias = Callable[[], Coroutine[Any, Any, _T] | asyncio.Future[_T]]


class Lock(BaseLock, AsyncLockCalls):
    """A `tslock.Lock` whose calls are awaited. Leaving an `async with` unlocks it."""

    async def unlock(self) -> bool:
        """Releases the lock. True if it was ours without a break; see `tslock.Lock.unlock`."""
        return await run(self._native.unlock())

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Calls `callback()`, plain or async, on this event loop when the lock is first lost, or
        now if it already is. Its exception is logged."""
        check_callable("callback", callback)
        subscriber = LoopSubscriber(callback)
        with contextlib.suppress(RuntimeError):
            subscriber.loop = asyncio.get_running_loop()
        if not self.lost:
            self._subscribe(subscriber)
        elif subscriber.loop:
            run_in_order(deque([callback]), lambda: None)
        else:
            subscriber.run(deque([callback]))

    async def __aenter__(self) -> Lock:
        return self

    async def __aexit__(self, *_: object) -> None:
        """Unlocks. A loss or a failed release is logged, never raised."""
        try:
            await run(self._native.leave())
        except RuntimeError:
            # The coroutine is being collected unfinished, and has no loop to await on.
            self._native.leave_in_background()

    async def _ask(self, *request: object) -> str:
        return await run(self._native.ask(json.dumps(request)))


class _Acquisition(Coroutine[Any, Any, Lock]):
    """A coroutine, so that `create_task` takes it, which also serves in an `async with`."""

    def __init__(self, acquire: Coroutine[Any, Any, Lock]) -> None:
        self._acquire = acquire

    def __await__(self) -> Generator[Any, None, Lock]:
        return self._acquire.__await__()

    def send(self, value: Any, /) -> Any:
        return self._acquire.send(value)

    def throw(self, *error: Any) -> Any:
        return self._acquire.throw(*error)

    def close(self) -> None:
        self._acquire.close()

    async def __aenter__(self) -> Lock:
        self._lock = await self._acquire
        return self._lock

    async def __aexit__(self, *_: object) -> None:
        await self._lock.__aexit__()


class Client(BaseClient, AsyncClientCalls):
    """A `tslock.Client` whose calls are awaited, on any event loop and on several in turn."""

    _lock_type = Lock

    async def try_lock(self, name: str, **options: Unpack[Options]) -> Lock | None:
        """Takes the lock, or returns `None` if it is held. See `tslock.Options` for the options."""
        won = await self._run(self._native.try_lock(name, options))
        return None if won is None else Lock(won)

    def acquire(self, name: str, **options: Unpack[Options]) -> _Acquisition:
        """Takes the lock, or raises `LockUnavailable`. Await it, or use it in an `async with`."""

        async def acquire() -> Lock:
            return Lock(await self._run(self._native.acquire(name, options)))

        return _Acquisition(acquire())

    @overload
    async def execute_with_lock(
        self, name: str, task: _AsyncTask[_T], **options: Unpack[Options]
    ) -> Decided[_T]: ...
    @overload
    async def execute_with_lock(
        self, name: str, task: Callable[[], _T], **options: Unpack[Options]
    ) -> Decided[_T]: ...
    async def execute_with_lock(
        self, name: str, task: Callable[[], Any], **options: Unpack[Options]
    ) -> Outcome[Any]:
        """Calls `task()` under the lock and awaits what it returns, or skips it. If the lock is
        lost, the task is cancelled and this raises `LockLost`, unless `on_lost` is "continue"."""
        check_callable("task", task)
        return (await self._runner.execute_async(name, task, options)).outcome

    async def catch_up(
        self,
        name: str,
        task: Callable[[], Awaitable[_T]],
        within: Duration,
        each: bool = False,
        **options: Unpack[Options],
    ) -> builtins.list[Outcome[_T]]:
        """Runs `task()` for the due times that are owed; see `tslock.Client.catch_up`."""
        check_callable("task", task)
        results = await self._runner.catch_up_async(name, task, options, within, each)
        return [it.outcome for it in results]

    async def close(self, drain: Duration | None = None) -> None:
        """Refuses new locks, gives the holders up to `drain` to finish, and closes; see
        `tslock.Client.close`."""
        self._follow_loop()
        await run(self._native.close(drain))
        loop = asyncio.get_running_loop()
        delivered = loop.create_future()

        def tell() -> None:
            with contextlib.suppress(RuntimeError):  # The loop gave up waiting, and has closed.
                loop.call_soon_threadsafe(settle, delivered)

        self._finish_closing(tell)
        await asyncio.wait([delivered], timeout=PATIENCE_AT_CLOSE)

    async def __aenter__(self) -> Client:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _ask(self, *request: object) -> str:
        return await self._run(self._native.ask(json.dumps(request)))

    async def _run(self, call: _native.Call[_T]) -> _T:
        start_dispatcher()
        self._follow_loop()
        return await run(call)

    def _follow_loop(self) -> None:
        if self._listener:
            self._listener.follow_loop()


def connect(
    url: str | None = None,
    *,
    env: str | None = None,
    holder: str | None = None,
    timeout: Duration | None = None,
    on_event: Callable[[Event], object] | None = None,
    require_url: bool = True,
) -> Client:
    """Like `tslock.connect`. It does no I/O, so there is nothing to await.

    `on_event`, plain or async, runs on the event loop that last used the client.
    """
    listener = None
    if on_event is not None:
        check_callable("on_event", on_event)
        listener = LoopSubscriber(taking_events(on_event))
    return Client(url, env, holder, timeout, require_url, listener)


def current_lock() -> Lock | None:
    """Like `tslock.current_lock`, but the lock's calls are awaited, whichever client took it."""
    lock = _tasks.running_lock()
    return lock if lock is None or isinstance(lock, Lock) else Lock(lock._native)
