"""What calls take and give."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Generic, Literal, TypeAlias, TypedDict, TypeVar

from ._records import Reason

T_co = TypeVar("T_co", covariant=True)

Duration: TypeAlias = float | timedelta | str
"""Seconds, a `timedelta`, or text such as "500ms", "1h30m" or "PT5M". At most 365 days."""


class CommonOptions(TypedDict, total=False):
    lock_at_most_for: Duration | None
    lock_at_least_for: Duration | None
    lease: Duration | None
    wait: Duration | None
    retry_interval: Duration | None
    tick: Duration | None
    schedule: str | None
    timezone: str | None
    due: date | str | None
    next_due: date | str | None
    attempts: int | None
    attempt_delay: Duration | None
    again: bool | None
    keep_for: Duration | None
    retry_errors: bool | None
    fence: bool | None
    slots: int | None
    fair: bool | None
    grace: Duration | None
    on_lost: Literal["terminate", "continue"] | None


class Options(CommonOptions, total=False):
    """The keywords of every call that takes a lock. `None` means the default.

    With none, a lock is held while its process lives, and is free about 40 s after a crash.

    Attributes:
        lock_at_most_for: The limit: the lock ends then, even if its holder is hung or dead.
        lock_at_least_for: The minimum: an earlier unlock or crash leaves it taken until then.
        lease: Store the lock for only this long, and extend it in the background until unlock
            or the limit. The default is 30 s, but a plain lock with a limit has none.
        wait: Keep trying for this long, or "forever". By default a `once` call waits until its key
            is done, a scheduled call until the next due time, and a plain lock not at all.
        retry_interval: The longest pause between tries. The default is 500 ms, rising to 5 s.
        tick: The shortest gap in the job's schedule. The job then runs once per tick, even if
            the replicas' clocks disagree.
        schedule: The job's cron expression. The call is for its latest due time.
        timezone: The IANA zone of `schedule`. The default is the machine's.
        due: The due time to run, instead of the latest. A date must have just one, and a naive
            `datetime` is in the schedule's zone.
        next_due: The due time after `due`. With both, no `schedule` is needed.
        once: A key of your choice, such as "v42". The task runs until it has succeeded for it.
        attempts: How many times an occurrence may be started. The default is 1, or no limit with
            `once`.
        attempt_delay: How long a waiting call pauses before it takes over a failed run. The
            default is 10 s, doubling with each attempt.
        again: Run even if the occurrence is done or out of attempts.
        keep_for: How long runs are remembered. Gives any task a history.
        retry_errors: Go on waiting while the store fails. The default is true with `schedule`,
            `once`, `attempts` or an endless wait.
        fence: Give the lock a number, `lock.fence`, higher than every earlier holder's.
        slots: Allow this many holders at once, each with its own `lock.slot`.
        fair: Serve waiters in order of arrival.
        grace: Keep rivals out for this long after the holder is told that its time ran out.
        on_lost: "continue" lets a coroutine run on without its lock. By default it is cancelled.

    `schedule` to `keep_for`, and `on_lost`, are for tasks, so `try_lock` and `acquire` refuse them.
    """

    once: str | None


@dataclass(frozen=True, kw_only=True)
class Outcome(Generic[T_co]):
    """How `execute_with_lock` went."""

    executed: bool
    """Whether the task ran."""
    value: T_co | None = None
    """What the task returned, if it ran."""
    holder: str | None = None
    """Who had the lock or made the last run, if the task was skipped."""
    lock_lost: bool = False
    """Whether the lock was lost before the task ended, so that another run may have overlapped."""
    reason: Reason | None = None
    """Why the task was skipped."""
    is_failure: bool = False
    """Whether the work is left undone with nobody known to be doing it."""


# What a type checker is told that `execute_with_lock` gives, so that testing `executed` narrows
# the rest. At run time both are a plain `Outcome`, which compares equal to one that a test makes.
@dataclass(frozen=True, kw_only=True)
class Executed(Outcome[T_co]):
    executed: Literal[True]
    value: T_co


@dataclass(frozen=True, kw_only=True)
class Skipped(Outcome[T_co]):
    executed: Literal[False]
    value: None = None
    holder: str = "unknown"
    reason: Reason = "held"


Decided: TypeAlias = Executed[T_co] | Skipped[T_co]
