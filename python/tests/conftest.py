import asyncio
import inspect

import harness
import pytest
import tslock
from helpers import in_thread


@pytest.fixture(autouse=True)
def no_store_from_the_shell(monkeypatch):
    monkeypatch.delenv("TSLOCK_URL", raising=False)


@pytest.fixture
def server():
    with harness.start("memcached") as started:
        yield started


@pytest.fixture
def rival(server):
    with tslock.connect(server.url, holder="rival") as client:
        yield client


class Awaited:
    """Gives an `aio` client or lock the blocking one's manners, so that one test serves both."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        found = getattr(self._target, name)
        if not callable(found):
            return found

        async def call(*args, **kwargs):
            result = found(*args, **kwargs)
            return await result if inspect.isawaitable(result) else result

        def wait(*args, **kwargs):
            result = asyncio.run_coroutine_threadsafe(call(*args, **kwargs), self._loop).result()
            is_ours = isinstance(result, tslock.aio.Lock | tslock.aio.Client)
            return Awaited(result, self._loop) if is_ours else result

        return wait

    def __enter__(self):
        return self.__getattr__("__aenter__")()

    def __exit__(self, *error):
        return self.__getattr__("__aexit__")(*error)

    def __repr__(self):
        return repr(self._target)


@pytest.fixture(params=["blocking", "aio"])
def connect(request):
    """Each flavour's `connect`."""
    if request.param == "blocking":
        yield tslock.connect
        return
    loop = asyncio.new_event_loop()
    running = in_thread(loop.run_forever)
    yield lambda *args, **kwargs: Awaited(tslock.aio.connect(*args, **kwargs), loop)
    loop.call_soon_threadsafe(loop.stop)
    running.result()
    loop.close()


@pytest.fixture
def client(server, connect):
    with connect(server.url, holder="me") as connected:
        yield connected
