"""Manners in the interpreter: the GIL, signals, fork and exit."""

import contextlib
import signal
import threading

import pytest
import tslock
from helpers import PATIENCE, eventually, output, program, run_program, unix_only


def test_other_threads_run_during_io(server):
    client = tslock.connect(server.url, timeout=PATIENCE)
    server.freeze()
    threading.Timer(0.2, server.thaw).start()
    assert client.acquire("job").unlock()


def test_a_lease_outlives_a_c_call_that_holds_the_gil_and_blocks_the_loop(server, rival):
    source = """
        import asyncio, ctypes, os, tslock

        async def main():
            blocking = tslock.connect(on_event=repr).acquire("blocking", lease=2)
            awaited = await tslock.aio.connect(on_event=repr).acquire("awaited", lease=2)
            print("held")
            ctypes.PyDLL("msvcrt" if os.name == "nt" else None).getchar()  # It keeps the GIL.
            print(blocking.unlock(), await awaited.unlock())

        asyncio.run(main())
    """
    with program(source, server.url) as holder:
        assert holder.stdout.readline() == "held\n"
        assert rival.try_lock("blocking", wait=6) is rival.try_lock("awaited") is None
        assert output(holder) == "True True\n"


@unix_only
@pytest.mark.parametrize(
    "wait",
    ["tslock.connect().try_lock(**job)", "asyncio.run(tslock.aio.connect().try_lock(**job))"],
)
def test_ctrl_c_ends_a_wait(server, rival, wait):
    rival.acquire("job")
    source = f"""
        import asyncio, signal, tslock
        signal.signal(signal.SIGINT, signal.default_int_handler)
        job = dict(name="job", wait="1h", retry_interval="1h")
        try:
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
    """
    relay = server.relay
    with program(source, relay.url) as waiter:
        eventually(lambda: relay.round_trips > 2)
        waiter.send_signal(signal.SIGINT)
        assert output(waiter) == "interrupted\n"


@unix_only
@pytest.mark.parametrize("call", ["acquire('job'", "execute_with_lock('job', print"])
def test_ctrl_c_during_a_winning_request_leaves_no_lock(server, rival, call):
    source = f"""
        import signal, tslock
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            tslock.connect(timeout=20).{call}, lock_at_least_for="1h")
        except KeyboardInterrupt:
            print("interrupted")
    """
    server.relay.delay_replies(2)
    with program(source, server.relay.url) as taker:
        eventually(lambda: rival.status("job"))
        taker.send_signal(signal.SIGINT)
        server.relay.heal()
        assert output(taker) == "interrupted\n"
    assert rival.status("job") is None


@unix_only
def test_a_signal_handler_may_close_the_client_that_is_waiting():
    source = """
        import signal, tslock
        client = tslock.connect(on_event=repr)
        client.execute_with_lock("job", int, lock_at_least_for="1h")
        signal.signal(signal.SIGALRM, lambda *_: client.close())
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            client.acquire("job", wait="1h")
        except tslock.LockError as error:
            print(error)
    """
    assert run_program(source) == "the client is closed\n"


@unix_only
def test_a_client_made_before_fork_works_in_both_processes(server):
    source = """
        import asyncio, os, sys, time, warnings, tslock
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's, about fork and threads.
        events = []
        client, awaited = tslock.connect(on_event=events.append), tslock.aio.connect()
        asyncio.run(awaited.status("job"))

        def work(name):
            for _ in range(100):
                assert client.acquire(name).unlock()
                assert client.try_lock("parent's") is None
            leased = asyncio.run(awaited.acquire(name, lease=2))
            time.sleep(2.2)
            assert asyncio.run(leased.unlock())
            assert awaited.locked(name)(client.status)(name).holder.endswith(f":{os.getpid()}")

        with client.acquire("parent's") as lock:
            child = os.fork()
            if child == 0:
                assert (lock.is_held, lock.unlock()) == (False, False)
                work("child")
                client.close()
                print(sum(event.name == "child" for event in events))
                sys.exit()
            work("parent")
            print(os.waitpid(child, 0)[1], client.status("parent's") is not None, lock.unlock())
    """
    assert run_program(source, server.url) == "300\n0 True True\n"


def test_exit_is_clean_while_leases_renew_and_daemon_threads_are_in_calls(server, rival):
    source = """
        import asyncio, contextlib, logging, os, sys, threading, time, tslock
        logging.disable()
        sys.stdout = open(os.devnull, "w")
        client = tslock.connect(on_event=print)
        locks = [client.acquire(f"{os.getpid()}:{n}", lease=1) for n in range(20)]

        def contend():
            while True:
                with contextlib.suppress(tslock.LockError):
                    client.acquire("taken", wait=0.001)

        def on_a_loop():
            asyncio.run(tslock.aio.connect(on_event=print).try_lock("taken", wait="1h"))

        for work in (contend, contend, on_a_loop):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.35)
    """
    rival.acquire("taken")
    with contextlib.ExitStack() as stack:
        for process in [stack.enter_context(program(source, server.url)) for _ in range(4)]:
            output(process)


def test_exit_unlocks_nothing_and_delivers_the_last_events(server, rival):
    source = """
        import time, tslock

        def main():
            client = tslock.connect(on_event=lambda event: time.sleep(0.05) or print(event.kind))
            client.acquire("job", lock_at_most_for="1m")

        main()
    """
    assert run_program(source, server.url) == "attempt\nacquired\n"
    assert rival.try_lock("job") is None


def test_a_stuck_callback_does_not_keep_the_interpreter_alive():
    source = """
        import time, tslock
        tslock.connect(on_event=lambda _: time.sleep(3600)).execute_with_lock("job", print)
    """
    assert run_program(source) == "\n"


@pytest.mark.parametrize("when", ["atexit.register(job)", "threading.Thread(target=job).start()"])
def test_a_job_may_run_after_the_main_thread_has_ended(when):
    source = f"""
        import atexit, threading

        def job():
            if threading.current_thread() is not threading.main_thread():
                threading.main_thread().join()
            with client:
                client.execute_with_lock("job", int)

        {when}
        import tslock
        tslock._blocking.PATIENCE_AT_CLOSE = None  # So that giving up can't pass for delivery.
        client = tslock.connect(on_event=lambda event: print(event.kind))
    """
    assert run_program(source).split()[-1] == "released"
