"""What may be a task or a callback, and which endings of a task are a success.

A lazy function would do its work only after the unlock.
"""

import contextlib
import functools
import inspect
import itertools
import traceback
from collections.abc import Callable
from types import AsyncGeneratorType, CoroutineType, FrameType, GeneratorType
from typing import TypeVar

T = TypeVar("T")
# The last is what a function under `contextmanager` or `asynccontextmanager` returns.
_LAZY = (GeneratorType, AsyncGeneratorType, contextlib._GeneratorContextManagerBase)


def check_callable(argument: str, function: object) -> None:
    """Refuses what can't be called, or would do its work only when iterated."""
    if not callable(function):
        if isinstance(function, CoroutineType):
            function.close()
        given = type(function).__name__
        raise TypeError(f"{argument} must be a function to call, not {given}")
    if _is(inspect.isgeneratorfunction, function) or _is(inspect.isasyncgenfunction, function):
        raise TypeError(f"{argument} is a generator function, so calling it would do no work")


def check_blocking(argument: str, function: object) -> None:
    check_callable(argument, function)
    if is_async(function):
        raise TypeError(f"{argument} is async, and a blocking client can't await; use tslock.aio")


def is_async(function: object) -> bool:
    return _is(inspect.iscoroutinefunction, function)


def _is(kind: Callable[[object], bool], function: object) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    return kind(function) or (not inspect.isroutine(function) and kind(type(function).__call__))


def refuse_lazy(value: T, unfinished: type) -> T:
    """Catches what a lambda or a decorator hid from `check_callable`."""
    if isinstance(value, (unfinished, *_LAZY)):
        if isinstance(value, CoroutineType):
            value.close()
        raise TypeError(
            f"the task returned a {type(value).__name__}, whose work would run after the unlock"
        )
    return value


def is_clean_exit(error: BaseException) -> bool:
    """Whether the task itself called `sys.exit(0)`. A signal handler that does has cut it short."""
    if not isinstance(error, SystemExit) or error.code not in (None, 0):
        return False
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return not any(_handles_signal(*pair) for pair in itertools.pairwise(frames))


def _handles_signal(caller: FrameType, frame: FrameType) -> bool:
    """Python gives a signal's handler the frame that it interrupted."""
    names, rest, _, values = inspect.getargvalues(frame)
    return any(it is caller for it in [*map(values.get, names), *values.get(rest or "", ())])
