"""What the blocking and the async clients share: all that does no I/O."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Protocol, TypeVar, overload

from . import _native, _tasks, _template
from ._callbacks import Job, Subscriber, after_callbacks, log, subscribers, weaken
from ._functions import check_blocking, check_callable, is_async
from ._lock import BaseLock
from ._template import Template
from ._types import Duration, Event, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
Name = str | Template | Callable[..., str]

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


class RaisingDecorator(Protocol):
    """What `locked` returns with `on_skip="raise"`. It keeps a function's type as it is."""

    def __call__(self, function: F, /) -> F: ...


class BaseClient:
    _lock_type: type[BaseLock]

    def __init__(
        self,
        url: str | None,
        env: str | None,
        holder: str | None,
        timeout: Duration | None,
        require_url: bool,
        listener: Subscriber | None,
    ) -> None:
        address = listener.address if listener else None
        self._native, logged = _native.connect(url, env, holder, timeout, require_url, address)
        self._listener = listener
        if listener:
            # Whichever comes first, collection or exit, the last events must not be left behind.
            listener.flush = weakref.finalize(self, self._native.flush)
            subscribers[listener.address] = listener
        log(logged)

    @overload
    def locked(
        self, name: Name, *, on_skip: Literal["raise"], **options: Unpack[Options]
    ) -> RaisingDecorator: ...
    @overload
    def locked(
        self, name: Name, *, on_skip: None = None, **options: Unpack[Options]
    ) -> Decorator: ...
    def locked(
        self, name: Name, *, on_skip: Literal["raise"] | None = None, **options: Unpack[Options]
    ) -> Callable[..., Any]:
        """A decorator that runs a `def` or an `async def` as `execute_with_lock` does.

        The function stays plain or async, whichever kind the client is, and an async one never
        blocks the event loop. It returns `None` when it is skipped. But with `schedule`, `once` or
        `attempts` it raises `LockUnavailable` if the attempts are used up, or if a `wait` ends
        before the occurrence is done.

        Args:
            name: The lock's name, or a `Template` or a function that makes it from each call's
                arguments.
            on_skip: "raise" makes every skip raise `LockUnavailable`.
            **options: See `tslock.Options`.
        """
        if on_skip not in (None, "raise"):
            raise ValueError(f'on_skip must be "raise" or None, not {on_skip!r:.80}')
        raises = on_skip == "raise"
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
                return _tasks.value_of(_tasks.execute(self._native, name, work, options), raises)

            async def run_async(*args: Any, **kwargs: Any) -> Any:
                name, work = name_for(*args, **kwargs), functools.partial(function, *args, **kwargs)
                return _tasks.value_of(await self._execute_async(name, work, options), raises)

            return functools.wraps(function)(run_async if is_async(function) else run)

        return decorate

    async def _execute_async(
        self, name: str, work: Callable[[], Any], options: Options
    ) -> _tasks.Result:
        return await _tasks.execute_async(self._native, name, work, options, self._lock_type)

    def _finish_closing(self, done: Job) -> None:
        if self._listener:
            weaken(self._listener)
        after_callbacks(self._listener, done)

    def __repr__(self) -> str:
        servers = ", ".join(self._native.servers)
        return f"<{type(self).__module__}.Client {servers}, env {self._native.env!r}>"


def _namer(name: Name, function: Callable[..., object]) -> Callable[..., str]:
    if isinstance(name, Template):
        return _template.bind(name, function)
    return name if callable(name) else lambda *_, **__: name


def taking_events(on_event: Callable[[Event], object]) -> Callable[..., object]:
    """Adapts `on_event` to an event's fields, as the mailbox gives them."""
    return lambda fields: on_event(Event(**fields))
