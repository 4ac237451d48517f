"""What `history`, `list` and `check` give. All times are in UTC."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias, TypeVar

RunResult: TypeAlias = Literal["running", "succeeded", "failed", "lost", "crashed"]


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
    """The results of its last runs, newest first."""
    error: str | None
    """Why its record can't be read, if it can't."""


@dataclass(frozen=True, kw_only=True)
class Health:
    """Whether a job is getting done."""

    name: str
    state: Literal["ok", "running", "failed", "overdue", "unknown"]
    is_healthy: bool
    """Whether the state is "ok" or "running"."""
    last_run: Run | None
    last_success_at: datetime | None
    next_due_at: datetime | None
    error: str | None
    """Why its record can't be read, if it can't."""


Row = TypeVar("Row", Run, Listing, Health)


def read_rows(kind: type[Row], rows: list[dict[str, Any]]) -> list[Row]:
    for row in rows:
        if row.get("last_run"):
            row["last_run"] = Run(**row["last_run"])
    return [kind(**row) for row in rows]
