"""A function under a lock, and the context that it runs in."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from types import CoroutineType
from typing import Any, TypeAlias, cast

from . import _native
from ._callbacks import start_dispatcher
from ._functions import refuse_lazy
from ._lock import BaseLock, Lock
from ._types import Executed, Options, Outcome, Skipped
from ._wait import wait

Result: TypeAlias = Outcome[Any] | _native.Skip


class Running:
    """A task, as the code inside it sees it. Copies of its context may outlive it."""

    def __init__(self, task: _native.Task, lock_type: type[BaseLock]) -> None:
        self.task = task
        self.lock: BaseLock | None = lock_type(task.start())

    def __enter__(self) -> None:
        self._outer = _running.get()
        _running.set(self)

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.task.record(error_type.__name__ if error_type else None)
        # A coroutine that is collected unfinished ends in some other context.
        if _running.get() is self:
            _running.set(self._outer)
        self.lock = self._outer = None


_running: ContextVar[Running | None] = ContextVar("tslock.running", default=None)


def running_lock() -> BaseLock | None:
    running = _running.get()
    return running.lock if running else None


def _begin(
    client: _native.Client, name: str, options: Options
) -> _native.Call[_native.Task | _native.Skip]:
    start_dispatcher()
    outer = _running.get()
    return client.begin_task(name, options, outer.task if outer else None)


def execute(client: _native.Client, name: str, work: Callable[[], Any], options: Options) -> Result:
    task = wait(_begin(client, name, options))
    if isinstance(task, _native.Skip):
        return task
    try:
        with Running(task, Lock):
            value = refuse_lazy(work(), Awaitable)
    finally:
        lock_lost = wait(task.finish())
    return Outcome(executed=True, value=value, lock_lost=lock_lost)


async def execute_async(
    client: _native.Client,
    name: str,
    work: Callable[[], Any],
    options: Options,
    lock_type: type[BaseLock],
) -> Result:
    # Here, so that a program with no event loop doesn't pay for importing asyncio.
    from ._asyncio import run

    task = await run(_begin(client, name, options))
    if isinstance(task, _native.Skip):
        return task
    can_await = True
    try:
        with Running(task, lock_type):
            started = work()
            value = await started if inspect.isawaitable(started) else started
            refuse_lazy(value, CoroutineType)
    except GeneratorExit:
        can_await = False
        task.finish().cancel()
        raise
    finally:
        lock_lost = can_await and await run(task.finish())
    return Outcome(executed=True, value=value, lock_lost=lock_lost)


def outcome_of(result: Result) -> Executed[Any] | Skipped[Any]:
    """What `execute_with_lock` gives."""
    if isinstance(result, _native.Skip):
        result = Outcome(executed=False, holder=result.holder, reason=result.reason)
    return cast("Executed[Any] | Skipped[Any]", result)


def value_of(result: Result, raise_on_skip: bool) -> Any:
    """What a `locked` function gives."""
    if not isinstance(result, _native.Skip):
        return result.value
    if raise_on_skip or result.is_failure:
        raise result.error()
    return None
