"""The public API is what `public_api.txt` says. Run this file to write that afresh."""

import dataclasses
import importlib
import inspect
import types
import typing
from pathlib import Path

import tslock

SNAPSHOT = Path(__file__).with_name("public_api.txt")
PROTOCOLS = {"__enter__", "__exit__", "__aenter__", "__aexit__"}


def declaration(name, value):
    if isinstance(value, property):
        return f"{name} -> {value.fget.__annotations__['return']}"
    if inspect.isfunction(value):
        return f"{'async ' * inspect.iscoroutinefunction(value)}{name}{inspect.signature(value)}"
    return f"{name} = {show(value)}"


def show(hint):
    """Each release of Python prints a type in its own way."""
    origin, parts = typing.get_origin(hint), map(show, typing.get_args(hint))
    if origin in (typing.Union, types.UnionType):
        return " | ".join(parts)
    return (
        f"{show(origin)}[{', '.join(parts)}]" if origin else getattr(hint, "__name__", repr(hint))
    )


def members(kind):
    hints = sorted(typing.get_type_hints(kind).items())
    yield from (f"{name}: {show(hint)}" for name, hint in hints if not name.startswith("_"))
    if dataclasses.is_dataclass(kind) or typing.is_typeddict(kind):
        return
    for name, value in inspect.getmembers(kind):
        is_declared = inspect.isfunction(value) or isinstance(value, property)
        if is_declared and (name in PROTOCOLS or not name.startswith("_")):
            yield declaration(name, value)


def describe():
    paths = sorted(Path(tslock.__file__).parent.glob("[a-z]*.py"))
    for module in [tslock, *(importlib.import_module(f"tslock.{it.stem}") for it in paths)]:
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(value):
                bases = [it.__name__ for it in value.__bases__ if issubclass(it, Exception)]
                yield " ".join(["class", path, *bases])
                yield from (f"    {line}" for line in members(value))
            elif not inspect.ismodule(value):
                yield declaration(path, value)


def test_the_public_api_matches_its_snapshot():
    assert list(describe()) == SNAPSHOT.read_text().splitlines(), f"run {__file__} if it is meant"


def test_both_clients_have_the_same_calls_and_the_cores_options():
    def calls(client):
        found = inspect.getmembers(client, inspect.isfunction)
        return {name: [*inspect.signature(it).parameters] for name, it in found if name[0] != "_"}

    assert calls(tslock.Client) == calls(tslock.aio.Client)
    assert sorted(tslock.Options.__annotations__) == sorted(tslock._native.OPTIONS)


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in describe()))
