"""Makes each entry of Celery's beat schedule run once for each due time, with any number of beats.

    guard(app, tslock.connect())

Beat puts the due time in the message's headers, and the worker runs the task for that due time.
"""

# ruff: noqa: E402

from __future__ import annotations

from ._adapter import (
    JobOptions,
    Settings,
    Timing,
    calendar_timing,
    interval_timing,
    refusal,
    require,
    settings_by_name,
)

require("celery", (5, 5))

import functools
import json
import time
from collections.abc import Callable, Mapping
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from celery import Celery, schedules, signals
from celery.exceptions import Ignore

from ._callbacks import logger
from ._client import BaseClient
from ._errors import StoreError
from ._native import check_name
from ._wait import wait

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["JobOptions", "guard"]

_T = TypeVar("_T")
_HEADER = "tslock"
# A message waits in the queue, not in a worker. These match what a waiting call does by default.
_LONGEST_PAUSE, _LONGEST_OUTAGE, _MOST_ATTEMPTS = 10.0, 120.0, 1000


def guard(
    app: Celery,
    client: BaseClient,
    *,
    jobs: Mapping[str, JobOptions | None] | None = None,
    **options: Unpack[JobOptions],
) -> None:
    """Guards every entry of `app`'s beat schedule. Beats and workers must both run this.

    Args:
        jobs: Options for single entries, by name. `None` exempts an entry.
        **options: `tslock.Options` for every entry, and `catch_up`: how old a missed due time may
            be for it to be sent when beat starts. The default is an hour, and 0 turns that off.
    """
    # Celery adds that entry itself, and it is safe to repeat.
    settings = settings_by_name(options, {"celery.backend_cleanup": None, **(jobs or {})})

    def start_beat(sender: Any, **_: object) -> None:
        if sender.app is app:
            _Beat(sender.scheduler, client, settings).start()

    def start_worker(sender: Any, **_: object) -> None:
        if sender.app is app:
            for task in app.tasks.values():
                vars(task)["run"] = _guarded(task, client, settings)

    signals.beat_init.connect(start_beat, weak=False)
    signals.worker_init.connect(start_worker, weak=False)


class _Beat:
    def __init__(
        self, scheduler: Any, client: BaseClient, settings: Callable[[str], Settings | None]
    ) -> None:
        self._scheduler, self._client, self._settings = scheduler, client, settings
        self._apply_entry = scheduler.apply_entry

    def start(self) -> None:
        self._scheduler.apply_entry = self._send
        entries = self._scheduler.schedule.values()
        try:
            guarded = [(it, own, _timing(it)) for it in entries if (own := self._settings(it.name))]
        except ValueError as error:
            # Celery would log any other exception from a signal's handler, and carry on.
            raise SystemExit(str(error)) from None
        for entry, own, timing in guarded:
            ask = self._client._runner.owed(entry.name, own.options | timing, own.catch_up, False)
            if own.catch_up and wait(ask):
                self._apply_entry(_stamped(entry, timing))

    def _send(self, entry: Any, producer: object = None) -> None:
        try:
            if self._settings(entry.name):
                entry = _stamped(entry, _timing(entry))
        except ValueError as error:
            logger.error("%s", error)
        else:
            self._apply_entry(entry, producer=producer)


def _timing(entry: Any) -> Timing:
    check_name(entry.name)
    if " at 0x" in entry.name:
        raise refusal(entry.name, "that name differs between beats", "give the entry a name")
    schedule, zone = entry.schedule, entry.schedule.tz

    def after(start: datetime) -> Any:
        left = _with(schedule, nowfun=lambda: start).remaining_estimate(start)
        return start.astimezone(timezone.utc) + left

    if isinstance(schedule, schedules.crontab):
        timing = calendar_timing(after, time.time(), zone)
    elif isinstance(schedule, schedules.schedule):
        timing = interval_timing(schedule.seconds, time.time(), zone)
    else:
        timing = None
    if timing is None:
        problem = f"its {type(schedule).__name__} schedule gives no due time"
        raise refusal(entry.name, problem, "use a crontab or an interval")
    return timing


def _stamped(entry: Any, timing: Timing) -> Any:
    stamp = json.dumps({"name": entry.name, "timing": timing})
    headers = {**(entry.options.get("headers") or {}), _HEADER: stamp}
    return _with(entry, options={**entry.options, "headers": headers})


def _with(original: _T, **changes: object) -> _T:
    """A changed copy. `copy.copy` would lose a schedule's app, and with it the time zone."""
    changed = object.__new__(type(original))
    vars(changed).update(vars(original), **changes)
    return changed


def _guarded(
    task: Any, client: BaseClient, settings: Callable[[str], Settings | None]
) -> Callable[..., object]:
    run = task.run

    @functools.wraps(run)
    def guarded(*args: object, **kwargs: object) -> object:
        stamp = json.loads((task.request.headers or {}).get(_HEADER, "null"))
        if not stamp or not (own := settings(stamp["name"])):
            return run(*args, **kwargs)
        return _run(task, client, stamp, own, functools.partial(run, *args, **kwargs))

    return guarded


def _run(
    task: Any, client: BaseClient, stamp: dict[str, Any], own: Settings, run: Callable[[], object]
) -> object:
    # Celery has already limited its retries, so each one brings an attempt with it.
    attempts = min(own.options.get("attempts", 1) + task.request.retries, _MOST_ATTEMPTS)
    options = {"wait": 0, **own.options, **stamp["timing"], "attempts": attempts}
    if "wait" in own.options:
        return client._runner.execute(stamp["name"], run, options).value()
    has_started = False

    def work() -> object:
        nonlocal has_started
        has_started = True
        return run()

    try:
        result = client._runner.execute(stamp["name"], work, options)
    except StoreError as error:
        if has_started or time.time() - stamp.setdefault("failing", time.time()) > _LONGEST_OUTAGE:
            raise
        logger.warning("job %r will be tried again: %s", stamp["name"], error)
        _requeue(task, stamp, _LONGEST_PAUSE)
    stamp.pop("failing", None)
    reason, holder = result.outcome.reason, result.outcome.holder
    left = datetime.fromisoformat(options["next_due"]).timestamp() - time.time()
    if left > 0 and (reason == "held" or (reason == "running" and attempts > 1)):
        _requeue(task, stamp, min(left / 2 + 0.1, _LONGEST_PAUSE))
    if reason == "held":
        message = "job %r missed its due time %s; %s had its lock"
        logger.warning(message, stamp["name"], options["due"], holder)
        return None
    return result.value()


def _requeue(task: Any, stamp: dict[str, Any], pause: float) -> NoReturn:
    """Unlike `task.retry`, this uses up none of the task's own retries."""
    headers = {**task.request.headers, _HEADER: json.dumps(stamp)}
    task.signature_from_request(countdown=pause, headers=headers).apply_async()
    raise Ignore
