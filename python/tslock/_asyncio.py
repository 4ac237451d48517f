"""Runs calls and callbacks on an asyncio event loop."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import math
import sys
import threading
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from . import _native
from ._callbacks import Job, Subscriber, call_safely, is_delivering, log, logger

T = TypeVar("T")


class _Waker:
    """Wakes the calls that are waiting on one loop. The loop keeps it alive until it closes."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.mailbox = _native.Mailbox()
        self.waiting: dict[int, Job] = {}
        if sys.platform == "win32":
            # The default loop there can't watch a descriptor, so a thread does the waiting.
            loop.call_at(math.inf, self.wake, [])
            weakref.finalize(self, self.mailbox.wake, 0).atexit = False
            relay = partial(_relay, self.mailbox, weakref.ref(self))
            threading.Thread(target=relay, name="tslock-asyncio", daemon=True).start()
        else:
            loop.add_reader(self.mailbox.fileno(), lambda: self.wake(self.mailbox.take()))

    def wake(self, messages: Iterable[tuple[int, object]]) -> None:
        for address, _ in messages:
            if wake := self.waiting.get(address):
                wake()


def _relay(mailbox: _native.Mailbox, find_waker: Callable[[], _Waker | None]) -> None:
    """Hands messages to the waker's loop, until the waker is gone."""
    while waker := find_waker():
        with contextlib.suppress(RuntimeError):  # It has closed.
            waker.loop.call_soon_threadsafe(waker.wake, mailbox.take())
        del waker
        mailbox.wait()


# By generation and the loop's id, since a key would keep the loop alive.
_wakers: weakref.WeakValueDictionary[tuple[int, int], _Waker] = weakref.WeakValueDictionary()


def _waker() -> _Waker:
    loop = asyncio.get_running_loop()
    key = _native.generation(), id(loop)
    return _wakers.get(key) or _wakers.setdefault(key, _Waker(loop))


def settle(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


async def run(call: _native.Call[T]) -> T:
    """Awaits `call`. It is polled from here, so no cancellation can come between a win and its
    caller."""
    waker, address = _waker(), id(call)
    try:
        while (ready := call.poll(waker.mailbox, address)) is None:
            woken = waker.loop.create_future()
            waker.waiting[address] = partial(settle, woken)
            await woken
        return ready[0]
    finally:
        waker.waiting.pop(address, None)
        call.cancel()
        if call.logged:
            log(call.logged)


async def await_until_lost(task: _native.Task, work: Awaitable[T]) -> T:
    """Awaits `work`, but cancels it and raises the lost error if the task's signal fires first."""
    waker, lost, caller = _waker(), task.lost(), asyncio.current_task()
    assert caller
    # Python 3.10 doesn't count cancellations, so there ours hides one that comes with it.
    others = getattr(caller, "cancelling", int)()
    is_cancelled = False

    def watch() -> None:
        nonlocal is_cancelled
        if not is_cancelled and lost.poll(waker.mailbox, id(lost)):
            is_cancelled = caller.cancel()

    # Polled from the loop, so that a task which never awaits is neither cancelled nor told.
    waker.waiting[id(lost)] = watch
    first_poll = waker.loop.call_soon(watch)
    try:
        value = await work
    except asyncio.CancelledError as cancelled:
        if not is_cancelled or getattr(caller, "cancelling", int)() > others + 1:
            raise
        raise task.loss() from cancelled
    finally:
        first_poll.cancel()
        del waker.waiting[id(lost)]
        lost.cancel()
        if is_cancelled:
            getattr(caller, "uncancel", int)()
    if is_cancelled:
        raise task.loss()
    return value


class LoopSubscriber(Subscriber):
    """A callback, plain or async, that runs on `loop`, or on a loop of its own once that closes."""

    loop: asyncio.AbstractEventLoop | None = None

    def follow_loop(self) -> None:
        # A callback that calls the client may be on a stand-in loop, which must not take over.
        if not is_delivering.get():
            self.loop = asyncio.get_running_loop()

    def run(self, jobs: deque[Job]) -> None:
        loop, done = self.loop, threading.Event()
        if loop is None or loop.is_closed():
            return asyncio.run(_run_here(jobs))
        with contextlib.suppress(RuntimeError):  # It has closed just now.
            loop.call_soon_threadsafe(run_in_order, jobs, done.set)
        # A loop tells nobody that it has stopped. The dispatcher comes back with what is left.
        while not done.wait(0.05):
            if loop.is_closed() or (loop is not self.loop and not loop.is_running()):
                return


async def _run_here(jobs: deque[Job]) -> None:
    done = asyncio.Event()
    run_in_order(jobs, done.set)
    await done.wait()


# A loop holds its tasks only weakly.
_awaited: set[asyncio.Future[Any]] = set()


def run_in_order(jobs: deque[Job], then: Callable[[], object]) -> None:
    """Runs `jobs` on the running loop, awaiting those that need it. Plain ones need no task, which
    a loop that is shutting down might never start."""

    def resume(task: asyncio.Future[Any]) -> None:
        _awaited.discard(task)
        if not task.cancelled() and task.exception():
            logger.error("a callback failed", exc_info=task.exception())
        run_in_order(jobs, then)

    while jobs:
        try:
            result = call_safely(jobs.popleft())
        except BaseException:
            then()
            raise
        if inspect.iscoroutine(result):
            task = asyncio.ensure_future(result)
            _awaited.add(task)
            return task.add_done_callback(resume)
    then()
