"""A lock that makes a scheduled job run on one machine at a time.

    client = tslock.connect("memcached://localhost:11211")

    @client.locked("report", schedule="0 9 * * *")
    def build_report(): ...

`tslock.aio` has the same calls for asyncio. Skips, losses and background failures are logged
under "tslock".
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, cast

from ._blocking import Client, connect
from ._errors import LockError, LockLost, LockUnavailable, StoreError
from ._lock import Lock
from ._native import VERSION as _VERSION
from ._records import Description, DueState, Event, Health, Listing, Pause, Reason, Run, Status
from ._tasks import running_lock as _running_lock
from ._template import Template
from ._types import Duration, Options, Outcome

__all__ = [
    "Client",
    "Description",
    "DueState",
    "Duration",
    "Event",
    "Health",
    "Listing",
    "Lock",
    "LockError",
    "LockLost",
    "LockUnavailable",
    "Options",
    "Outcome",
    "Pause",
    "Reason",
    "Run",
    "Status",
    "StoreError",
    "Template",
    "aio",
    "connect",
    "current_lock",
]
__version__: str = _VERSION

if TYPE_CHECKING:
    from . import aio
    from . import testing as testing
else:
    # On first use, since importing asyncio takes longer than all the rest.
    def __getattr__(name: str) -> object:
        if name in ("aio", "testing"):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def current_lock() -> Lock | aio.Lock | None:
    """The lock of the task that this code runs in, or `None` outside `execute_with_lock` and
    `locked`. It is an `aio.Lock` on the event loop where an `aio.Client` is awaiting the task."""
    lock = _running_lock()
    if lock is None or isinstance(lock, Lock):
        return lock
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        # As under `asyncio.to_thread`, where nothing would await an async lock's calls.
        return Lock(lock._native)
    return cast("aio.Lock", lock)
