"""The decorator that `locked` returns, and its types."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Coroutine, Mapping
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypeVar,
    overload,
)

from . import _native, _template
from ._functions import check_blocking, check_callable, is_async
from ._tasks import Result, Runner
from ._template import Template, Text
from ._types import CommonOptions, Duration, Outcome

if TYPE_CHECKING:
    from typing_extensions import Self

P = ParamSpec("P")
Q = ParamSpec("Q")
T = TypeVar("T")
R_co = TypeVar("R_co", covariant=True)
C_co = TypeVar("C_co", covariant=True)
Nothing_co = TypeVar("Nothing_co", covariant=True)
Async: TypeAlias = Coroutine[Any, Any, T]


class LockedOptions(CommonOptions, total=False):
    once: Text | None


class Locked(Protocol[P, R_co, C_co]):
    """A function or method under `locked`."""

    __name__: str
    __qualname__: str

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    def catch_up(self, within: Duration, *args: Any, each: bool = False, **kwargs: Any) -> C_co:
        """`Client.catch_up` for this function, with these arguments. A failure is raised."""

    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...
    @overload
    def __get__(
        self: Locked[Concatenate[Any, Q], R_co, C_co], instance: object, owner: type, /
    ) -> Locked[Q, R_co, C_co]: ...


class Decorator(Protocol[Nothing_co]):
    """Keeps a function's parameters, and adds to its result what a skip returns."""

    @overload
    def __call__(  # type: ignore[overload-overlap]  # An async function takes the first.
        self, function: Callable[P, Async[T]], /
    ) -> Locked[P, Async[T | Nothing_co], Async[list[Outcome[T]]]]: ...
    @overload
    def __call__(
        self, function: Callable[P, T], /
    ) -> Locked[P, T | Nothing_co, list[Outcome[T]]]: ...


def decorator(
    runner: Runner, name: Text, on_skip: str | None, options: Mapping[str, Any]
) -> Callable[..., Any]:
    if on_skip not in (None, "raise"):
        raise ValueError(f'on_skip must be "raise" or None, not {on_skip!r:.80}')
    if callable(name):
        check_blocking("name", name)
    elif not isinstance(name, Template):
        _native.check_name(name)
    once = options.get("once")
    if callable(once):
        check_blocking("once", once)
    is_made = callable(once) or isinstance(once, Template)
    _native.check_options({**options, "once": "key" if is_made else once})
    return lambda function: _wrap(runner, function, name, options, on_skip == "raise")


def _wrap(
    runner: Runner,
    function: Callable[..., Any],
    name: Text,
    options: Mapping[str, Any],
    raises: bool,
) -> Callable[..., Any]:
    check_callable("what `locked(name)` decorates", function)
    name_for, once = _template.bind("name", name, function), options.get("once")
    key_for = None if once is None else _template.bind("once", once, function)

    def plan(*args: Any, **kwargs: Any) -> tuple[str, Callable[[], Any], Mapping[str, Any]]:
        terms = {**options, "once": key_for(*args, **kwargs)} if key_for else options
        return name_for(*args, **kwargs), functools.partial(function, *args, **kwargs), terms

    def run(*args: Any, **kwargs: Any) -> Any:
        return runner.execute(*plan(*args, **kwargs)).value(raises)

    async def run_async(*args: Any, **kwargs: Any) -> Any:
        return (await runner.execute_async(*plan(*args, **kwargs))).value(raises)

    def catch_up(within: Duration, *args: Any, each: bool = False, **kwargs: Any) -> Any:
        # A missing argument must not cost an owed due time its attempt.
        inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
        call = (*plan(*args, **kwargs), within, each)

        async def awaited() -> list[Outcome[Any]]:
            return _outcomes(await runner.catch_up_async(*call))

        return awaited() if is_async(function) else _outcomes(runner.catch_up(*call))

    wrapper = functools.wraps(function)(run_async if is_async(function) else run)
    vars(wrapper)["catch_up"] = catch_up
    return wrapper


def _outcomes(results: list[Result]) -> list[Outcome[Any]]:
    if results and results[-1].outcome.is_failure:
        raise results[-1].error()
    return [result.outcome for result in results]
