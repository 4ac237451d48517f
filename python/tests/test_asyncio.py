"""What is particular to an event loop."""

import asyncio
import functools
import gc
import threading
import time

import pytest
import tslock
from helpers import PATIENCE, eventually, run_program
from usage import descriptors


def on_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), PATIENCE * 2))

    return run


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@on_a_loop
async def test_acquire_can_be_awaited_entered_or_made_a_task():
    async with tslock.aio.connect("memory:") as client:
        async with client.acquire("job") as lock:
            assert lock.is_held
        for acquire in (lambda call: call, asyncio.create_task):
            async with await acquire(client.acquire("job")) as lock:
                assert lock.is_held
        assert await client.status("job") is None


@pytest.mark.parametrize("call", ["try_lock", "acquire", "execute_with_lock"])
@pytest.mark.parametrize("reply", ["on its way", "already here"])
@on_a_loop
async def test_a_cancelled_win_is_given_back(server, rival, call, reply):
    client = tslock.aio.connect(server.relay.url, timeout=PATIENCE)
    await client.status("job")
    server.relay.delay_replies(0.3 if reply == "on its way" else 0)
    arguments = ["job", pytest.fail] if call == "execute_with_lock" else ["job"]
    task = asyncio.create_task(getattr(client, call)(*arguments, lock_at_least_for="1h"))
    await asyncio.sleep(0)
    eventually(lambda: rival.status("job"))
    time.sleep(0.05)
    await cancel(task)
    eventually(lambda: rival.status("job") is None)


@pytest.mark.parametrize("cancellations", [1, 2])
@pytest.mark.parametrize("form", ["task", "with"])
@on_a_loop
async def test_cancelled_work_releases_its_lock(server, rival, form, cancellations):
    client, started = tslock.aio.connect(server.url), asyncio.Event()

    async def work():
        started.set()
        await asyncio.Event().wait()

    async def scope():
        async with client.acquire("job"):
            await work()

    task = asyncio.create_task(scope() if form == "with" else client.locked("job")(work)())
    await started.wait()
    if cancellations == 2:
        task.cancel()
        await asyncio.sleep(0)
    await cancel(task)
    eventually(lambda: rival.status("job") is None)


@on_a_loop
async def test_a_cancelled_task_has_failed_so_another_call_takes_over():
    client, started = tslock.aio.connect("memory:"), asyncio.Event()

    @client.locked("job", once="v1", attempt_delay=0)
    async def job(hangs):
        started.set()
        await asyncio.sleep(3600 if hangs else 0)
        return tslock.current_lock().attempt

    first = asyncio.create_task(job(hangs=True))
    await started.wait()
    second = asyncio.create_task(job(hangs=False))
    await cancel(first)
    assert await second == 2
    runs = [(run.result, run.detail) for run in await client.history("job")]
    assert runs == [("succeeded", None), ("failed", "CancelledError")]


@on_a_loop
async def test_a_task_that_has_returned_is_done_though_its_caller_is_then_cancelled(server, rival):
    client = tslock.aio.connect(server.url)
    cancel_caller = lambda: asyncio.current_task().cancel()  # noqa: E731
    caller = asyncio.create_task(client.execute_with_lock("job", cancel_caller, once="v1"))
    await asyncio.wait([caller])
    assert caller.cancelled()
    assert rival.execute_with_lock("job", pytest.fail, once="v1", wait=PATIENCE).reason == "done"


@on_a_loop
async def test_close_with_a_drain_waits_for_the_body_of_an_async_with(server, rival):
    client = tslock.aio.connect(server.url)
    async with client.acquire("job") as lock:
        closing = asyncio.create_task(client.close(drain="1h"))
        await asyncio.sleep(0.3)
        assert (closing.done(), lock.is_held, rival.try_lock("job")) == (False, True, None)
    await closing
    assert (lock.lost, rival.status("job")) == (False, None)


def test_work_abandoned_with_its_loop_releases_its_locks(server, rival):
    client, started = tslock.aio.connect(server.url), asyncio.Event()

    @client.locked("task")
    async def job():
        async with client.acquire("with"):
            started.set()
            await asyncio.Event().wait()

    loop = asyncio.new_event_loop()
    task = loop.create_task(job())
    loop.run_until_complete(started.wait())
    loop.close()
    del task
    gc.collect()
    eventually(lambda: rival.status("task") is rival.status("with") is None)


@on_a_loop
async def test_a_blocking_clients_async_job_leaves_the_loop_running(server):
    @tslock.connect(server.url, timeout=PATIENCE).locked("job")
    async def job():
        await tslock.aio.current_lock().extend("1m")
        return type(tslock.current_lock())

    server.freeze()
    asyncio.get_running_loop().call_later(0.2, server.thaw)
    assert await job() is tslock.Lock


@on_a_loop
async def test_a_thread_inside_an_async_task_gets_a_blocking_lock():
    client = tslock.aio.connect("memory:")
    outcome = await client.execute_with_lock("job", lambda: asyncio.to_thread(tslock.current_lock))
    assert type(outcome.value) is tslock.Lock


@on_a_loop
async def test_a_plain_job_that_returns_a_future_is_refused():
    job = tslock.aio.connect("memory:").locked("job")(lambda: asyncio.gather(asyncio.sleep(0)))
    with pytest.raises(TypeError, match="after the unlock"):
        job()


@on_a_loop
async def test_tasks_started_inside_a_task_share_its_lock_and_others_do_not():
    client, inside, proceed = tslock.aio.connect("memory:"), asyncio.Event(), asyncio.Event()

    @client.locked("job")
    async def inner():
        inside.set()
        await proceed.wait()
        await tslock.current_lock().extend("1m")
        return "ran"

    @client.locked("job")
    async def outer():
        child = asyncio.create_task(inner())
        await inside.wait()
        return child

    child = await outer()
    assert await inner() is None
    proceed.set()
    assert await child == "ran"
    assert await client.status("job") is None


@on_a_loop
async def test_callbacks_run_on_the_loop_and_async_ones_are_awaited_in_order():
    seen = []

    async def on_event(event):
        await asyncio.sleep(0.05 if event.kind == "attempt" else 0)
        seen.append((event.kind, threading.current_thread()))
        if event.kind == "lost":
            await client.close()

    async with tslock.aio.connect("memory:", on_event=on_event) as client:
        lock = await client.acquire("job", lock_at_most_for=0.5)
        lost = asyncio.get_running_loop().create_future()
        lock.on_lost(lambda: lost.set_result(threading.current_thread()))
        assert await lost is threading.current_thread()
    assert seen == [(kind, threading.current_thread()) for kind in ("attempt", "acquired", "lost")]


def test_a_client_serves_one_loop_after_another_and_leaves_no_descriptor():
    kinds = []
    client = tslock.aio.connect("memory:", on_event=lambda event: kinds.append(event.kind))
    asyncio.run(client.status("job"))
    before = descriptors()
    for _ in range(30):
        lock = asyncio.run(client.try_lock("job"))
        assert asyncio.run(lock.unlock())
    asyncio.run(client.close())
    assert kinds == ["attempt", "acquired", "released"] * 30
    gc.collect()
    assert descriptors() < before + 10


def test_a_loss_after_its_loop_has_closed_is_still_told():
    async def take():
        lock = await tslock.aio.connect("memory:").acquire("job", lock_at_most_for=0.5)
        lock.on_lost(told.set)

    told = threading.Event()
    asyncio.run(take())
    assert told.wait(PATIENCE)


def test_1000_waiting_coroutines_hold_no_thread_each(server):
    source = """
        import asyncio, tslock, usage

        async def main():
            client = tslock.aio.connect(timeout=20)
            await client.acquire("job", lock_at_most_for="1m")
            waits = [asyncio.create_task(client.try_lock("job", wait=1)) for _ in range(1000)]
            await asyncio.sleep(0.5)
            print(usage.threads(), set(await asyncio.gather(*waits)))

        asyncio.run(main())
    """
    threads, results = run_program(source, server.url).split()
    # The main one, the dispatcher, the core's timer, and a server's pool at its largest.
    assert 1 < int(threads) < 40
    assert results == "{None}"
