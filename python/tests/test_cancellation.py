"""A coroutine is cancelled when its lock is lost."""

import asyncio
import contextlib
import sys

import pytest
import tslock
from helpers import PATIENCE


@pytest.fixture
def store(tslock_store):
    return tslock_store


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


def test_three_attempts_that_pass_their_limit_never_overlap(server):
    running, most = set(), []

    async def hang():
        running.add(attempt := tslock.current_lock().attempt)
        most.append(len(running))
        try:
            await asyncio.Event().wait()
        finally:
            running.remove(attempt)

    async def main():
        options = tslock.Options(once="v1", attempts=3, lock_at_most_for="1s", attempt_delay=0)
        clients = [tslock.aio.connect(server.url) for _ in range(3)]
        calls = [client.execute_with_lock("job", hang, **options) for client in clients]
        return await asyncio.gather(*calls, return_exceptions=True)

    assert [type(error) for error in asyncio.run(main())] == [tslock.LockLost] * 3
    assert set(most) == {1}


@pytest.mark.parametrize("catches", [(), asyncio.CancelledError])
@pytest.mark.parametrize("depth", [1, 2])
def test_the_caller_gets_the_lost_error_and_is_not_left_cancelled(store, catches, depth):
    client = store.connect()

    async def job():
        with contextlib.suppress(catches):
            await store.aio.lose("job")
            pytest.fail("it was not cancelled")

    for _ in range(depth):
        job = client.locked("job", once="v1")(job)

    async def main():
        with pytest.raises(tslock.LockLost):
            await job()
        assert getattr(asyncio.current_task(), "cancelling", int)() == 0
        await asyncio.sleep(0.01)

    run(main())
    assert client.execute_with_lock("job", int, once="v1").executed


@pytest.mark.skipif(sys.version_info < (3, 11), reason="3.10 doesn't count cancellations")
def test_a_cancellation_that_comes_with_the_loss_is_kept(store):
    async def job():
        try:
            await store.aio.lose("job")
        finally:
            asyncio.current_task().cancel()
            await asyncio.sleep(0)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(store.aio.connect().execute_with_lock("job", job))


def test_on_lost_continue_lets_it_run_to_its_end(store):
    async def job():
        await store.aio.lose("job")
        await asyncio.sleep(0.01)
        return "whole"

    outcome = run(store.aio.connect().execute_with_lock("job", job, once="v1", on_lost="continue"))
    assert (outcome.value, outcome.lock_lost, outcome.is_failure) == ("whole", True, False)


def test_a_coroutine_that_ends_before_it_can_be_cancelled_is_done(store):
    async def main():
        async def job():
            await asyncio.sleep(0)
            store.lose("job")

        outcome = await store.aio.connect().execute_with_lock("job", job, once="v1")
        await asyncio.sleep(0.01)
        return outcome

    assert not run(main()).is_failure
    assert store.connect().execute_with_lock("job", pytest.fail, once="v1").reason == "done"


def test_a_stop_cancels_it_and_the_lock_is_kept_while_it_cleans_up(store):
    client, holders = store.aio.connect(holder="a"), []

    async def job():
        try:
            assert await client.stop("job")
            await store.aio.advance("11s")
        except asyncio.CancelledError:
            holders.append((await client.status("job")).holder)
            raise

    with pytest.raises(tslock.LockLost):
        run(client.execute_with_lock("job", job, once="v1"))
    assert holders == ["a"]
    assert run(client.history("job"))[0].detail == "stopped"
