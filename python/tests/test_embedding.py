"""Hosts that do more to a process than Python does: uWSGI, daemons, sub-interpreters and limits."""

import sys
from http.client import HTTPConnection
from pathlib import Path

import harness
import pytest
import tslock
from helpers import PATIENCE, run_program, unix_only

WSGI_APP = """
import os, threading, time, tslock

events = []
client = tslock.connect(on_event=events.append if os.environ["LISTEN"] else None)
client.acquire("at import").unlock()
# uWSGI forks without waiting for the GIL, and a worker hangs if another thread had it just then.
while (os.environ["LISTEN"] and len(events) < 3) or threading.active_count() > 2:
    time.sleep(0.01)
time.sleep(0.2)

def application(environ, start_response):
    told = threading.Event()
    client.acquire("job", lock_at_most_for=1.5).on_lost(told.set)
    was_told, began = told.wait(10), time.monotonic()
    client.close()
    start_response("200 OK", [])
    lost = [event.name for event in events if event.kind == "lost"]
    return [f"{was_told} {time.monotonic() - began < 9} {lost}".encode()]
"""


@unix_only
@pytest.mark.parametrize(
    ("flags", "listen"), [([], ""), (["--enable-threads", "--threads", 2], "yes")]
)
def test_a_uwsgi_worker_hears_of_a_loss_and_closes_promptly(server, tmp_path, flags, listen):
    app, port = tmp_path / "app.py", server.free_port()
    app.write_text(WSGI_APP)
    command = [harness.server.program("uwsgi_python3", "uwsgi-plugin-python3"), *flags]
    command += ["--master", "--processes", 2, "--http-socket", f"127.0.0.1:{port}", "--need-app"]
    command += ["--pythonpath", Path(tslock.__file__).parents[1], "--wsgi-file", app]
    command += ["--env", f"TSLOCK_URL={server.url}", "--env", f"LISTEN={listen}"]
    server.run(command, port, proxy=True)
    connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE * 2)
    connection.request("GET", "/")
    with connection.getresponse() as response:
        assert response.read().decode() == f"True True {['job'] if listen else []}"


# Under systemd, python-daemon closes every descriptor without forking.
@unix_only
@pytest.mark.parametrize(("forks", "store"), [(True, "memcached"), (False, "memory")])
def test_a_daemons_own_descriptors_are_left_alone(server, tmp_path, forks, store):
    source = f"""
        import asyncio, daemon, gc, logging, os, sys, threading, tslock, warnings
        logging.disable()
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's, about fork and threads.
        events = []
        client, awaited = tslock.connect(on_event=repr), tslock.aio.connect(on_event=events.append)
        lock = client.acquire("held", lock_at_most_for="1m")
        lock.on_lost(int)

        async def refusal():
            try:
                await awaited.acquire("mine")
                await awaited.acquire("mine")
            except tslock.LockUnavailable as error:
                # A later event would get a loop of its own, just as the daemon closes descriptors.
                while "skipped" not in [event.kind for event in events]:
                    await asyncio.sleep(0.01)
                return error  # Its traceback keeps the closed loop's pipe open.

        kept = asyncio.run(refusal())
        with daemon.DaemonContext(detach_process={forks}, stdout=sys.stdout, stderr=sys.stderr):
            paths = [f"{tmp_path}/{{number}}" for number in range(30)]
            files = [open(path, "w+b", buffering=0) for path in paths]
            del kept, lock
            gc.collect()
            told = threading.Event()
            client.acquire("job", lock_at_most_for=1.5).on_lost(told.set)
            print(told.wait(10), asyncio.run(awaited.execute_with_lock("task", int)).executed)
            client.close()
            asyncio.run(awaited.close())
            del client, awaited
            gc.collect()
            for file, path in zip(files, paths):
                assert os.path.sameopenfile(file.fileno(), os.open(path, os.O_RDONLY))
                assert (file.tell(), os.path.getsize(path)) == (0, 0)
            print("untouched")
    """
    url = server.url if store == "memcached" else "memory:"
    assert run_program(source, url) == "True True\nuntouched\n"


@pytest.mark.parametrize("imported", ["before", "after"])
def test_a_subinterpreter_is_refused_and_the_main_one_works(imported):
    if sys.version_info < (3, 13):
        run = "import _xxsubinterpreters as sub; sub.run_string(sub.create(isolated=False), code)"
    else:
        run = "import _interpreters as sub; sub.run_string(sub.create('legacy'), code)"
    # If the import were allowed, it would take a call to make the interpreter's end abort.
    use = "import tslock; tslock.connect().acquire('job').unlock()"
    inside = f"try: {use}\nexcept ImportError as error: print(error)"
    source = f"""
        {"import tslock" if imported == "before" else ""}
        code = {inside!r}
        {run}
        import tslock
        print(tslock.connect().acquire("job").unlock())
    """
    refusal, hint, unlocked = run_program(source).splitlines()
    assert "sub-interpreter" in refusal
    assert "WSGIApplicationGroup %{GLOBAL}" in hint
    assert unlocked == "True"


NO_MORE_THREADS = """
        import asyncio, logging, os, resource, threading, tslock, tslock.aio
        logging.disable()
        if os.getuid() == 0:
            os.setuid(65534)  # Root has no limit.
        limits = resource.getrlimit(resource.RLIMIT_NPROC)
        forbid = lambda: resource.setrlimit(resource.RLIMIT_NPROC, (0, limits[1]))
"""


@unix_only
def test_a_loss_is_told_when_no_thread_can_be_started():
    source = f"""{NO_MORE_THREADS}
        told, told_on_loop = threading.Event(), asyncio.Event()
        lock = tslock.connect().acquire("job", lock_at_most_for=1)

        async def main():
            awaited = await tslock.aio.connect().acquire("job", lock_at_most_for=1)
            forbid()
            lock.on_lost(told.set)
            awaited.on_lost(told_on_loop.set)
            print(await asyncio.wait_for(told_on_loop.wait(), 10), told.wait(10))

        asyncio.run(main())
    """
    assert run_program(source) == "True True\n"


@unix_only
def test_no_lock_is_taken_until_the_thread_that_reports_losses_can_start():
    source = f"""{NO_MORE_THREADS}
        client, told = tslock.connect(), threading.Event()
        forbid()
        try:
            client.acquire("job")
        except tslock.StoreError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_NPROC, limits)
        client.acquire("job", lock_at_most_for=0.3).on_lost(told.set)
        print(told.wait(10))
    """
    refusal, told = run_program(source).splitlines()
    assert ("could not start its thread" in refusal, told) == (True, "True")
