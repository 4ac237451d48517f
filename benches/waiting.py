"""Processes that take turns on one lock: how evenly, how quickly, and at what cost to the store.

Usage: make bench-python
"""

import contextlib
import functools
import itertools
import multiprocessing
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import harness
import psycopg
import redis
import tslock

HOLD_SECONDS = 0.002
START_UP_SECONDS = 3.0
SECONDS = 5.0

# Connects to a URL, and gives a way to hold the lock.
Contender = Callable[[str], Callable[[], contextlib.AbstractContextManager[object]]]


class Turn(NamedTuple):
    began: float
    ended: float
    process: int


def fair(url: str) -> Callable[[], tslock.Lock]:
    return functools.partial(tslock.connect(url).acquire, "bench", fair=True, wait="forever")


def redis_py(url: str) -> Callable[[], contextlib.AbstractContextManager[object]]:
    return functools.partial(redis.from_url(url).lock, "bench", timeout=30)


def advisory(url: str) -> Callable[[], contextlib.AbstractContextManager[object]]:
    connection = psycopg.connect(url, autocommit=True)

    @contextlib.contextmanager
    def hold() -> Iterator[None]:
        connection.execute("SELECT pg_advisory_lock(1)")
        yield
        connection.execute("SELECT pg_advisory_unlock(1)")

    return hold


def take_turns(contender: Contender, url: str, until: float, process: int) -> list[Turn]:
    hold, turns = contender(url), []
    while time.monotonic() < until:
        with hold():
            began = time.monotonic()
            time.sleep(HOLD_SECONDS)
            turns.append(Turn(began, time.monotonic(), process))
    return turns


def contend(contender: Contender, url: str, processes: int) -> str:
    """A row of the table. It counts from when every process has had time to start waiting."""
    start = time.monotonic() + START_UP_SECONDS
    work = functools.partial(take_turns, contender, url, start + SECONDS)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("fork")) as pool:
        results = pool.map(work, range(processes))
        time.sleep(start - time.monotonic())
        before = commands(url)
        time.sleep(SECONDS)
        spent = commands(url) - before
        turns = sorted(turn for own in results for turn in own if 0 < turn.began - start < SECONDS)
    counts = Counter(turn.process for turn in turns)
    fewest, most = (extreme(counts[it] for it in range(processes)) for extreme in (min, max))
    gap = statistics.median(b.began - a.ended for a, b in itertools.pairwise(turns))
    load = f"{spent / len(turns):.1f}" if spent else ""
    return f"{processes} | {fewest} to {most} | {gap * 1000:.2f} ms | {load}"


def commands(url: str) -> int:
    """How many Redis has run, those inside scripts too. PostgreSQL keeps no such count."""
    is_redis = url.startswith("redis")
    return int(redis.from_url(url).info()["total_commands_processed"]) if is_redis else 0


def main() -> None:
    print("| Lock | Processes | Turns each | Median hand-over | Commands for each |")
    print("|---|--:|--:|--:|--:|")
    cases: list[tuple[str, str, Contender, int]] = [
        ("pg_advisory_lock", "postgres", advisory, 10),
        ("tslock on PostgreSQL", "postgres", fair, 10),
        ("redis-py's Lock", "redis", redis_py, 10),
        ("tslock on Redis", "redis", fair, 10),
        ("tslock on Redis", "redis", fair, 100),
        ("tslock on memcached", "memcached", fair, 10),
    ]
    for name, kind, contender, processes in cases:
        with harness.start(kind) as server:
            print(f"| {name} | {contend(contender, server.url, processes)} |", flush=True)


if __name__ == "__main__":
    main()
