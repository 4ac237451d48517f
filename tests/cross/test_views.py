"""On every store, `list`, `history` and `check` tell apart what became of each language's jobs."""

import contextlib
import json
import subprocess

import pytest
import tslock

from . import holders
from .holders import COMMAND, LANGUAGES

# What happens to a job, its run's result, and its state.
FATES = {
    "succeed": ("succeeded", "ok"),
    "fail": ("failed", "failed"),
    "die": ("crashed", "failed"),
    "stop": ("succeeded", "overdue"),
    "linger": ("running", "running"),
}
JOBS = {f"{language}-{fate}": (language, fate) for language in LANGUAGES for fate in FATES}
FAILURE_DETAILS = {
    "command": "exit 1",
    "c": "returned 1",
    "python": "ArithmeticError",
    "node": "RangeError",
}


def start_jobs(holder):
    """Leaves the last one running."""
    for fate in ("succeed", "fail", "stop"):
        # The one that stops is due every second, and is never called again.
        occurrence = {"schedule": "* * * * * *"} if fate == "stop" else {"once": "v1"}
        assert holder.run(f"{holder.name}-{fate}", **occurrence).startswith("started")
        assert holder.finish("fail" if fate == "fail" else "succeed") == "ended"
    assert holders.insist_on_running(holder, f"{holder.name}-die", once="v1") == "started v1 1"
    holder.kill()
    assert holder.run(f"{holder.name}-linger", once="v1") == "started v1 1"


@pytest.fixture(scope="module")
def client(url, everyone):
    for holder in everyone.values():
        start_jobs(holder)
    with contextlib.closing(tslock.connect(url, timeout="20s")) as client:
        assert holders.wait_until(lambda: not any(client.status(f"{it}-die") for it in LANGUAGES))
        stopped = [f"{language}-stop" for language in LANGUAGES]
        holders.wait_until(
            lambda: all(job.state == "overdue" for job in client.check(stopped, late_after="1ms"))
        )
        yield client


def view(url, *words, status=0):
    command = [COMMAND, *words, "--json", f"--url={url}", "--timeout=20s"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def test_list(url, client):
    expected = {
        name: (language if fate == "linger" else None, FATES[fate][0])
        for name, (language, fate) in JOBS.items()
    }
    rows = view(url, "list")
    assert {it["name"]: (it["holder"], it["last_run"]["result"]) for it in rows} == expected
    assert {it.name: (it.holder, it.last_run.result) for it in client.list()} == expected


def test_history(url, client):
    for name, (language, fate) in JOBS.items():
        [run] = client.history(name)
        assert (run.holder, run.result) == (language, FATES[fate][0])
        assert (run.finished_at is None) == (fate in ("die", "linger"))
    for language, detail in FAILURE_DETAILS.items():
        assert [run["detail"] for run in view(url, "history", f"{language}-fail")] == [detail]
    assert client.history("never") == view(url, "history", "never") == []


def test_check(url, client):
    expected = {name: FATES[fate][1] for name, (_, fate) in JOBS.items()}
    assert {it.name: it.state for it in client.check(late_after="1ms")} == expected
    rows = view(url, "check", *JOBS, "never", "--late-after=1ms", status=1)
    assert {it["name"]: it["state"] for it in rows} == {**expected, "never": "unknown"}
    healthy = [name for name, state in expected.items() if state in ("ok", "running")]
    assert len(view(url, "check", *healthy)) == len(healthy)
