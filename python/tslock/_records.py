"""What calls and events give. All times are in UTC.

`make declarations` writes this file from the Rust source. Don't edit it.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

EventKind: TypeAlias = Literal[
    "attempt",
    "acquired",
    "skipped",
    "renewed",
    "lost",
    "released",
    "task_started",
    "task_finished",
    "error",
]
"""What happened. More kinds may come.

- "attempt": A call began trying for the lock. A wait is one attempt.
- "acquired": The lock was taken; `elapsed` is how long that took.
- "skipped": The call was skipped, for `reason`; `elapsed` is how long it tried.
- "renewed": The lock was extended, by hand or in the background.
- "lost": Exclusivity can no longer be vouched for; `error` says why.
- "released": The lock was given back; `elapsed` is how long it was held.
- "task_started": A task began, for `occurrence`.
- "task_finished": A task ended, with `result`; `elapsed` is how long it ran.
- "error": The store failed; see `error`.
"""

Reason: TypeAlias = Literal["held", "running", "done", "exhausted", "missed", "paused"]
"""Why a task was skipped or a lock refused. More reasons may come.

- "held": Someone else has the lock.
- "running": This occurrence is running elsewhere.
- "done": This occurrence has succeeded. A tick whose result isn't known counts as done.
- "exhausted": Every allowed attempt at this occurrence has failed or crashed, or an operator
  stopped it.
- "missed": The next due time came before this one could be started.
- "paused": An operator has paused the job.
"""

RunResult: TypeAlias = Literal[
    "running", "succeeded", "failed", "lost", "crashed", "missed", "paused"
]
"""How a run ended, or why a due time had none. More results may come.

- "running": It still has its lock.
- "succeeded": Its task returned.
- "failed": Its task failed or was cancelled.
- "lost": It lost its lock before it ended, so another run may have overlapped it.
- "crashed": Its lock ended with no result recorded.
- "missed": A due time that had no run.
- "paused": A due time that had no run because the job was paused.
"""


@dataclass(frozen=True, kw_only=True)
class Event:
    """One step in a lock's life."""

    kind: EventKind | str
    """What happened."""
    name: str
    """The lock's name."""
    holder: str | None = None
    """Who has the lock: this client when acquired, the other when skipped."""
    reason: Reason | None = None
    """Why the call was skipped."""
    elapsed: float | None = None
    """How long the step took; see `EventKind`. In seconds."""
    error: Exception | None = None
    """The cause of a loss or failure."""
    occurrence: str | None = None
    """The occurrence of a task that has one."""
    attempt: int | None = None
    """Which attempt at its occurrence the task is."""
    result: RunResult | None = None
    """How the task ended."""


@dataclass(frozen=True, kw_only=True)
class Status:
    """A held lock, as the store shows it. With `slots`, it shows the lowest slot that is held."""

    name: str
    """The lock's name."""
    holder: str
    """Who holds it, or `unknown` if what is stored doesn't say."""
    acquired_at: datetime | None = None
    """When it was taken, if what is stored says."""
    expires_at: datetime | None = None
    """When it ends unless it is extended, if the store tells."""
    slots_held: int = 1
    """How many of its slots are held, which is 1 for a plain lock."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """One run of a task."""

    occurrence: str | None = None
    """Its `once` key, or its due time or tick as in `2026-03-03T08:00:00Z`."""
    attempt: int
    """Which attempt at the occurrence it was, counted from 1."""
    holder: str
    """Who ran it."""
    started_at: datetime
    """By the holder's clock."""
    finished_at: datetime | None = None
    """`None` while it runs, and after a crash."""
    result: RunResult
    """How it ended."""
    detail: str | None = None
    """The exit status or the error's type. Never the error's message, which may hold secrets."""


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A held lock, or a job with a history."""

    name: str
    """The lock's name."""
    held: bool
    """Whether it is held now."""
    holder: str | None = None
    """Who holds it, or its lowest slot that is held."""
    acquired_at: datetime | None = None
    """When it was taken, if what is stored says."""
    expires_at: datetime | None = None
    """When it ends unless it is extended, if the store tells."""
    slots_held: int = 1
    """How many of its slots are held."""
    last_run: Run | None = None
    """Its latest run."""
    recent: tuple[RunResult, ...]
    """The results of its recent runs, and its missed and paused due times, newest first."""
    error: str | None = None
    """What is wrong with its lock or its history, if one of them can't be read."""


JobState: TypeAlias = Literal["ok", "running", "failed", "overdue", "paused", "unknown"]
"""What `check` makes of a job. More states may come.

- "ok": Its latest run succeeded, and none is missing.
- "running": Its latest run is under way, and none is missing.
- "failed": No run has succeeded since one failed, was lost or crashed, or a `once` key is left
  undone.
- "overdue": A due time has passed with no run, or its last success is too old.
- "paused": An operator has paused it.
- "unknown": It has no history, or one that can't be read.
"""


@dataclass(frozen=True, kw_only=True)
class Health:
    """Whether a job is getting done."""

    name: str
    """The job's name."""
    state: JobState
    """The verdict."""
    is_healthy: bool
    """Whether the state is `ok`, `running` or `paused`."""
    last_run: Run | None = None
    """Its latest run."""
    last_success_at: datetime | None = None
    """When a run last succeeded."""
    next_due_at: datetime | None = None
    """The first due time of its `schedule` that has had no run."""
    consecutive_failures: int = 0
    """How many runs in a row have failed, crashed or lost their lock."""
    missed_total: int = 0
    """How many due times have had no run by the time that the next one came."""
    error: str | None = None
    """What is wrong with its history, if that can't be read."""


@dataclass(frozen=True, kw_only=True)
class Pause:
    """A pause that is in force."""

    until: datetime
    """When it ends."""
    reason: str | None = None
    """The reason that was given."""
    holder: str
    """Who paused the job."""


@dataclass(frozen=True, kw_only=True)
class DueState:
    """What became of one due time."""

    at: datetime
    """The due time."""
    state: RunResult
    """`succeeded`, `failed`, `crashed`, `running`, `missed` or `paused`."""


@dataclass(frozen=True, kw_only=True)
class Description:
    """All that says why a job did or didn't run."""

    name: str
    """The job's name."""
    state: JobState
    """What `check` makes of it."""
    schedule: str | None = None
    """Its stored schedule. A job whose scheduler gives its own due times has none."""
    timezone: str | None = None
    """The zone of its due times."""
    next_due_at: datetime | None = None
    """The coming due time, or the first one after its pause."""
    pause: Pause | None = None
    """The pause that is in force."""
    holder: str | None = None
    """Who holds its lock."""
    last_run: Run | None = None
    """Its latest run."""
    due: tuple[DueState, ...]
    """Its last 20 due times, newest first."""
    unfinished_keys: tuple[str, ...]
    """Its `once` keys that have failed or crashed, and are not done."""
    key: str | None = None
    """The `once` key that was asked about."""
    key_state: RunResult | None = None
    """What became of that key, unless it was never started."""
