"""gevent and eventlet, whose greenlets share one thread."""

import sys
import textwrap

import pytest
from helpers import run_program, unix_only

PRELUDES = {
    "gevent": """
        from gevent import Timeout, monkey, sleep, spawn
        patch, result = monkey.patch_all, lambda greenlet: greenlet.get()
        from gevent import reinit as after_fork
    """,
    "eventlet": """
        import warnings
        warnings.simplefilter("ignore")  # It is deprecated.
        from eventlet import Timeout, monkey_patch as patch, sleep, spawn
        result = lambda greenlet: greenlet.wait()
        from eventlet.hubs import use_hub as after_fork
    """,
}
ORDERS = {
    "patched first": "patch()\nimport tslock\n",
    "patched late": "import tslock\npatch()\n",
    "not patched": "import tslock\n",
}


@pytest.fixture(params=PRELUDES)
def run(request, server):
    def run(source, order="patched first"):
        prelude = textwrap.dedent(PRELUDES[request.param]) + ORDERS[order]
        return run_program(prelude + textwrap.dedent(source), server.url)

    return run


@pytest.mark.parametrize("order", ORDERS)
def test_greenlets_take_turns_at_a_lock(run, order):
    source = """
        client, steps = tslock.connect(timeout=20), []

        @client.locked("job", wait=10, retry_interval="20ms")
        def job():
            steps.append("in")
            sleep(0.05)
            steps.append("out" if tslock.current_lock().is_held else "lost")

        others = [spawn(job), spawn(job)]
        while not steps:
            sleep(0.01)
        job()  # The main greenlet is one too.
        list(map(result, others))
        client.close()
        print(*steps)
    """
    assert run(source, order) == "in out in out in out\n"


def test_greenlets_run_during_io_and_a_timeout_leaks_no_lock(run, server):
    server.relay.delay_replies(0.5)
    source = f"""
        slow, client = tslock.connect("{server.relay.url}", timeout=20), tslock.connect()

        def take():
            try:
                slow.acquire("job", lock_at_least_for="1h")
            except Timeout:
                return "timed out"

        taker = spawn(take)
        while not client.status("job"):
            sleep(0.01)
        taker.kill(Timeout())
        print(result(taker), client.acquire("job", wait=10).unlock())
    """
    assert run(source) == "timed out True\n"


def test_waiting_greenlets_share_a_descriptor_and_leave_none(run):
    source = """
        from usage import descriptors as count
        client = tslock.connect("memory:")
        client.acquire("job", lock_at_most_for="1m")
        sleep(0.1)
        before = count()
        waits = [spawn(client.try_lock, "job", wait=0.5) for _ in range(200)]
        sleep(0.1)
        print(count() - before, set(map(result, waits)))
        while count() > before:
            sleep(0.01)
    """
    assert run(source) == ("1 {None}\n" if sys.platform == "win32" else "2 {None}\n")


@unix_only
def test_a_loss_is_told_on_the_hubs_thread_before_and_after_a_fork(run):
    source = """
        import logging, os, threading, warnings
        logging.disable()
        warnings.simplefilter("ignore")
        client, thread = tslock.connect("memory:"), lambda: os.readlink("/proc/thread-self")

        def lose():
            told = []
            # A holder is told a moment before the store lets its lock go.
            lock = client.acquire(thread(), lock_at_most_for=0.3, wait=10)
            lock.on_lost(lambda: told.append(thread()))
            while not told:
                sleep(0.01)
            return told == [thread()]

        before = lose()
        if (child := os.fork()) == 0:
            after_fork()  # As gunicorn does.
            os._exit(lose())
        print(before, lose(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run(source) == "True True 1\n"
