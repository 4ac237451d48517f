"""What the blocking and the async clients share: all that does no I/O."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

from . import _native
from ._callbacks import Job, Subscriber, after_callbacks, log, subscribers, weaken
from ._json import read_event
from ._lock import BaseLock
from ._locked import Decorator, LockedOptions, decorator
from ._records import Event
from ._tasks import Runner
from ._template import Text
from ._types import Duration

if TYPE_CHECKING:
    from typing_extensions import Unpack

# How long `close` waits for a callback that may be stuck.
PATIENCE_AT_CLOSE = 10.0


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
        self._listener, self._runner = listener, Runner(self._native, self._lock_type, listener)
        if listener:
            # Whichever comes first, collection or exit, the last events must not be left behind.
            listener.flush = weakref.finalize(self, self._native.flush)
            subscribers[listener.address] = listener
        log(logged)

    @overload
    def locked(
        self, name: Text, *, on_skip: Literal["raise"], **options: Unpack[LockedOptions]
    ) -> Decorator[NoReturn]: ...
    @overload
    def locked(
        self, name: Text, *, on_skip: None = None, **options: Unpack[LockedOptions]
    ) -> Decorator[None]: ...
    def locked(
        self, name: Text, *, on_skip: str | None = None, **options: Unpack[LockedOptions]
    ) -> Callable[..., Any]:
        """A decorator that runs a `def` or an `async def` as `execute_with_lock` does.

        The function stays plain or async, whichever kind the client is, and an async one never
        blocks the event loop. It returns `None` when it is skipped. If its work is left undone with
        nobody known to be doing it, it raises `LockUnavailable` or `LockLost`.

        Args:
            name: The lock's name, or a `Template` or a function that makes it from each call's
                arguments. `once` takes the same forms.
            on_skip: "raise" makes every skip raise `LockUnavailable`.
            **options: See `tslock.Options`.
        """
        return decorator(self._runner, name, on_skip, options)

    def _finish_closing(self, done: Job) -> None:
        if self._listener:
            weaken(self._listener)
        after_callbacks(self._listener, done)

    def __repr__(self) -> str:
        servers = ", ".join(self._native.servers)
        return f"<{type(self).__module__}.Client {servers}, env {self._native.env!r}>"


def taking_events(on_event: Callable[[Event], object]) -> Callable[..., object]:
    """Adapts `on_event` to an event's fields, as the mailbox gives them."""
    return lambda fields: on_event(read_event(*fields))
