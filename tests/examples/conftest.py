import itertools
import os

import harness
import pytest
from programs import BUILT, EXAMPLES, Clock, Program


@pytest.fixture
def memcached():
    with harness.start("memcached") as server:
        yield server


@pytest.fixture
def start(memcached):
    """Starts programs that lock in `memcached`. A failed test shows what each one said."""
    started = []
    common = {
        "TSLOCK_URL": memcached.url,
        "PATH": f"{BUILT}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(EXAMPLES / "python"),
        "TZ": "UTC",
    }

    def start(*command, **environment):
        started.append(Program(command, common | environment))
        return started[-1]

    yield start
    for each in started:
        each.kill()
        print(each.process.args, *each.lines, sep="\n    ")


@pytest.fixture
def new_clock(tmp_path):
    numbers = itertools.count()
    return lambda: Clock(tmp_path / f"clock-{next(numbers)}")


@pytest.fixture
def script(tmp_path):
    """Writes a shell script that works in `tmp_path`, to stand for a user's program."""

    def script(name, text):
        (tmp_path / name).write_text(f"#!/bin/sh\ncd '{tmp_path}'\n{text}\n")
        (tmp_path / name).chmod(0o755)

    return script
