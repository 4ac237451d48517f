"""What the blocking and the async classes share: all that does no I/O."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, overload

from . import _native, _tasks
from ._dispatch import (
    Job,
    Subscriber,
    dispatcher,
    is_delivering,
    log,
    log_subscriber,
    subscribers,
    weaken,
)
from ._values import Duration, Event, Options, Outcome

if TYPE_CHECKING:
    from typing_extensions import Unpack

P = ParamSpec("P")
T = TypeVar("T")

# How long `close` waits for a callback that may be stuck.
PATIENCE_AT_CLOSE = 10.0


class Decorator(Protocol):
    """What `locked` returns. It keeps a function's parameters, and adds `None` to its result."""

    @overload
    def __call__(
        self, function: Callable[P, Coroutine[Any, Any, T]], /
    ) -> Callable[P, Coroutine[Any, Any, T | None]]: ...
    @overload
    def __call__(self, function: Callable[P, T], /) -> Callable[P, T | None]: ...


class BaseLock:
    def __init__(self, native: _native.Lock) -> None:
        self._native = native

    @property
    def name(self) -> str:
        """The lock's name."""
        return self._native.name

    @property
    def is_held(self) -> bool:
        """Whether the lock is ours right now, from local knowledge and with no I/O."""
        return self._native.is_held

    @property
    def lost(self) -> bool:
        """Whether exclusivity was ever in doubt: the deadline passed, or the store showed the lock
        gone or another's. Once true it stays true. A normal unlock is not a loss."""
        return self._native.lost

    def _subscribe(self, subscriber: Subscriber) -> None:
        # The core would keep an unlocked lock's callback, which can never be called.
        if self.is_held or self.lost:
            subscribers[subscriber.address] = subscriber
            self._native.on_lost(subscriber.address)

    def __repr__(self) -> str:
        state = "held" if self.is_held else "lost" if self.lost else "not held"
        return f"<{type(self).__module__}.Lock {self.name!r} {state}>"


class BaseClient:
    _blocking_lock: type[BaseLock]
    _own_lock: type[BaseLock]

    def __init__(
        self,
        url: str | None,
        env: str | None,
        holder: str | None,
        timeout: Duration | None,
        listener: Subscriber | None,
    ) -> None:
        address = listener.address if listener else None
        self._native, warnings = _native.connect(url, env, holder, timeout, address)
        self._listener = listener
        if listener:
            # Whichever comes first, collection or exit, the last events must not be left behind.
            listener.flush = weakref.finalize(self, self._native.flush)
            subscribers[listener.address] = listener
        log(warnings)

    def locked(self, name: str | Callable[..., str], **options: Unpack[Options]) -> Decorator:
        """A decorator that runs a `def` or an `async def` as `execute_with_lock` does.

        The function returns `None` when it is skipped. It stays plain or async, whichever kind
        the client is, and an async one never blocks the event loop.

        Args:
            name: The lock's name, or a function that makes it from each call's arguments.
            **options: See `tslock.Options`.
        """
        _native.check_options(options)
        if callable(name):
            _tasks.check_blocking("name", name)
        else:
            _native.check_name(name)
        name_for = name if callable(name) else lambda *_, **__: name

        def decorate(function: Callable[..., Any], /) -> Callable[..., Any]:
            _tasks.check_callable("what `locked(name)` decorates", function)

            def run(*args: Any, **kwargs: Any) -> Any:
                name, work = name_for(*args, **kwargs), functools.partial(function, *args, **kwargs)
                return _tasks.execute(self._native, name, work, options, self._blocking_lock).value

            async def run_async(*args: Any, **kwargs: Any) -> Any:
                name, work = name_for(*args, **kwargs), functools.partial(function, *args, **kwargs)
                return (await self._execute_async(name, work, options)).value

            return functools.wraps(function)(run_async if _tasks.is_async(function) else run)

        return decorate

    async def _execute_async(
        self, name: str, work: Callable[[], Any], options: Options
    ) -> Outcome[Any]:
        return await _tasks.execute_async(self._native, name, work, options, self._own_lock)

    def _finish_closing(self, done: Job) -> None:
        """Calls `done` when the events and warnings so far are out, or now inside a callback."""
        if self._listener:
            weaken(self._listener)
        if is_delivering.get():
            done()
            return
        after_log = functools.partial(dispatcher().after_backlog, log_subscriber, done)
        dispatcher().after_backlog(self._listener or log_subscriber, after_log)

    def __repr__(self) -> str:
        servers = ", ".join(self._native.servers)
        return f"<{type(self).__module__}.Client {servers}, env {self._native.env!r}>"


def taking_events(on_event: Callable[[Event], object]) -> Callable[..., object]:
    """Adapts `on_event` to an event's fields, as the mailbox gives them."""
    return lambda kind, name, holder, elapsed, error: on_event(
        Event(kind=kind, name=name, holder=holder, elapsed=elapsed, error=error)
    )
