"""A scheduler's firings as asyncio tasks, whose waits take no thread and can be ended."""

from __future__ import annotations

import asyncio
import concurrent.futures.thread
import contextlib
import contextvars
import os
import signal
import threading
import weakref
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from ._callbacks import finish_callbacks


class Firings:
    def __init__(self) -> None:
        self.is_open = True
        self._open: dict[concurrent.futures.Future[None], asyncio.AbstractEventLoop] = {}
        self._waiting: set[asyncio.Task[Any]] = set()
        self._mutex = threading.RLock()
        _all.add(self)
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            signal.signal(signal.SIGTERM, _terminate)

    def start(
        self,
        firing: Callable[[], Coroutine[Any, Any, None]],
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        """Runs it on `loop`, or on a loop of the package's."""
        with self._mutex:
            if not self.is_open:
                return
            loop = loop or _own_loop()
            # In a context of its own, since a job may have added this one.
            future = contextvars.Context().run(asyncio.run_coroutine_threadsafe, firing(), loop)
            self._open[future] = loop
        future.add_done_callback(self._open.pop)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[Callable[[], None]]:
        """Lets `close` cancel this task, until it calls what this gives."""
        task = asyncio.current_task()
        assert task
        self._waiting.add(task)
        try:
            if not self.is_open:
                raise asyncio.CancelledError
            yield lambda: self._waiting.discard(task)
        finally:
            self._waiting.discard(task)

    def close(self) -> None:
        """Ends the waits, and starts nothing more."""
        with self._mutex:
            self.is_open = False
        for task in self._waiting.copy():
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                task.get_loop().call_soon_threadsafe(self._cancel_if_waiting, task)

    def join(self) -> None:
        """Waits for the jobs that are running, unless that would block an event loop."""
        with contextlib.suppress(RuntimeError):
            asyncio.get_running_loop()
            return
        while running := [it for it, loop in self._open.copy().items() if loop.is_running()]:
            concurrent.futures.wait(running, timeout=0.1)

    def _cancel_if_waiting(self, task: asyncio.Task[Any]) -> None:
        if task in self._waiting:
            task.cancel()


_all: weakref.WeakSet[Firings] = weakref.WeakSet()
_loops: list[asyncio.AbstractEventLoop] = []


def _own_loop() -> asyncio.AbstractEventLoop:
    if not _loops:
        loop, is_running = asyncio.new_event_loop(), threading.Event()
        loop.call_soon(is_running.set)
        threading.Thread(target=loop.run_forever, name="tslock-firings", daemon=True).start()
        is_running.wait()
        _loops.append(loop)
    return _loops[0]


def _drain() -> None:
    for firings in list(_all):
        firings.close()
    for firings in list(_all):
        firings.join()


def _terminate(*_: object) -> None:
    """Puts off the death that SIGTERM means until the jobs have ended, or a second one comes."""

    def drain_and_die() -> None:
        _drain()
        # A death by signal runs no `atexit` hook, and the last job's events are still on their way.
        finish_callbacks()
        os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # The main thread may be running a job's event loop.
    threading.Thread(target=drain_and_die, name="tslock-drain", daemon=False).start()


def _leave_to_the_parent() -> None:
    _loops.clear()
    for firings in _all:
        firings._open, firings._waiting, firings._mutex = {}, set(), threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_the_parent)
# Unlike `atexit`, this comes before `concurrent.futures` closes its pools to a job that has won.
threading._register_atexit(_drain)  # type: ignore[attr-defined]
