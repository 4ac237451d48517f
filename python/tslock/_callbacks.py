"""Takes events, losses and log records from the core's threads to the user's code.

One daemon thread empties the native mailbox, and leaves the user's code to others. Each subscriber
has a thread of its own while it has a backlog, so a slow one holds up no other. When no more
threads can be started, they share that first one.
"""

from __future__ import annotations

import atexit
import contextvars
import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from weakref import WeakValueDictionary

from . import _green, _native
from ._errors import StoreError

Job = Callable[[], object]

LOG = 0  # The address of the core's log records.
LONGEST_BACKLOG = 100_000  # Bounds the memory that a stuck callback can take.
PATIENCE_AT_EXIT = 2.0

logger = logging.getLogger("tslock")
addresses = itertools.count(LOG + 1)
is_delivering = contextvars.ContextVar("tslock.is_delivering", default=False)


def log(records: list[tuple[int, str]]) -> None:
    for level, message in records:
        logger.log(level, "%s", message)


def call_safely(job: Job) -> object:
    try:
        return job()
    except Exception:
        logger.exception("a callback failed")
        return None


class Subscriber:
    """A callback that runs on a thread of the package's."""

    def __init__(self, callback: Callable[..., object]) -> None:
        self.address = next(addresses)
        self.callback = callback
        self.overflowed = False
        # Returns when what the core has for this subscriber is in the mailbox.
        self.flush: Job = lambda: None

    def follow_loop(self) -> None:
        """Its client is being used on the running event loop."""

    def run(self, jobs: deque[Job]) -> None:
        while jobs:
            call_safely(jobs.popleft())


log_subscriber = Subscriber(lambda *record: log([record]))
log_subscriber.address = LOG
subscribers = {LOG: log_subscriber}
_weak_subscribers: WeakValueDictionary[int, Subscriber] = WeakValueDictionary()


def weaken(listener: Subscriber) -> None:
    """Lets a closed client be collected even if its callback refers to it."""
    _weak_subscribers[listener.address] = listener
    subscribers.pop(listener.address, None)


class Dispatcher:
    def __init__(self) -> None:
        self._generation = _native.generation()
        self._mailbox = _native.Mailbox.for_callbacks()
        self._marks: dict[int, tuple[Subscriber, Job]] = {}
        self._backlogs: dict[Subscriber, deque[Job]] = {}
        self._changed = threading.Condition()
        self._stopped = False

    def start(self) -> None:
        try:
            threading.Thread(target=self._watch, name="tslock-dispatch", daemon=True).start()
        except RuntimeError as error:
            if threading.main_thread().is_alive():
                # A lock whose loss could not be reported is not worth having.
                del _dispatchers[self._generation]
                raise StoreError(f"tslock could not start its thread: {error}") from error
            # Python 3.12 starts no thread once the main one has ended, and a last job must run.
            self._stopped = True

    def after_backlog(self, subscriber: Subscriber, job: Job) -> None:
        """Runs `job` once `subscriber` has had all that was sent to it so far."""
        # Through the mailbox, since a signal handler that calls this must take no mutex.
        address = next(addresses)
        self._marks[address] = subscriber, job
        self._mailbox.wake(address)
        if self._stopped:
            self._route()

    def busy_subscribers(self) -> list[Subscriber]:
        """Those that have yet to deal with all that was sent to them so far."""
        marker, routed = Subscriber(lambda: None), threading.Event()
        self.after_backlog(marker, routed.set)
        routed.wait(PATIENCE_AT_EXIT)
        with self._changed:
            return [subscriber for subscriber in self._backlogs if subscriber is not marker]

    def finish(self) -> None:
        """Lets callbacks end: one that is printing when Python finalizes makes Python abort."""
        for subscriber in [*subscribers.values(), *_weak_subscribers.values()]:
            subscriber.flush()
        give_up, routed = time.monotonic() + PATIENCE_AT_EXIT, threading.Event()
        self.after_backlog(log_subscriber, routed.set)
        routed.wait(PATIENCE_AT_EXIT)
        with self._changed:
            self._changed.wait_for(lambda: not self._backlogs, give_up - time.monotonic())
            self._stopped = True
            for backlog in self._backlogs.values():
                backlog.clear()

    def _watch(self) -> None:
        while not self._stopped:
            if self._generation != _native.generation():
                # Monkey-patched, this thread is a greenlet, which has lived on in a forked child.
                # It must not end there either: `threading` has forgotten it, and would complain.
                threading.Event().wait()
            self._route()
            if hub := _green.current_hub():
                hub.wait_readable(self._mailbox.fileno())
            else:
                self._mailbox.wait()

    def _route(self) -> None:
        with self._changed:
            busy = set(self._backlogs)
            for address, arguments in self._mailbox.take():
                self._file(address, arguments)
            woken = [subscriber for subscriber in self._backlogs if subscriber not in busy]
        for subscriber in woken:
            work = partial(self._deliver, subscriber)
            try:
                threading.Thread(target=work, name="tslock-callback", daemon=True).start()
            except RuntimeError:
                contextvars.Context().run(work)

    def _file(self, address: int, arguments: tuple[object, ...] | None) -> None:
        if address in self._marks:
            self._add(*self._marks.pop(address))
        elif arguments is None:
            subscribers.pop(address, None)
        elif subscriber := subscribers.get(address) or _weak_subscribers.get(address):
            if len(self._backlogs.get(subscriber, ())) < LONGEST_BACKLOG:
                self._add(subscriber, partial(subscriber.callback, *arguments))
            elif not subscriber.overflowed:
                subscriber.overflowed = True
                message = "the event callback is not keeping up, so events are being dropped"
                self._add(log_subscriber, partial(logger.warning, message))

    def _add(self, subscriber: Subscriber, job: Job) -> None:
        self._backlogs.setdefault(subscriber, deque()).append(job)

    def _deliver(self, subscriber: Subscriber) -> None:
        is_delivering.set(True)
        while jobs := self._next_jobs(subscriber):
            try:
                subscriber.run(jobs)
            except BaseException:
                # Such as `sys.exit()`, which can end only this thread.
                logger.exception("a callback failed")

    def _next_jobs(self, subscriber: Subscriber) -> deque[Job]:
        with self._changed:
            jobs = self._backlogs[subscriber]
            if not jobs:
                del self._backlogs[subscriber]
                self._changed.notify_all()
            return jobs


# By generation, since a server such as uWSGI forks without calling Python's hooks. `setdefault`
# settles a race with no mutex for a fork or a signal to catch.
_dispatchers: dict[int, Dispatcher] = {}


def start_dispatcher() -> Dispatcher:
    """Comes before any call that may take a lock or send an event."""
    generation = _native.generation()
    if generation not in _dispatchers:
        made = Dispatcher()
        if _dispatchers.setdefault(generation, made) is made:
            made.start()
    return _dispatchers[generation]


def after_callbacks(listener: Subscriber | None, done: Job) -> None:
    """Calls `done` when the events and log records so far are out, or now inside a callback."""
    dispatcher = _dispatchers.get(_native.generation())
    if dispatcher is None or is_delivering.get():
        done()
    else:
        after_log = partial(dispatcher.after_backlog, log_subscriber, done)
        dispatcher.after_backlog(listener or log_subscriber, after_log)


@atexit.register
def finish_callbacks() -> None:
    if dispatcher := _dispatchers.get(_native.generation()):
        dispatcher.finish()
