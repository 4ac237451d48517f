"""The calls that take no lock, written once: `aio` awaits them, and `blocking` adapts them."""

from __future__ import annotations

import builtins
import functools
import inspect
import json
from collections.abc import Callable, Coroutine, Iterable
from types import EllipsisType
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from . import _native
from ._client import BaseClient
from ._records import Description, Health, Listing, Pause, Run, Status, read
from ._types import Duration

P = ParamSpec("P")
T = TypeVar("T")


class Operations(BaseClient):
    async def status(self, name: str) -> Status | None:
        """Who holds the lock, or `None` if it is free. Other libraries' locks show too."""
        return await _ask(self, Status, self._native.status(name))

    async def force_unlock(self, name: str) -> bool:
        """Frees the lock whoever holds it, and forgets its last tick. True if it was held.

        This is for operators: a holder that is still running finds out only at its next renewal.
        """
        return await _ask(self, bool, self._native.force_unlock(name))

    async def history(self, name: str) -> builtins.list[Run]:
        """The job's last runs, newest first."""
        return await _ask(self, list[Run], self._native.history(name))

    async def list(self, prefix: str | None = None) -> builtins.list[Listing]:
        """Each held lock and each job with a history in this env, or those that start with
        `prefix`. A store that can't list its keys, such as memcached, gives only the jobs."""
        return await _ask(self, list[Listing], self._native.list(prefix))

    async def check(
        self,
        names: Iterable[str] | None = None,
        *,
        late_after: Duration | None = None,
        max_age: Duration | None = None,
    ) -> builtins.list[Health]:
        """Whether each of these jobs is getting done, or each job that has a history.

        Args:
            late_after: A job is overdue this long after a due time with no run. The default is
                5 minutes.
            max_age: A job is overdue if its last success is older than this.
        """
        return await _ask(self, list[Health], self._native.check(names, late_after, max_age))

    async def describe(self, name: str, once: str | None = None) -> Description:
        """Why the job did or didn't run. With `once`, also what became of that key."""
        return await _ask(self, Description, self._native.describe(name, once))

    async def pause(self, name: str, duration: Duration = "1d", reason: str | None = None) -> Pause:
        """Lets no run of the job start, on any replica, for `duration`. One in progress goes on."""
        return await _ask(self, Pause, self._native.pause(name, duration, reason))

    async def resume(self, name: str) -> bool:
        """Ends a pause. True if the job was paused."""
        return await _ask(self, bool, self._native.resume(name))

    async def stop(self, name: str) -> bool:
        """Fires the lost signal of the job's current run, wherever it is. The run keeps its lock
        until it ends, and nobody takes over. True if there was a run to ask."""
        return await _ask(self, bool, self._native.stop(name))

    async def forget(self, name: str, once: str | EllipsisType = ...) -> bool:
        """Erases one `once` key, or all of a job's records if no key is passed, but never a held
        lock. True if there was something to erase."""
        return await _ask(self, bool, self._native.forget(name, once))

    async def prune(self) -> int:
        """Deletes tslock's expired rows and files where the store doesn't, and says how many."""
        return await _ask(self, int, self._native.prune())


async def _ask(client: BaseClient, kind: type[T], call: _native.Call[str]) -> T:
    return cast(T, read(kind, json.loads(await client._run(call))))


def blocking(
    operation: Callable[Concatenate[Operations, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """Makes it a method of a client whose `_run` blocks, so that the coroutine never suspends."""

    @functools.wraps(operation)
    def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            operation(client, *args, **kwargs).send(None)
        except StopIteration as end:
            return cast(T, end.value)
        raise AssertionError("a blocking call was suspended")

    # `unittest.mock` would follow `__wrapped__`, and take the method for an async one.
    del method.__wrapped__
    vars(method)["__signature__"] = inspect.signature(operation)
    return method
