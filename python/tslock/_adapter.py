"""What the scheduler adapters share: their settings, and a firing's due time as options."""

from __future__ import annotations

import importlib.metadata
import math
import re
from collections.abc import Callable, Mapping
from datetime import datetime, timezone, tzinfo
from typing import Any, TypeAlias

from . import _native
from ._types import CommonOptions, Duration

Timing: TypeAlias = dict[str, Any]
# Gives a scheduler's first due time after an instant, if it has one.
After: TypeAlias = Callable[[datetime], datetime | None]

# February 29th can be eight years away.
_LONGEST_GAP = 9 * 366 * 24 * 3600
_FROM_THE_SCHEDULER = ("schedule", "timezone", "due", "next_due", "once", "tick", "again")


class JobOptions(CommonOptions, total=False):
    catch_up: Duration


def require(package: str, oldest: tuple[int, int]) -> None:
    """Refuses any version but those from `oldest` up to the next major one."""
    try:
        version = importlib.metadata.version(package)
    except ModuleNotFoundError:
        version = "none"
    major, minor = oldest
    if not oldest <= tuple(map(int, re.findall(r"\d+", version))) < (major + 1,):
        raise ImportError(
            f"tslock's adapter needs {package} {major}.{minor} or a later {major}.x, and found "
            f"{version}\n  hint: pip install '{package}>={major}.{minor},<{major + 1}'"
        )


class Settings:
    """What `guard` gives one job."""

    def __init__(self, *layers: Mapping[str, Any]) -> None:
        self.options = {key: it for layer in layers for key, it in layer.items() if it is not None}
        self.catch_up = _native.millis("catch_up", self.options.pop("catch_up", "1h")) / 1000
        for option in self.options:
            if option in _FROM_THE_SCHEDULER:
                raise TypeError(f"guard takes no {option}: the scheduler says what is due")
        _native.check_options({**self.options, "schedule": "@daily"})


def settings_by_name(
    options: Mapping[str, Any], jobs: Mapping[str, JobOptions | None] | None
) -> Callable[[str], Settings | None]:
    """Checks them all now. An exempt job has `None`."""
    usual = Settings(options)
    own = {name: None if it is None else Settings(options, it) for name, it in (jobs or {}).items()}
    return lambda name: own.get(name, usual)


def refusal(name: str, problem: str, remedy: str) -> ValueError:
    hint = f"{remedy}, or exempt it with jobs={{{name!r}: None}}"
    return ValueError(f"tslock can't guard the job {name!r}: {problem}\n  hint: {hint}")


def interval_timing(seconds: float, fired: float, zone: tzinfo) -> Timing:
    """Each replica counts an interval from its own start, so they meet at its multiples."""
    period = max(round(seconds * 1000), 1)
    due = round(fired * 1000) // period * period
    text = f"{period}ms" if period % 1000 else f"{period // 1000}s"
    return {**_timing(due / 1000, (due + period) / 1000, zone), "schedule": f"@every {text}"}


def calendar_timing(after: After, fired: float, zone: tzinfo) -> Timing | None:
    """The latest due time up to `fired`, if there is one. The last of all is a `once` key.

    Schedulers only look forward, so this searches for the last second whose answer has come.
    """

    def ask(second: float) -> float:
        due = after(datetime.fromtimestamp(second, zone))
        return due.timestamp() if due else math.inf

    reach = 1
    while ask(int(fired) - reach) > fired:
        if (reach := reach * 2) > 2 * _LONGEST_GAP:
            return None
    early, late = int(fired) - reach, int(fired) - reach // 2
    while late - early > 1:
        middle = (early + late) // 2
        early, late = (middle, late) if ask(middle) <= fired else (early, middle)
    due = ask(early)
    return (
        single_timing(due) if (next_due := ask(due)) == math.inf else _timing(due, next_due, zone)
    )


def single_timing(due: float) -> Timing:
    return {"once": _text(due)}


def _text(time: float) -> str:
    return datetime.fromtimestamp(time, timezone.utc).isoformat()


def _timing(due: float, next_due: float, zone: tzinfo) -> Timing:
    name = "UTC" if zone is timezone.utc else getattr(zone, "key", None)
    return {
        "due": _text(due),
        "next_due": _text(next_due),
        # "local" is what tzlocal calls a machine's zone that has no name.
        "timezone": None if name == "local" else name,
    }
