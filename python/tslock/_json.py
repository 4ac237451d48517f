"""The core's replies and events, from their JSON."""

import functools
import json
from dataclasses import is_dataclass
from datetime import datetime
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from ._records import Event

T = TypeVar("T")

_field_types = functools.cache(get_type_hints)


def read(kind: type[T], reply: str) -> T:
    """Makes a `kind`, by the annotations in `_records.py`."""
    return cast(T, _convert(kind, json.loads(reply)))


def read_event(text: str, error: Exception | None) -> Event:
    fields = json.loads(text)
    if "elapsed" in fields:
        fields["elapsed"] /= 1000
    return Event(**fields, error=error)


def _convert(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if type(None) in get_args(kind):
        return _convert(get_args(kind)[0], value)
    if isinstance(value, list):
        return get_origin(kind)(_convert(get_args(kind)[0], item) for item in value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: _convert(_field_types(kind)[name], value[name]) for name in value})
    if kind is datetime:
        # Another library's lock may say anything, such as the year 1 or a year before it.
        return datetime.fromisoformat(value.replace("Z", "+00:00")) if value >= "1970" else None
    return value
