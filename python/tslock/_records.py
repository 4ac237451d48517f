"""What the calls that look at locks and jobs give. All times are in UTC."""

import functools
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias, get_args, get_origin, get_type_hints

from ._types import RunResult

JobState: TypeAlias = Literal["ok", "running", "paused", "failed", "overdue", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Status:
    """A held lock, as the store shows it."""

    name: str
    holder: str
    """Who holds it, or "unknown" if what is stored doesn't say."""
    acquired_at: datetime | None = None
    """When it was taken, in UTC, if what is stored says."""
    expires_at: datetime | None = None
    """When it ends unless it is extended, in UTC, if the store tells."""
    slots_held: int = 1
    """How many slots are held. The other fields are of the lowest."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """One start of a task."""

    occurrence: str | None
    """The `once` key, or the due time."""
    attempt: int
    holder: str
    started_at: datetime
    finished_at: datetime | None
    result: RunResult
    detail: str | None
    """The exit status or the exception's type. Never its message, which may hold secrets."""


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A lock that is held, or a job that has a history."""

    name: str
    held: bool
    holder: str | None
    acquired_at: datetime | None
    expires_at: datetime | None
    slots_held: int
    last_run: Run | None
    recent: tuple[RunResult, ...]
    """The results of its last runs, and its missed and paused due times, newest first."""
    error: str | None
    """Why its record can't be read, if it can't."""


@dataclass(frozen=True, kw_only=True)
class Health:
    """Whether a job is getting done."""

    name: str
    state: JobState
    is_healthy: bool
    """Whether the state is "ok", "running" or "paused"."""
    last_run: Run | None
    last_success_at: datetime | None
    next_due_at: datetime | None
    consecutive_failures: int = 0
    missed_total: int = 0
    """How many due times had no run by the time that the next one came."""
    error: str | None
    """Why its record can't be read, if it can't."""


@dataclass(frozen=True, kw_only=True)
class Pause:
    """A pause that is in force."""

    until: datetime
    reason: str | None
    holder: str
    """Who paused the job."""


@dataclass(frozen=True, kw_only=True)
class DueState:
    """What became of one due time."""

    at: datetime
    state: RunResult


@dataclass(frozen=True, kw_only=True)
class Description:
    """All that says why a job did or didn't run."""

    name: str
    state: JobState
    schedule: str | None
    """A job whose scheduler gives its own due times has none."""
    timezone: str | None
    next_due_at: datetime | None
    pause: Pause | None
    holder: str | None
    last_run: Run | None
    due: tuple[DueState, ...]
    """Its recent due times, newest first."""
    unfinished_keys: tuple[str, ...]
    """Its `once` keys that have failed or crashed, and are not done."""
    key: str | None
    key_state: RunResult | None
    """What became of the key that was asked about, unless it was never started."""


_field_types = functools.cache(get_type_hints)


def read(kind: Any, value: Any) -> Any:
    """Makes a `kind` from the core's JSON, by the annotations above."""
    if value is None:
        return None
    if type(None) in get_args(kind):
        return read(get_args(kind)[0], value)
    if isinstance(value, list):
        return get_origin(kind)(read(get_args(kind)[0], item) for item in value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: read(_field_types(kind)[name], value[name]) for name in value})
    if kind is datetime:
        # Another library's lock may say anything, such as the year 1 or a year before it.
        return datetime.fromisoformat(value.replace("Z", "+00:00")) if value >= "1970" else None
    return value
