"""Runs a call for a caller that blocks."""

from __future__ import annotations

import sys
from typing import TypeVar

from . import _green, _native
from ._callbacks import log

T = TypeVar("T")


def wait(call: _native.Call[T]) -> T:
    """Gives the result of `call`. Every lock and unlock comes here, so cheap tests go first."""
    try:
        if "greenlet" in sys.modules and (hub := _green.current_hub()):
            return _green.run(hub, call)
        return call.wait()
    finally:
        if call.logged:
            log(call.logged)
