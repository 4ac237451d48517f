"""What the blocking and the async clients share: all that does no I/O."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, overload

from . import _native, _tasks, _template
from ._callbacks import Job, Subscriber, after_callbacks, log, subscribers, weaken
from ._functions import check_blocking, check_callable, is_async
from ._lock import BaseLock
from ._template import Template
from ._types import Duration, Event, Options, Outcome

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


class BaseClient:
    _lock_type: type[BaseLock]

    def __init__(
        self,
        url: str | None,
        env: str | None,
        holder: str | None,
        timeout: Duration | None,
        listener: Subscriber | None,
    ) -> None:
        address = listener.address if listener else None
        self._native, logged = _native.connect(url, env, holder, timeout, address)
        self._listener = listener
        if listener:
            # Whichever comes first, collection or exit, the last events must not be left behind.
            listener.flush = weakref.finalize(self, self._native.flush)
            subscribers[listener.address] = listener
        log(logged)

    def locked(
        self, name: str | Template | Callable[..., str], **options: Unpack[Options]
    ) -> Decorator:
        """A decorator that runs a `def` or an `async def` as `execute_with_lock` does.

        The function returns `None` when it is skipped. It stays plain or async, whichever kind
        the client is, and an async one never blocks the event loop.

        Args:
            name: The lock's name, or a `Template` or a function that makes it from each call's
                arguments.
            **options: See `tslock.Options`.
        """
        _native.check_options(options)
        if callable(name):
            check_blocking("name", name)
        elif not isinstance(name, Template):
            _native.check_name(name)

        def decorate(function: Callable[..., Any], /) -> Callable[..., Any]:
            check_callable("what `locked(name)` decorates", function)
            name_for = _namer(name, function)

            def run(*args: Any, **kwargs: Any) -> Any:
                name, work = name_for(*args, **kwargs), functools.partial(function, *args, **kwargs)
                return _tasks.execute(self._native, name, work, options).value

            async def run_async(*args: Any, **kwargs: Any) -> Any:
                name, work = name_for(*args, **kwargs), functools.partial(function, *args, **kwargs)
                return (await self._execute_async(name, work, options)).value

            return functools.wraps(function)(run_async if is_async(function) else run)

        return decorate

    async def _execute_async(
        self, name: str, work: Callable[[], Any], options: Options
    ) -> Outcome[Any]:
        return await _tasks.execute_async(self._native, name, work, options, self._lock_type)

    def _finish_closing(self, done: Job) -> None:
        if self._listener:
            weaken(self._listener)
        after_callbacks(self._listener, done)

    def __repr__(self) -> str:
        servers = ", ".join(self._native.servers)
        return f"<{type(self).__module__}.Client {servers}, env {self._native.env!r}>"


def _namer(
    name: str | Template | Callable[..., str], function: Callable[..., object]
) -> Callable[..., str]:
    if isinstance(name, Template):
        return _template.bind(name, function)
    return name if callable(name) else lambda *_, **__: name


def taking_events(on_event: Callable[[Event], object]) -> Callable[..., object]:
    """Adapts `on_event` to an event's fields, as the mailbox gives them."""
    return lambda fields: on_event(Event(**fields))
