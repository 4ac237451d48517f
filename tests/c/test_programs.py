"""Runs the cases in this folder's C and C++ programs, one by one and then under valgrind."""

import functools
import re
import subprocess
import threading
from pathlib import Path

import harness
import pytest

HERE = Path(__file__).parent
CASES = {
    source.name: cases
    for source in sorted(HERE.glob("*.c*"))
    if (cases := re.findall(r"^CASE\((\w+)\)", source.read_text(), re.MULTILINE))
}


@pytest.fixture(scope="session")
def built(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    return functools.cache(
        lambda source: installed.compile(HERE / source, folder / f"{source}.out")
    )


def drive(server, *command):
    """Runs a program, and does to the server what each line of its output asks."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env={"TSLOCK_URL": server.url}, **pipes) as running:
        watchdog = threading.Timer(300, running.kill)
        watchdog.start()
        try:
            for method in running.stdout:
                getattr(server, method.strip())()
                print(file=running.stdin, flush=True)
        finally:
            watchdog.cancel()
    assert running.returncode == 0


@pytest.mark.parametrize(("source", "case"), [(s, case) for s in CASES for case in CASES[s]])
def test_case(built, server, source, case):
    drive(server, built(source), case)


@pytest.mark.parametrize("source", CASES)
def test_clean_under_valgrind(built, server, valgrind, source):
    drive(server, *valgrind, built(source), *CASES[source])


@pytest.mark.parametrize("source", ["calls.c", "callbacks.c", "jobs.c", "wrapper.cpp"])
def test_a_program_built_with_the_last_releases_headers_works(installed, server, tmp_path, source):
    """So these four must keep to the calls of that release."""
    headers, used = HERE / "last-release", tmp_path / "headers.d"
    old = installed.compile(HERE / source, tmp_path / "old", f"-I{headers}", "-MMD", "-MF", used)
    assert "last-release/tslock.h" in used.read_text()
    drive(server, old, *CASES[source])


@pytest.mark.parametrize(
    "kind", ["memcached-tls", "memcached-unix", "redis", "redis-tls", "postgres", "couchbase"]
)
def test_no_other_store_raises_sigpipe(built, kind):
    with harness.start(kind) as server:
        drive(server, built("hosts.c"), "a_server_that_hangs_up_raises_no_sigpipe")


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_a_lock_goes_on_renewing_after_dlclose(installed, server, tmp_path, static):
    plugin = tmp_path / "plugin.so"
    installed.compile(HERE / "plugin.c", plugin, "-shared", "-fPIC", static=static)
    installed.run("cc", HERE / "loader.c", "-ldl", "-o", tmp_path / "loader")
    drive(server, tmp_path / "loader", plugin)
    pinned = plugin if static else installed.lib / "libtslock.so"
    assert "NODELETE" in installed.run("readelf", "--dynamic", pinned)
