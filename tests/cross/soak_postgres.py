"""Two things that befall a PostgreSQL, and must not make a job run twice."""

import contextlib
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import harness
import tslock
from harness.postgres import tool

from . import holders
from .holders import COMMAND, wait_until


def test_results_that_an_outage_delayed_are_stored_before_a_waiter_takes_over():
    jobs, starts, may_end = [f"job-{number}" for number in range(20)], [], threading.Event()

    def call(url, job):
        def task():
            starts.append(job)
            may_end.wait(300)

        with contextlib.closing(tslock.connect(url)) as client:
            return client.execute_with_lock(job, task, once="v1", attempts=3, wait="3m")

    with harness.start("postgres") as server, ThreadPoolExecutor(2 * len(jobs)) as threads:
        firsts = [threads.submit(call, server.url, job) for job in jobs]
        assert wait_until(lambda: len(starts) == len(jobs))
        waiters = [threads.submit(call, server.url, job) for job in jobs]
        # Shortly before a renewal, so that the leases and their grace end during the outage.
        time.sleep(7)
        server.kill()
        time.sleep(2)
        may_end.set()
        time.sleep(33)
        server.restart()

        assert [(it.result().executed, it.result().is_failure) for it in firsts] == [
            (True, False)
        ] * len(jobs)
        assert [it.result().reason for it in waiters] == ["done"] * len(jobs)
    assert Counter(starts) == Counter(jobs)


def count_connections(url):
    """As an application would, on a connection of its own. `None` if that is refused."""
    query = "SELECT count(*) FROM pg_stat_activity WHERE usename = current_user"
    done = subprocess.run([tool("psql"), "-XAt", "-c", query, url], capture_output=True, text=True)
    return int(done.stdout) if done.returncode == 0 else None


def test_more_waiting_commands_than_connections_harm_neither_application_nor_holder(tmp_path):
    repeats = tmp_path / "repeats"
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(harness.start("postgres")).url
        holder = stack.enter_context(holders.start("command", url))
        assert holder.run("migrate", once="v1", lease=120) == "started v1 1"

        # They all start at one moment, as under cron.
        words = ["sh", "-c", 'read -r _; exec "$@"', "sh", COMMAND, "run", "migrate", "--once=v1"]
        waiters = [holders.Child([*words, "--", "touch", repeats], url) for _ in range(110)]
        for waiter in waiters:
            stack.callback(waiter.close)
            waiter.process.stdin.close()
        counts, began = {}, time.monotonic()
        while (elapsed := time.monotonic() - began) < 45:
            counts[round(elapsed, 1)] = count_connections(url)
            time.sleep(0.2)
        print(f"\nconnections, as the application saw them, by second: {counts}")

        assert [it.errors() for it in waiters if it.process.poll() is not None] == []
        assert holder.finish("succeed") == "ended"
        assert {it.ending({0: "skipped"}) for it in waiters} == {"skipped"}
    assert not repeats.exists()
    # A waiter keeps its connection for its first half second, so the burst can fill the server.
    settled = [count for elapsed, count in counts.items() if elapsed > 15]
    assert settled and None not in settled
