import re
import socket
import subprocess

import pytest
from programs import ROOT


def test_make_demo_runs_each_tick_once_through_a_crash_and_stops():
    # With no time limit, since it may have everything to build.
    shown = subprocess.check_output(["make", "--no-print-directory", "demo"], cwd=ROOT, text=True)
    header, *rows = [re.split(r"\s{2,}", line) for line in shown.splitlines()[-5:]]
    assert header == ["tick", "python", "node", "command"]
    assert [sorted(row) for row in rows] == [
        ["1", "ran", "skipped", "skipped"],
        ["2", "ran, KILLED", "skipped", "skipped"],
        ["-", "3", "ran", "skipped"],
        ["-", "4", "ran", "skipped"],
    ]

    port = re.search(r"memcached://127.0.0.1:(\d+)", shown)[1]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(port)))
