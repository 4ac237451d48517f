"""The name and the due times of an APScheduler job, which must be alike on every replica."""

from __future__ import annotations

import copy
import functools
import re
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from apscheduler.triggers.combining import BaseCombiningTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.date import DateTrigger
from apscheduler.triggers.interval import IntervalTrigger
from apscheduler.util import get_callable_name

from ._adapter import Timing, calendar_timing, interval_timing, refusal, single_timing

_RANDOM_ID = re.compile("[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}")


def name_of(job: Any) -> str:
    if given := _given_name(job):
        return given
    function = job.func
    while isinstance(function, functools.partial):
        function = function.func
    return f"{_module_of(function)}.{get_callable_name(function)}"


def _module_of(function: Any) -> str:
    """Every script is `__main__`, so two on one store would take each other's jobs as done."""
    module: str = function.__module__
    if module != "__main__":
        return module
    main = sys.modules[module]
    script = Path(getattr(main, "__file__", module)).stem
    return script if script != module else main.__package__ or module


def _given_name(job: Any) -> str | None:
    if not _RANDOM_ID.fullmatch(job.id):
        return str(job.id)
    return None if job.name == get_callable_name(job.func) else str(job.name)


def is_one_off(job: Any) -> bool:
    return isinstance(job.trigger, DateTrigger)


def check(job: Any) -> None:
    name, trigger = name_of(job), job.trigger
    if not _given_name(job) and name.endswith("<lambda>"):
        raise refusal(name, "a lambda has no name of its own", "give it an id")
    has_arguments = job.args or job.kwargs or isinstance(job.func, functools.partial)
    if not _given_name(job) and is_one_off(job) and has_arguments:
        problem = "another call of its function at that time would be taken for it"
        raise refusal(name, problem, "give it an id")
    if not (isinstance(trigger, (DateTrigger, IntervalTrigger)) or _is_calendar(trigger)):
        problem = f"the times of its {type(trigger).__name__} may differ between replicas"
        raise refusal(name, problem, "use cron triggers, one interval or one date")


def _is_calendar(trigger: Any) -> bool:
    if isinstance(trigger, BaseCombiningTrigger):
        return all(map(_is_calendar, trigger.triggers))
    return isinstance(trigger, CronTrigger)


def timing(trigger: Any, fired: datetime) -> Timing:
    if isinstance(trigger, IntervalTrigger):
        return interval_timing(trigger.interval_length, fired.timestamp(), trigger.timezone)
    if not _is_calendar(trigger):
        return single_timing(fired.timestamp())
    steady, first = _without_jitter(trigger), trigger
    while isinstance(first, BaseCombiningTrigger):
        first = first.triggers[0]

    def after(time: datetime) -> Any:
        return steady.get_next_fire_time(None, time.astimezone(timezone.utc) + timedelta.resolution)

    found = calendar_timing(after, fired.timestamp(), first.timezone)
    return found or single_timing(fired.timestamp())


def _without_jitter(trigger: Any) -> Any:
    steady = copy.copy(trigger)
    # A trigger's own copy leaves out what a subclass has added.
    getattr(steady, "__dict__", {}).update(getattr(trigger, "__dict__", {}))
    steady.jitter = None
    if isinstance(trigger, BaseCombiningTrigger):
        steady.triggers = [_without_jitter(part) for part in trigger.triggers]
    return steady
