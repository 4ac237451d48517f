"""The calls that neither take a lock nor give one back, blocking and async.

`make declarations` writes this file from the Rust source. Don't edit it.
"""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from types import EllipsisType

from ._json import read
from ._native import millis, text, texts
from ._records import Description, Health, Listing, Pause, Run, Status
from ._types import Duration


class ClientCalls:
    def status(self, name: str) -> Status | None:
        """Who holds the lock, or `None` if it is free. Other libraries' locks show too."""
        reply = self._ask("status", text("name", name))
        return read(Status, reply)

    def force_unlock(self, name: str) -> bool:
        """Frees the lock whoever holds it, and forgets its last tick. True if it was held.

        This is for operators: a holder that is still running finds out only at its next renewal.
        """
        reply = self._ask("force_unlock", text("name", name))
        return read(bool, reply)

    def history(self, name: str) -> builtins.list[Run]:
        """The job's last 20 runs, newest first."""
        reply = self._ask("history", text("name", name))
        return read(list[Run], reply)

    def list(self, prefix: str | None = "") -> builtins.list[Listing]:
        """Each held lock and each job with a history whose name starts with `prefix`, by name.
        On memcached and Couchbase, which can't list their keys, it has only the jobs."""
        reply = self._ask("list", text("prefix", "" if prefix is None else prefix))
        return read(list[Listing], reply)

    def check(
        self,
        names: Iterable[str] | None = None,
        *,
        late_after: Duration | None = None,
        max_age: Duration | None = None,
    ) -> builtins.list[Health]:
        """Whether each of these jobs is getting done, or with `None`, each job that has a
        history.

        - `late_after`: How long after a due time of its `schedule` a job that has not started is
          overdue.
        - `max_age`: A job whose last success is older than this is overdue, whether or not it
          has a `schedule`.
        """
        reply = self._ask(
            "check",
            None if names is None else texts("names", names),
            {
                "late_after": None if late_after is None else millis("late_after", late_after),
                "max_age": None if max_age is None else millis("max_age", max_age),
            },
        )
        return read(list[Health], reply)

    def describe(self, name: str, once: str | None = None) -> Description:
        """Why a job did or didn't run: its schedule, its pause, its recent due times and its
        unfinished keys. With `once`, it also says what became of that key."""
        reply = self._ask(
            "describe", text("name", name), None if once is None else text("once", once)
        )
        return read(Description, reply)

    def pause(
        self, name: str, duration: Duration | None = "1d", reason: str | None = None
    ) -> Pause:
        """Lets no run of the job start, on any replica, for `duration`. A run in progress goes
        on."""
        reply = self._ask(
            "pause",
            text("name", name),
            millis("duration", "1d" if duration is None else duration),
            None if reason is None else text("reason", reason),
        )
        return read(Pause, reply)

    def resume(self, name: str) -> bool:
        """Ends a pause. True if the job was paused."""
        reply = self._ask("resume", text("name", name))
        return read(bool, reply)

    def stop(self, name: str) -> bool:
        """Asks the job's current run to stop, wherever it is. Its lost signal fires within 10
        seconds, it keeps its lock until it ends, and nobody takes over. True if there was a run
        to ask."""
        reply = self._ask("stop", text("name", name))
        return read(bool, reply)

    def forget(self, name: str, once: str | EllipsisType = ...) -> bool:
        """Erases a retired job's records, or only one `once` key, so that what was done can run
        again. It never touches a held lock. True if there was something to erase."""
        reply = self._ask("forget", text("name", name), None if once is ... else text("once", once))
        return read(bool, reply)

    def prune(self) -> int:
        """Deletes tslock's own expired rows and files where the store doesn't, and gives their
        number."""
        reply = self._ask("prune")
        return read(int, reply)

    def _ask(self, *request: object) -> str:
        raise NotImplementedError


class AsyncClientCalls:
    async def status(self, name: str) -> Status | None:
        """Who holds the lock, or `None` if it is free. Other libraries' locks show too."""
        reply = await self._ask("status", text("name", name))
        return read(Status, reply)

    async def force_unlock(self, name: str) -> bool:
        """Frees the lock whoever holds it, and forgets its last tick. True if it was held.

        This is for operators: a holder that is still running finds out only at its next renewal.
        """
        reply = await self._ask("force_unlock", text("name", name))
        return read(bool, reply)

    async def history(self, name: str) -> builtins.list[Run]:
        """The job's last 20 runs, newest first."""
        reply = await self._ask("history", text("name", name))
        return read(list[Run], reply)

    async def list(self, prefix: str | None = "") -> builtins.list[Listing]:
        """Each held lock and each job with a history whose name starts with `prefix`, by name.
        On memcached and Couchbase, which can't list their keys, it has only the jobs."""
        reply = await self._ask("list", text("prefix", "" if prefix is None else prefix))
        return read(list[Listing], reply)

    async def check(
        self,
        names: Iterable[str] | None = None,
        *,
        late_after: Duration | None = None,
        max_age: Duration | None = None,
    ) -> builtins.list[Health]:
        """Whether each of these jobs is getting done, or with `None`, each job that has a
        history.

        - `late_after`: How long after a due time of its `schedule` a job that has not started is
          overdue.
        - `max_age`: A job whose last success is older than this is overdue, whether or not it
          has a `schedule`.
        """
        reply = await self._ask(
            "check",
            None if names is None else texts("names", names),
            {
                "late_after": None if late_after is None else millis("late_after", late_after),
                "max_age": None if max_age is None else millis("max_age", max_age),
            },
        )
        return read(list[Health], reply)

    async def describe(self, name: str, once: str | None = None) -> Description:
        """Why a job did or didn't run: its schedule, its pause, its recent due times and its
        unfinished keys. With `once`, it also says what became of that key."""
        reply = await self._ask(
            "describe", text("name", name), None if once is None else text("once", once)
        )
        return read(Description, reply)

    async def pause(
        self, name: str, duration: Duration | None = "1d", reason: str | None = None
    ) -> Pause:
        """Lets no run of the job start, on any replica, for `duration`. A run in progress goes
        on."""
        reply = await self._ask(
            "pause",
            text("name", name),
            millis("duration", "1d" if duration is None else duration),
            None if reason is None else text("reason", reason),
        )
        return read(Pause, reply)

    async def resume(self, name: str) -> bool:
        """Ends a pause. True if the job was paused."""
        reply = await self._ask("resume", text("name", name))
        return read(bool, reply)

    async def stop(self, name: str) -> bool:
        """Asks the job's current run to stop, wherever it is. Its lost signal fires within 10
        seconds, it keeps its lock until it ends, and nobody takes over. True if there was a run
        to ask."""
        reply = await self._ask("stop", text("name", name))
        return read(bool, reply)

    async def forget(self, name: str, once: str | EllipsisType = ...) -> bool:
        """Erases a retired job's records, or only one `once` key, so that what was done can run
        again. It never touches a held lock. True if there was something to erase."""
        reply = await self._ask(
            "forget", text("name", name), None if once is ... else text("once", once)
        )
        return read(bool, reply)

    async def prune(self) -> int:
        """Deletes tslock's own expired rows and files where the store doesn't, and gives their
        number."""
        reply = await self._ask("prune")
        return read(int, reply)

    async def _ask(self, *request: object) -> str:
        raise NotImplementedError


class LockCalls:
    def extend(self, duration: Duration) -> None:
        """Moves the limit to `duration` from now, never below the minimum. A lease goes on
        renewing up to it, and a lock with no limit is only confirmed. Raises `LockLost` if the
        lock ran out, changed hands or was unlocked."""
        self._ask("extend", millis("duration", duration))

    def renew(self, duration: Duration) -> None:
        """Like `extend`, but takes the lock again if it ran out and is free. Raises
        `LockUnavailable` if another holds it."""
        self._ask("renew", millis("duration", duration))

    def auto_renew(self, interval: Duration, max_lifetime: Duration) -> None:
        """Renews the lock in the background, every `interval` until `max_lifetime` from now.
        Each time it gets the duration that was last asked for, which must be longer than the
        interval. This replaces any earlier lease."""
        self._ask("auto_renew", millis("interval", interval), millis("max_lifetime", max_lifetime))

    def _ask(self, *request: object) -> str:
        raise NotImplementedError


class AsyncLockCalls:
    async def extend(self, duration: Duration) -> None:
        """Moves the limit to `duration` from now, never below the minimum. A lease goes on
        renewing up to it, and a lock with no limit is only confirmed. Raises `LockLost` if the
        lock ran out, changed hands or was unlocked."""
        await self._ask("extend", millis("duration", duration))

    async def renew(self, duration: Duration) -> None:
        """Like `extend`, but takes the lock again if it ran out and is free. Raises
        `LockUnavailable` if another holds it."""
        await self._ask("renew", millis("duration", duration))

    async def auto_renew(self, interval: Duration, max_lifetime: Duration) -> None:
        """Renews the lock in the background, every `interval` until `max_lifetime` from now.
        Each time it gets the duration that was last asked for, which must be longer than the
        interval. This replaces any earlier lease."""
        await self._ask(
            "auto_renew", millis("interval", interval), millis("max_lifetime", max_lifetime)
        )

    async def _ask(self, *request: object) -> str:
        raise NotImplementedError
