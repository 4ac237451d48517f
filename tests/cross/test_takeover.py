"""Replicas in different languages get every occurrence done, though some die halfway."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import harness
import pytest
import tslock

from . import holders

STORES = ("memcached", "redis", "postgres")
LANGUAGES = ("python", "node", "command")
OCCURRENCES = 30


def call(replica, key):
    """One replica's call for an occurrence, whose task succeeds if it is started."""
    answer = replica.run("report", once=key, attempts=2, wait=holders.PATIENCE)
    if answer.startswith("started"):
        assert replica.finish("succeed") == "ended"
    return answer


def play(store):
    """Gives each occurrence's answers, and then the job's history."""
    with contextlib.ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(len(LANGUAGES)))
        url = stack.enter_context(harness.start(store)).url
        replicas = [stack.enter_context(holders.start(it, url)) for it in LANGUAGES]
        answers = []
        for number in range(OCCURRENCES):
            key = f"day-{number}"
            victim = replicas[number // 3 % len(replicas)] if number % 3 == 2 else None
            if victim:
                first = holders.insist_on_running(victim, "report", once=key, attempts=2)
                assert first == f"started {key} 1"
            calls = [threads.submit(call, it, key) for it in replicas if it is not victim]
            if victim:
                time.sleep(0.1)
                victim.kill()
                calls.append(threads.submit(call, victim, key))
            answers.append(sorted(it.result() for it in calls))
        return answers, tslock.connect(url, timeout="20s").history("report")


@pytest.fixture(scope="module")
def plays():
    # Side by side, since most of the time goes into waiting for dead replicas' leases.
    with ThreadPoolExecutor(len(STORES)) as threads:
        return {store: threads.submit(play, store) for store in STORES}


@pytest.mark.parametrize("store", STORES)
def test_each_occurrence_succeeds_once_though_every_third_kills_its_replica(plays, store):
    answers, history = plays[store].result()
    expected, runs = [], []
    for number in range(OCCURRENCES):
        key, attempt = f"day-{number}", 2 if number % 3 == 2 else 1
        expected.append(["skipped done", "skipped done", f"started {key} {attempt}"])
        runs += [(key, 1, "crashed")] * (attempt - 1) + [(key, attempt, "succeeded")]
    assert answers == expected
    assert [(run.occurrence, run.attempt, run.result) for run in history] == runs[::-1][:20]
