"""A function under a lock, and the context that it runs in."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from types import CoroutineType
from typing import Any, NamedTuple, TypeAlias

from . import _native
from ._callbacks import Subscriber, start_dispatcher
from ._errors import LockUnavailable
from ._functions import is_clean_exit, refuse_lazy
from ._lock import BaseLock, Lock
from ._types import Duration, Outcome
from ._wait import wait

Keywords: TypeAlias = Mapping[str, object]
Skip: TypeAlias = tuple[LockUnavailable, bool]
Terms: TypeAlias = Keywords | _native.Backlog


class Result(NamedTuple):
    outcome: Outcome[Any]
    # Makes the error of a skip, or of a task that returned after it was told to stop.
    error: Callable[[], Exception]

    def value(self, raise_on_skip: bool = False) -> Any:
        """What a `locked` function gives."""
        if self.outcome.is_failure or (raise_on_skip and not self.outcome.executed):
            raise self.error()
        return self.outcome.value


class Running:
    """A task, as the code inside it sees it. Copies of its context may outlive it."""

    lock: BaseLock | None = None
    is_open = has_exited = lock_lost = is_failure = False

    def __init__(self, task: _native.Task, lock_type: type[BaseLock]) -> None:
        self.task, self._lock_type = task, lock_type

    def __enter__(self) -> None:
        self.lock = self._lock_type(self.task.start())
        self._outer, self.is_open = _running.get(), True
        _running.set(self)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.has_exited = error is not None and is_clean_exit(error)
        self.task.record(None if error is None or self.has_exited else type(error).__name__)
        # A coroutine that is collected unfinished ends in some other context.
        if _running.get() is self:
            _running.set(self._outer)
        self._outer, self.is_open = None, False

    def conclude(self, lock_lost: bool, is_failure: bool) -> None:
        self.lock_lost, self.is_failure = lock_lost, is_failure
        if self.has_exited and is_failure:
            # The process would otherwise end with status 0 and its work undone.
            raise self.task.loss()

    def result(self, value: object) -> Result:
        lost, failed = self.lock_lost, self.is_failure
        outcome = Outcome(executed=True, value=value, lock_lost=lost, is_failure=failed)
        return Result(outcome, self.task.loss)


_running: ContextVar[Running | None] = ContextVar("tslock.running", default=None)


def running_lock() -> BaseLock | None:
    running = _running.get()
    return running.lock if running and running.is_open else None


Observer: TypeAlias = Callable[[str, Running], contextlib.AbstractContextManager[object]]


class Runner:
    """Runs one client's tasks."""

    def __init__(
        self, client: _native.Client, lock_type: type[BaseLock], listener: Subscriber | None
    ) -> None:
        self._client, self._lock_type, self._listener = client, lock_type, listener
        # Gives what surrounds each run, from before its code until its result is stored.
        self.observer: Observer = lambda name, running: contextlib.nullcontext()

    def execute(self, name: str, work: Callable[[], Any], terms: Terms) -> Result:
        task = wait(self._begin(name, terms))
        if not isinstance(task, _native.Task):
            return _skipped(*task)
        running = Running(task, Lock)
        with self.observer(name, running):
            try:
                with running:
                    value = refuse_lazy(work(), Awaitable)
            finally:
                running.conclude(*wait(task.finish()))
        return running.result(value)

    async def execute_async(
        self, name: str, work: Callable[[], Any], terms: Terms, is_users_loop: bool = True
    ) -> Result:
        # Here, so that a program with no event loop doesn't pay for importing asyncio.
        from ._asyncio import await_until_lost, run

        if self._listener and is_users_loop:
            self._listener.follow_loop()
        task = await run(self._begin(name, terms))
        if not isinstance(task, _native.Task):
            return _skipped(*task)
        running, can_await = Running(task, self._lock_type), True
        with self.observer(name, running):
            try:
                with running:
                    value = work()
                    if inspect.isawaitable(value):
                        cancels = task.cancels_on_loss
                        value = await (await_until_lost(task, value) if cancels else value)
                    refuse_lazy(value, CoroutineType)
            except GeneratorExit:
                can_await = False
                task.finish().cancel()
                raise
            finally:
                if can_await:
                    running.conclude(*await run(task.finish()))
        return running.result(value)

    def catch_up(
        self, name: str, work: Callable[[], Any], options: Keywords, within: Duration, each: bool
    ) -> list[Result]:
        results, backlog = [], wait(self.owed(name, options, within, each))
        while backlog:
            results.append(self.execute(name, work, backlog))
        return results

    async def catch_up_async(
        self, name: str, work: Callable[[], Any], options: Keywords, within: Duration, each: bool
    ) -> list[Result]:
        from ._asyncio import run

        results, backlog = [], await run(self.owed(name, options, within, each))
        while backlog:
            results.append(await self.execute_async(name, work, backlog))
        return results

    def owed(
        self, name: str, options: Keywords, within: Duration, each: bool
    ) -> _native.Call[_native.Backlog]:
        start_dispatcher()
        return self._client.owed(name, options, within, each)

    def _begin(self, name: str, terms: Terms) -> _native.Call[_native.Task | Skip]:
        start_dispatcher()
        outer = _running.get()
        return self._client.begin_task(name, terms, outer.task if outer else None)


def _skipped(why: LockUnavailable, is_failure: bool) -> Result:
    outcome: Outcome[None] = Outcome(
        executed=False, holder=why.holder, reason=why.reason, is_failure=is_failure
    )
    return Result(outcome, lambda: why)
