"""How the calls that touch many keys grow with their number.

Usage: make bench-python
"""

import logging
import statistics
import timeit
from collections.abc import Callable

import harness
import tslock

ROUND_TRIP_SECONDS = 0.05


def seconds(call: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(call, number=1, repeat=5))


def listing(kind: str) -> str:
    with harness.start(kind) as server, tslock.connect(server.url, timeout="1m") as client:
        times = []
        for first, last in ((0, 1000), (1000, 10_000)):
            for number in range(first, last):
                client.acquire(f"job-{number}", lock_at_most_for="1h")
            if len(client.list()) != last:
                raise SystemExit("the list is incomplete")
            times.append(seconds(client.list))
    return f"{times[1] / times[0]:.1f}\N{MULTIPLICATION SIGN}"


def from_afar(kind: str) -> str:
    """In round trips: the time that a slow relay adds, over its delay."""
    with harness.start(kind) as server, tslock.connect(server.url) as near:
        for number in range(1000):
            near.execute_with_lock(f"job-{number}", lambda: None, keep_for="1h")
        for _ in range(999):
            near.acquire("pool", slots=1000, lock_at_most_for="1h")
        far = tslock.connect(server.relay.url, timeout="1m")
        calls: list[Callable[[], object]] = [far.check, lambda: far.acquire("pool", slots=1000)]
        trips = []
        for call in calls:
            times = []
            for delay in (0, 0, ROUND_TRIP_SECONDS):
                server.relay.delay_replies(delay)
                started = timeit.default_timer()
                result = call()
                times.append(timeit.default_timer() - started)
                if isinstance(result, tslock.Lock):
                    result.unlock()
            trips.append(f"{(times[2] - times[1]) / ROUND_TRIP_SECONDS:.0f}")
        server.relay.heal()
    return " | ".join(trips)


def main() -> None:
    # Closing a client warns of each lock that it still holds.
    logging.disable(logging.WARNING)
    print("| Store | `list` of 10,000, beside 1,000 | `check` of 1,000 | The last of 1,000 slots |")
    print("|---|--:|--:|--:|")
    for kind in ("redis", "postgres", "postgres-pgbouncer"):
        print(f"| {kind} | {listing(kind)} | {from_afar(kind)} |", flush=True)


if __name__ == "__main__":
    main()
