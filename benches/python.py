"""Lock plus unlock from Python, beside its peers and a bare socket, in pairs per second.

Usage: make bench-python
"""

import json
import socket
import time
from collections.abc import Callable

import harness
import pylibmc
import redis
import sherlock
import tslock
from tooz import coordination

ROUNDS = 15
TURNS = 60
PAIRS_PER_TURN = 50

BARE_MEMCACHED = {b"add bare 0 30 1\r\nx\r\n": b"STORED\r\n", b"delete bare\r\n": b"DELETED\r\n"}
BARE_REDIS = {b"SET bare x NX PX 30000\r\n": b"+OK\r\n", b"DEL bare\r\n": b":1\r\n"}

# Locks and unlocks once, and says whether both worked.
Pair = Callable[[], bool]


def tslock_pair(url: str) -> Pair:
    client = tslock.connect(url)

    def pair() -> bool:
        lock = client.try_lock("bench", lock_at_most_for=30)
        return lock is not None and lock.unlock()

    return pair


def sherlock_pair(port: int) -> Pair:
    client = pylibmc.Client([f"127.0.0.1:{port}"], binary=True, behaviors={"tcp_nodelay": True})
    lock = sherlock.MCLock("sherlock", client=client, expire=30)
    # Its release raises if it fails.
    return lambda: bool(lock.acquire(blocking=False)) and lock.release() is None


def tooz_pair(port: int) -> Pair:
    coordinator = coordination.get_coordinator(f"memcached://127.0.0.1:{port}", b"bench")
    coordinator.start()
    lock = coordinator.get_lock(b"tooz")
    return lambda: bool(lock.acquire(blocking=False) and lock.release())


def redis_pair(port: int) -> Pair:
    lock = redis.Redis("127.0.0.1", port).lock("redis-py", timeout=30)
    # Its release raises if it fails.
    return lambda: bool(lock.acquire(blocking=False)) and lock.release() is None


def socket_pair(port: int, replies: dict[bytes, bytes]) -> Pair:
    """The least that any client could do: two fixed requests, each with its expected reply."""
    connection = socket.create_connection(("127.0.0.1", port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def pair() -> bool:
        for request, reply in replies.items():
            connection.sendall(request)
            if connection.recv(64) != reply:
                return False
        return True

    return pair


def take_turn(pair: Pair) -> float:
    started = time.perf_counter()
    for _ in range(PAIRS_PER_TURN):
        if not pair():
            raise SystemExit("a lock or an unlock failed")
    return time.perf_counter() - started


def run_round(contenders: list[Pair]) -> list[float]:
    """Turns are short, so that a change in the machine's load falls on every contender."""
    turns = [list(map(take_turn, contenders)) for _ in range(TURNS)]
    return [TURNS * PAIRS_PER_TURN / sum(seconds) for seconds in zip(*turns, strict=True)]


def compare(case: str, ours: Pair, peers: dict[str, Pair]) -> None:
    _warm_up, *rounds = [run_round([ours, *peers.values()]) for _ in range(1 + ROUNDS)]
    our_rates, *their_rates = zip(*rounds, strict=True)
    for beside, theirs in zip(peers, their_rates, strict=True):
        print(json.dumps({"case": case, "beside": beside, "ours": our_rates, "theirs": theirs}))


def main() -> None:
    # With one thread, no contender's connection lands on a better-placed one.
    with harness.start("memcached", "-t", "1") as server:
        [port] = server.addresses
        peers = {
            "a bare socket": socket_pair(port, BARE_MEMCACHED),
            "sherlock on pylibmc": sherlock_pair(port),
            "tooz": tooz_pair(port),
        }
        compare("Python, memcached", tslock_pair(server.url), peers)
    with harness.start("redis") as server:
        [port] = server.addresses
        peers = {
            "a bare socket": socket_pair(port, BARE_REDIS),
            "redis-py's Lock, with hiredis": redis_pair(port),
        }
        compare("Python, Redis", tslock_pair(server.url), peers)


if __name__ == "__main__":
    main()
