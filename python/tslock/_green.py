"""Waits under gevent or eventlet, where a call that blocked its thread would stop every greenlet.

Neither is imported unless the program has done so, and neither needs to have been monkey-patched.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from . import _native

T = TypeVar("T")


class Hub(NamedTuple):
    """One thread's scheduler of greenlets."""

    identity: int
    spawn: Callable[..., object]
    semaphore: Callable[[int], Any]
    wait_readable: Callable[[int], object]


def current_hub() -> Hub | None:
    """This thread's hub, unless it has none or the caller is the hub itself, which can't yield."""
    # Only private names tell of a hub without making one.
    if "gevent.hub" in sys.modules:
        import gevent.hub
        import gevent.lock
        import gevent.socket

        hub = gevent.hub._get_hub()
        if hub is not None and hub is not gevent.getcurrent():
            return Hub(id(hub), gevent.spawn_raw, gevent.lock.Semaphore, gevent.socket.wait_read)
    if "eventlet.hubs" in sys.modules:
        import eventlet.hubs

        hub = getattr(eventlet.hubs._threadlocal, "hub", None)
        if hub is not None and hub.greenlet is not eventlet.getcurrent():
            trampoline = eventlet.hubs.trampoline
            return Hub(
                id(hub), eventlet.spawn_n, eventlet.Semaphore, lambda fd: trampoline(fd, True)
            )
    return None


class _Waker:
    """Wakes the calls that wait on one hub, from a greenlet that ends with the last of them."""

    def __init__(self, hub: Hub, key: tuple[int, int]) -> None:
        self.mailbox = _native.Mailbox()
        self.waiting: dict[int, Any] = {}
        hub.spawn(self._watch, hub, key, self.mailbox.fileno())

    def _watch(self, hub: Hub, key: tuple[int, int], descriptor: int) -> None:
        try:
            # Greenlets live on in a forked child, but this pipe is the parent's.
            while self.waiting and key[0] == _native.generation():
                hub.wait_readable(descriptor)
                for address, _ in self.mailbox.take():
                    if address in self.waiting:
                        self.waiting[address].release()
        finally:
            del _wakers[key]


_wakers: dict[tuple[int, int], _Waker] = {}


def run(hub: Hub, call: "_native.Call[T]") -> T:
    """Gives the result of `call`, and lets other greenlets run until then."""
    key, address = (_native.generation(), hub.identity), id(call)
    waker = _wakers.get(key) or _wakers.setdefault(key, _Waker(hub, key))
    woken = waker.waiting[address] = hub.semaphore(0)
    try:
        while (ready := call.poll(waker.mailbox, address)) is None:
            woken.acquire()
        return ready[0]
    finally:
        call.cancel()
        del waker.waiting[address]
        if not waker.waiting:
            waker.mailbox.wake(address)
