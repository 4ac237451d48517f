import re
import socket
import subprocess

import pytest
from programs import ROOT


def test_make_demo_takes_over_from_a_failure_and_a_crash_and_stops():
    # With no time limit, since it may have everything to build.
    shown = subprocess.check_output(["make", "--no-print-directory", "demo"], cwd=ROOT, text=True)
    table, history = [
        [re.split(r"\s{2,}", line) for line in part.splitlines()]
        for part in shown.split("\n\n")[-2:]
    ]
    assert table[0] == ["due", "python", "node", "command"]
    assert [sorted(row[1:]) for row in table[1:]] == [
        ["ran", "skipped", "skipped"],
        ["ran, FAILED", "skipped", "took over"],
        ["ran, KILLED", "skipped", "took over"],
    ]
    results = [row[1].split()[1] for row in history[2:]]
    assert results == ["succeeded", "crashed", "succeeded", "failed", "succeeded"]

    port = re.search(r"memcached://127.0.0.1:(\d+)", shown)[1]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(port)))
