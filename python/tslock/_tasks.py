"""A function under a lock: what may be one, and the context that it runs in."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._dispatch import wait
from ._values import Options, Outcome

if TYPE_CHECKING:
    from ._base import BaseLock

T = TypeVar("T")
MakeLock = Callable[[_native.Lock], "BaseLock"]


class Running:
    """A task, as the code inside it sees it. Copies of its context may outlive it."""

    def __init__(self, task: _native.Task, make_lock: MakeLock) -> None:
        self.task = task
        self.lock: BaseLock | None = make_lock(task.start())

    def __enter__(self) -> None:
        self._outer = _running.get()
        _running.set(self)

    def __exit__(self, *_: object) -> None:
        # A coroutine that is collected unfinished ends in some other context.
        if _running.get() is self:
            _running.set(self._outer)
        self.lock = self._outer = None


_running: ContextVar[Running | None] = ContextVar("tslock.running", default=None)


def running_lock() -> BaseLock | None:
    running = _running.get()
    return running.lock if running else None


def _begin(client: _native.Client, name: str, options: Options) -> _native.Call[_native.Task | str]:
    outer = _running.get()
    return client.begin_task(name, options, outer.task if outer else None)


def execute(
    client: _native.Client, name: str, work: Callable[[], T], options: Options, make_lock: MakeLock
) -> Outcome[T]:
    task = wait(_begin(client, name, options))
    if isinstance(task, str):
        return Outcome(executed=False, holder=task)
    try:
        with Running(task, make_lock):
            value = _refuse_lazy(work(), Awaitable)
    finally:
        lock_lost = wait(task.finish())
    return Outcome(executed=True, value=value, lock_lost=lock_lost)


async def execute_async(
    client: _native.Client, name: str, work: Callable[[], Any], options: Options, make: MakeLock
) -> Outcome[Any]:
    # Here, so that a program with no event loop doesn't pay for importing asyncio.
    from ._loop import run

    task = await run(_begin(client, name, options))
    if isinstance(task, str):
        return Outcome(executed=False, holder=task)
    can_await = True
    try:
        with Running(task, make):
            started = work()
            value = await started if inspect.isawaitable(started) else started
            _refuse_lazy(value, CoroutineType)
    except GeneratorExit:
        can_await = False
        task.finish().cancel()
        raise
    finally:
        lock_lost = can_await and await run(task.finish())
    return Outcome(executed=True, value=value, lock_lost=lock_lost)


def check_callable(argument: str, function: object) -> None:
    """Refuses what can't be called, or would do its work only when iterated."""
    if not callable(function):
        if isinstance(function, CoroutineType):
            function.close()
        given = type(function).__name__
        raise TypeError(f"{argument} must be a function to call, not {given}")
    if _is(inspect.isgeneratorfunction, function) or _is(inspect.isasyncgenfunction, function):
        raise TypeError(f"{argument} is a generator function, so calling it would do no work")


def check_blocking(argument: str, function: object) -> None:
    check_callable(argument, function)
    if is_async(function):
        raise TypeError(f"{argument} is async, and a blocking client can't await; use tslock.aio")


def is_async(function: object) -> bool:
    return _is(inspect.iscoroutinefunction, function)


def _is(kind: Callable[[object], bool], function: object) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    return kind(function) or (not inspect.isroutine(function) and kind(type(function).__call__))


def _refuse_lazy(value: T, unfinished: type) -> T:
    """Catches what a lambda or a decorator hid from `check_callable`."""
    if isinstance(value, (unfinished, GeneratorType, AsyncGeneratorType)):
        if isinstance(value, CoroutineType):
            value.close()
        raise TypeError(
            f"the task returned a {type(value).__name__}, whose work would run after the unlock"
        )
    return value
