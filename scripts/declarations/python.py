"""Python's dataclasses and methods. The formatter lays them out."""

import ast
import re
import textwrap

import core
from core import NEVER_NULL, NOTICE, Call, Field, Record, Words, inside

TYPES = {
    "()": "None",
    "&[&str]": "Iterable[str]",
    "&str": "str",
    "String": "str",
    "u32": "int",
    "u64": "int",
    "SystemTime": "datetime",
    "Error": "Exception",
    "EventKind": "EventKind | str",
}
READERS = {"&str": "text", "&[&str]": "texts", "Duration": "millis"}
ERRORS = {"Lost": "LockLost", "Unavailable": "LockUnavailable"}
# So that a user's test can make a record from only the fields that it cares about.
DEFAULTS = {"slots_held": "1", "consecutive_failures": "0", "missed_total": "0"}


def records() -> str:
    head = f"""\
        \"""What calls and events give. All times are in UTC.

        {NOTICE}
        \"""

        from dataclasses import dataclass
        from datetime import datetime
        from typing import Literal, TypeAlias
    """
    parts = [_record(it) if isinstance(it, Record) else _words(it) for it in core.declarations()]
    return textwrap.dedent(head) + "\n" + "\n\n".join(parts)


def exports() -> str:
    """The package's `__init__.py` as it is, but with every record among its names."""
    source = (core.ROOT / "python/tslock/__init__.py").read_text()
    names = {it.name for it in core.declarations() if isinstance(it, Record)} | {"Reason"}
    imported = f"from ._records import {', '.join(sorted(names))}"
    source = re.sub(r"from \._records import (\([^)]*\)|.*)", imported, source)
    [listed] = re.findall(r"__all__ = (\[[^]]*])", source)
    return source.replace(listed, repr(sorted({*ast.literal_eval(listed), *names})))


def calls() -> str:
    owners = {owner: core.calls(owner) for owner in ("Client", "Lock")}
    replies = " ".join(call.reply for each in owners.values() for call in each)
    used = sorted(it.name for it in core.declarations() if it.name in replies)
    head = f"""\
        \"""The calls that neither take a lock nor give one back, blocking and async.

        {NOTICE}
        \"""

        from __future__ import annotations

        import builtins
        from collections.abc import Iterable
        from types import EllipsisType

        from ._json import read
        from ._native import millis, text, texts
        from ._records import {", ".join(used)}
        from ._types import Duration
    """
    classes = [_class(*owner, is_async) for owner in owners.items() for is_async in (False, True)]
    return "\n".join([textwrap.dedent(head), *classes])


def _words(words: Words) -> str:
    meanings = [f'- "{word}": {meaning}' for word, meaning in words.meanings.items()]
    doc = _docstring("\n".join([words.doc, *meanings]), 0)
    return f"{words.name}: TypeAlias = Literal{list(words.meanings)}\n{doc}"


def _record(record: Record) -> str:
    lines = ["@dataclass(frozen=True, kw_only=True)", f"class {record.name}:"]
    lines += [_docstring(record.doc, 1), ""]
    for field in record.fields:
        hint = _hint(field.type, "tuple[{}, ...]").replace("Duration", "float")
        default = "None" if field.is_optional else DEFAULTS.get(field.name)
        lines.append(f"    {field.name}: {hint}" + (f" = {default}" if default else ""))
        lines.append(_docstring(field.doc + " In seconds." * ("Duration" in field.type), 1))
    return "\n".join(lines)


def _class(owner: str, calls: list[Call], is_async: bool) -> str:
    define, ask = ("async def", "await self._ask") if is_async else ("def", "self._ask")
    lines = [f"class {'Async' * is_async}{owner}Calls:"]
    for call in calls:
        parameters = ["self", *map(_parameter, call.parameters)]
        values, doc = [repr(call.name), *map(_value, call.parameters)], call.doc
        if call.settings:
            parameters += ["*", *map(_parameter, call.settings)]
            values.append(
                "{" + ", ".join(f"{it.name!r}: {_value(it)}" for it in call.settings) + "}"
            )
            doc += "".join(f"\n- `{it.name}`: {it.doc}" for it in call.settings)
        reply, asked = _hint(call.reply, "builtins.list[{}]"), f"{ask}({', '.join(values)})"
        kind = _hint(inside("Option", call.reply) or call.reply, "list[{}]")
        lines.append(f"    {define} {call.name}({', '.join(parameters)}) -> {reply}:")
        lines.append(_docstring(doc, 2))
        body = [asked] if reply == "None" else [f"reply = {asked}", f"return read({kind}, reply)"]
        lines += [" " * 8 + line for line in body]
    lines.append(f"    {define} _ask(self, *request: object) -> str:")
    return "\n".join([*lines, "        raise NotImplementedError"])


def _parameter(field: Field) -> str:
    name, hint = field.name, _hint(field.given_type, "")
    if field.default == NEVER_NULL:
        return f"{name}: {hint} | EllipsisType = ..."
    return f"{name}: {hint}" + f" | None = {field.default or None}" * field.is_optional


def _value(field: Field) -> str:
    name, reader = field.name, READERS[field.given_type]
    if field.default == NEVER_NULL:
        return f"None if {name} is ... else {reader}({name!r}, {name})"
    if field.default:
        return f"{reader}({name!r}, {field.default} if {name} is None else {name})"
    return f"None if {name} is None else " * field.is_optional + f"{reader}({name!r}, {name})"


def _hint(rust_type: str, sequence: str) -> str:
    if inner := inside("Option", rust_type):
        return f"{_hint(inner, sequence)} | None"
    if inner := inside("Vec", rust_type):
        return sequence.format(_hint(inner, sequence))
    return TYPES.get(rust_type, rust_type)


def _docstring(doc: str, depth: int) -> str:
    indent, text = "    " * depth, ""
    for line in f'"""{core.reword(doc, "Raises", ERRORS)}'.splitlines():
        is_item = line.startswith("- ")
        text += "\n" * (bool(text) and not (is_item and f"\n{indent}- " in text))
        hanging = indent + "  " * is_item
        text += textwrap.fill(line, 97, initial_indent=indent, subsequent_indent=hanging) + "\n"
    return f'{text}{indent}"""' if "\n" in doc else f'{text.rstrip()}"""'
