"""Makes each job of an APScheduler 3 run once for each due time, however many replicas there are.

guard(scheduler, tslock.connect())
"""

# ruff: noqa: E402

from __future__ import annotations

from ._adapter import JobOptions, Settings, refusal, require, settings_by_name

require("apscheduler", (3, 11))

import asyncio
import contextvars
import functools
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures.process import BrokenProcessPool
from datetime import datetime, timezone
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from apscheduler import events
from apscheduler.executors.asyncio import AsyncIOExecutor
from apscheduler.executors.pool import ProcessPoolExecutor, ThreadPoolExecutor
from apscheduler.schedulers.base import STATE_RUNNING, BaseScheduler

from . import _apscheduler_jobs as _jobs
from ._asyncio import run
from ._client import BaseClient
from ._firings import Firings
from ._functions import is_async
from ._native import check_name
from ._tasks import Terms

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["JobOptions", "guard"]


def guard(
    scheduler: BaseScheduler,
    client: BaseClient,
    *,
    jobs: Mapping[str, JobOptions | None] | None = None,
    **options: Unpack[JobOptions],
) -> None:
    """Guards every job of `scheduler`, also those that are added later.

    Args:
        client: A blocking or an `aio` client.
        jobs: Options for single jobs, by name. `None` exempts a job.
        **options: `tslock.Options` for every job, and `catch_up`: how old a missed due time may be
            for it to be run at start-up. The default is an hour, and 0 turns that off.
    """
    _Guard(scheduler, client, settings_by_name(options, jobs)).install()


class _Guard:
    """Stands between the scheduler and its executors. APScheduler has no public hook for that."""

    def __init__(
        self, scheduler: Any, client: BaseClient, settings: Callable[[str], Settings | None]
    ) -> None:
        if isinstance(scheduler._lookup_executor, functools.partial):
            raise ValueError("this scheduler is already guarded")
        self._scheduler, self._runner, self._settings = scheduler, client._runner, settings
        self._executor, self._firings = scheduler._lookup_executor, Firings()
        # The ids of the jobs that go by another name.
        self._ids: dict[str, str] = {}

    def install(self) -> None:
        scheduler = self._scheduler
        if scheduler.running:
            for job in scheduler.get_jobs():
                self._check(job)
        scheduler._lookup_executor = functools.partial(self._stand_in)
        scheduler._real_add_job = functools.partial(self._add_job, scheduler._real_add_job)
        scheduler.shutdown = functools.partial(self._shutdown, scheduler.shutdown)
        started = events.EVENT_SCHEDULER_STARTED | events.EVENT_SCHEDULER_RESUMED
        scheduler.add_listener(self._start, started)
        self._start()

    def _check(self, job: Any) -> None:
        if not self._settings(name := _jobs.name_of(job)):
            return
        check_name(name)
        _jobs.check(job)
        kinds = (ThreadPoolExecutor, ProcessPoolExecutor, AsyncIOExecutor)
        if not isinstance(executor := self._executor(job.executor), kinds):
            problem = f"it runs on a {type(executor).__name__}"
            raise refusal(name, problem, "use a thread pool, a process pool or asyncio")
        if _jobs.is_one_off(job):
            return
        owner = self._ids.get(name, name)
        if owner != job.id and self._scheduler.get_job(owner):
            raise refusal(name, "another job has that name", "give each its own id")
        if name != job.id:
            self._ids[name] = job.id

    def _add_job(self, add_job: Callable[..., None], job: Any, *details: object) -> None:
        self._check(job)
        add_job(job, *details)
        self._catch_up(job)

    def _start(self, _: object = None) -> None:
        self._firings.is_open = True
        for job in self._scheduler.get_jobs() if self._scheduler.running else ():
            try:
                self._check(job)
            except ValueError as error:  # It was in a job store, and a listener can't raise.
                self._scheduler._logger.error("%s", error)
            else:
                self._catch_up(job)

    def _shutdown(self, shutdown: Callable[[bool], None], wait: bool = True) -> None:
        self._firings.close()
        if wait:
            self._firings.join()
        shutdown(wait)

    def _stand_in(self, alias: str) -> object:
        return SimpleNamespace(submit_job=functools.partial(self._submit, self._executor(alias)))

    def _submit(self, executor: Any, job: Any, run_times: list[datetime]) -> None:
        if settings := self._settings(_jobs.name_of(job)):
            self._check(job)
            firing = _Firing(self, executor, job, settings)
            self._firings.start(functools.partial(firing.fire, run_times), firing.loop)
        else:
            executor.submit_job(job, run_times)

    def _catch_up(self, job: Any) -> None:
        settings = self._settings(_jobs.name_of(job))
        is_active = self._scheduler.state == STATE_RUNNING and job.next_run_time
        if is_active and settings and settings.catch_up:
            firing = _Firing(self, self._executor(job.executor), job, settings)
            self._firings.start(firing.catch_up, firing.loop)


class _Firing:
    """Waits for a job's turn, runs it in its executor, and reports as that executor would."""

    def __init__(self, guard: _Guard, executor: Any, job: Any, settings: Settings) -> None:
        self._guard, self._executor, self._job, self._settings = guard, executor, job, settings
        self._name, self._logger = _jobs.name_of(job), executor._logger
        self._work = functools.partial(job.func, *job.args, **job.kwargs)
        is_awaited = isinstance(executor, AsyncIOExecutor) and is_async(job.func)
        self.loop: asyncio.AbstractEventLoop | None = executor._eventloop if is_awaited else None
        # A thread can't be cancelled, and its lock must be kept until it ends.
        self._options = settings.options | ({} if is_awaited else {"on_lost": "continue"})

    async def fire(self, run_times: list[datetime]) -> None:
        grace = self._job.misfire_grace_time
        for fired in run_times:
            if grace and time.time() - fired.timestamp() > max(grace, self._settings.catch_up):
                self._logger.warning('Run time %s of job "%s" was missed', fired, self._job)
                self._report(events.EVENT_JOB_MISSED, fired)
            else:
                await self._reporting(fired, self._run)

    async def catch_up(self) -> None:
        await self._reporting(datetime.now(timezone.utc), self._run_if_owed)

    async def _reporting(self, fired: datetime, step: Callable[[datetime, Any], Any]) -> None:
        try:
            await step(fired, self._options | _jobs.timing(self._job.trigger, fired))
        except (asyncio.CancelledError, GeneratorExit):
            raise
        except BaseException as error:
            self._logger.exception('Job "%s" raised an exception', self._job)
            trace = "".join(traceback.format_tb(error.__traceback__))
            self._report(events.EVENT_JOB_ERROR, fired, exception=error, traceback=trace)

    async def _run_if_owed(self, now: datetime, options: Mapping[str, object]) -> None:
        if "due" in options:
            ask = self._guard._runner.owed(self._name, options, self._settings.catch_up, False)
            with self._guard._firings.waiting():
                owed = await run(ask)
            if owed:
                await self._run(now, owed)

    async def _run(self, fired: datetime, terms: Terms) -> None:
        def work() -> Any:
            has_won()
            self._logger.info('Running job "%s" (scheduled at %s)', self._job, fired)
            return self._work() if self.loop else self._run_in_pool()

        with self._guard._firings.waiting() as has_won:
            execute = self._guard._runner.execute_async
            result = await execute(self._name, work, terms, is_users_loop=bool(self.loop))
        value = result.value()
        if result.outcome.executed:
            self._logger.info('Job "%s" executed successfully', self._job)
            self._report(events.EVENT_JOB_EXECUTED, fired, retval=value)

    def _run_in_pool(self) -> asyncio.Future[Any]:
        executor, submit = self._executor, asyncio.get_running_loop().run_in_executor
        if not isinstance(executor, ProcessPoolExecutor):
            pool = getattr(executor, "_pool", None)
            return submit(pool, contextvars.copy_context().run, _call, self._work)
        try:
            return submit(executor._pool, _call, self._work)
        except BrokenProcessPool:
            pool = executor._pool
            executor._pool = type(pool)(pool._max_workers, **executor.pool_kwargs)
            return submit(executor._pool, _call, self._work)

    def _report(self, code: int, fired: datetime, **details: object) -> None:
        job = self._job
        event = events.JobExecutionEvent(code, job.id, job._jobstore_alias, fired, **details)
        self._guard._scheduler._dispatch_event(event)


def _call(work: Callable[[], object]) -> object:
    try:
        return work()
    except StopIteration as error:
        # An asyncio future can't hold this one, and would never end.
        raise RuntimeError("the job raised StopIteration") from error
