"""A lock that makes a scheduled job run on one machine at a time.

    client = tslock.connect("memcached://localhost:11211")

    @client.locked("report", tick="1m")
    def build_report(): ...

`tslock.aio` has the same calls for asyncio. Losses and background failures are logged under
"tslock".
"""

import importlib
from typing import TYPE_CHECKING

from ._blocking import Client, Lock, connect, current_lock
from ._errors import LockError, LockLost, LockUnavailable, StoreError
from ._native import VERSION as _VERSION
from ._values import Duration, Event, Options, Outcome, Status

__all__ = [
    "Client",
    "Duration",
    "Event",
    "Lock",
    "LockError",
    "LockLost",
    "LockUnavailable",
    "Options",
    "Outcome",
    "Status",
    "StoreError",
    "aio",
    "connect",
    "current_lock",
]
__version__: str = _VERSION

if TYPE_CHECKING:
    from . import aio
else:
    # On first use, since importing asyncio takes longer than all the rest.
    def __getattr__(name: str) -> object:
        if name == "aio":
            return importlib.import_module(".aio", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
