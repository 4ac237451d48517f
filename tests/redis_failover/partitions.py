"""Cuts a Redis primary off from the majority, under Sentinel and in a cluster.

Run it as `unshare --map-root-user --net python3 partitions.py TSLOCK`, as `make soak-redis` does.
That network is then the router between two more: `near` has the primary and one voter, and `far`
the rest. A client on the router itself reaches both sides of the cut.
"""

import contextlib
import itertools
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

TSLOCK = sys.argv[1]
NEAR, FAR = "10.9.1.2", "10.9.2.2"


def sh(*words):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout


def until(what, is_so):
    give_up = time.monotonic() + 90
    while not is_so():
        assert time.monotonic() < give_up, f"gave up waiting until {what}"
        time.sleep(0.1)


def ask(node, *words):
    command = ["redis-cli", "-h", node[0], "-p", str(node[1]), *map(str, words)]
    return subprocess.run(command, check=False, capture_output=True, text=True).stdout


class Network:
    def __init__(self, cleanup):
        self.cleanup, self.entrances = cleanup, {None: []}
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        for number, side in enumerate((NEAR, FAR)):
            keeper = self.start(None, "unshare", "--net", "sleep", "infinity").pid
            until("it has a network", lambda it=keeper: "sleep" in sh("cat", f"/proc/{it}/comm"))
            inside = self.entrances[side] = ["nsenter", "--target", keeper, "--net"]
            link, router = f"side{number}", side[:-1] + "1"
            sh("ip", "link", "add", link, "type", "veth", "peer", "name", "out", "netns", keeper)
            cleanup.callback(sh, "ip", "link", "delete", link)
            for where, name, address in ([], link, router), (inside, "out", side):
                sh(*where, "ip", "address", "add", f"{address}/24", "dev", name)
                sh(*where, "ip", "link", "set", name, "up")
                sh(*where, "ip", "link", "set", "lo", "up")
            sh(*inside, "ip", "route", "add", "default", "via", router)
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")

    def start(self, side, *words):
        command = list(map(str, [*self.entrances[side], *words]))
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process

    def redis(self, node, *lines, is_sentinel=False):
        folder = self.folder / f"{node[0]}-{node[1]}"
        folder.mkdir()
        settings = [f"bind {node[0]}", f"port {node[1]}", f"dir {folder}", "protected-mode no"]
        data = [] if is_sentinel else ['save ""', "repl-diskless-sync-delay 0"]
        (folder / "conf").write_text("\n".join([*settings, *data, *lines]))
        self.start(node[0], "redis-server", folder / "conf", *["--sentinel"] * is_sentinel)
        until("it listens", lambda: "PONG" in ask(node, "PING"))

    @contextlib.contextmanager
    def cut(self):
        sh("nft", "add table ip cut { chain out { type filter hook forward priority 0; drop; }; }")
        try:
            yield
        finally:
            sh("nft", "delete table ip cut")


def sentinels(network):
    primary, watchers = (NEAR, 6379), [(NEAR, 26379), (FAR, 26379), (FAR, 26380)]
    network.redis(primary)
    network.redis((FAR, 6379), f"replicaof {NEAR} 6379")
    until("the replica is in step", lambda: "state=online" in ask(primary, "INFO"))
    watch = f"sentinel monitor locks {NEAR} 6379 2", "sentinel down-after-milliseconds locks 5000"
    for node in watchers:
        network.redis(node, *watch, "sentinel failover-timeout locks 10000", is_sentinel=True)
    until(
        "the sentinels know everyone",
        lambda: all("slaves=1,sentinels=3" in ask(node, "INFO") for node in watchers),
    )
    return f"redis+sentinel://{','.join(f'{host}:{port}' for host, port in watchers)}/locks"


def cluster(network):
    """The first node has nearly every slot, and the stock node timeout."""
    primaries, replica = [(NEAR, 7000), (FAR, 7001), (FAR, 7002)], (FAR, 7003)
    nodes = [*primaries, replica]
    for epoch, node in enumerate(nodes, 1):
        network.redis(node, "cluster-enabled yes")
        ask(node, "CLUSTER", "SET-CONFIG-EPOCH", epoch)
    for node, slots in zip(primaries, [(2, 16383), (0, 0), (1, 1)], strict=True):
        ask(node, "CLUSTER", "ADDSLOTSRANGE", *slots)
        ask(replica, "CLUSTER", "MEET", *node)
    first = ask(primaries[0], "CLUSTER", "MYID").strip()
    until("the replica follows", lambda: "OK" in ask(replica, "CLUSTER", "REPLICATE", first))

    def is_ready(node):
        ask(primaries[0], "SET", "other", 1)
        return "state:ok" in ask(node, "CLUSTER", "INFO") and "7003" in ask(
            node, "CLUSTER", "SLOTS"
        )

    until("every node knows the replica", lambda: all(map(is_ready, nodes)))
    return f"redis+cluster://{','.join(f'{host}:{port}' for host, port in primaries)}"


def a_holder_beside_the_old_primary_stops_before_its_rival_starts(network, url):
    beats, rival = network.folder / "beats", network.folder / "rival"
    beat = f"while date +%s.%N >> {beats}; do sleep 0.1; done"
    holder = network.start(NEAR, TSLOCK, "--url", url, "run", "job", "--", "sh", "-c", beat)
    until("the holder runs", beats.exists)
    time.sleep(1)
    with network.cut():
        cut_at = time.time()
        take = TSLOCK, "--url", url, "run", "job", "--", "sh", "-c", f"date +%s.%N > {rival}"
        until("the rival runs", lambda: network.start(FAR, *take).wait() == 0 and rival.exists())
        time.sleep(1)
        stopped, started = (float(it.read_text().split()[-1]) - cut_at for it in (beats, rival))
        print(f"the holder stopped {stopped:.1f} s after the cut; its rival began at {started:.1f}")
        assert stopped < started
        assert holder.wait(30) == 124


def clients_on_each_side_and_on_both_repeat_no_key(network, url):
    runs, is_over = network.folder / "runs", threading.Event()
    runs.touch()

    def run(side, name, key):
        once = TSLOCK, "--url", url, "run", name, "--once", key, "--wait", "1s"
        note = f"echo {name} {key} $TSLOCK_ATTEMPT >> {runs}"
        network.start(side, *once, "--", "sh", "-c", note).wait()

    def work(side, name):
        for key in itertools.takewhile(lambda _: not is_over.wait(0.05), itertools.count()):
            run(side, name, key)

    def goes_on(*names):
        before = Counter(runs.read_text().split())
        for name in names:
            enough = before[name] + 3
            until(f"{name} goes on", lambda it=name, n=enough: runs.read_text().count(it) >= n)

    sides = {"near": NEAR, "far": FAR, "both": None}
    workers = [threading.Thread(target=work, args=(side, name)) for name, side in sides.items()]
    try:
        for worker in workers:
            worker.start()
        goes_on(*sides)
        with network.cut():
            until("the replica takes over", lambda: is_primary(FAR))
            goes_on("far", "both")
        goes_on(*sides)
    finally:
        is_over.set()
        for worker in workers:
            worker.join()
    done = runs.read_text().splitlines()
    for line in done:
        run(FAR, *line.split()[:2])
    repeated = runs.read_text().splitlines()[len(done) :]
    # A run that the cut left with no stored result rightly runs again, as its second attempt.
    forgotten = [line for line in repeated if line.endswith(" 1")]
    print(f"{len(done)} keys; run again: {repeated}")
    assert not forgotten


def is_primary(host):
    return any(ask((host, port), "ROLE").startswith("master") for port in (6379, 7003))


for topology, scene in itertools.product(
    (sentinels, cluster),
    (
        a_holder_beside_the_old_primary_stops_before_its_rival_starts,
        clients_on_each_side_and_on_both_repeat_no_key,
    ),
):
    print(f"{topology.__name__}: {scene.__name__}", flush=True)
    with contextlib.ExitStack() as stack:
        own = Network(stack)
        scene(own, topology(own))
