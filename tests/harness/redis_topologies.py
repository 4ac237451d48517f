"""Redis behind sentinels, and as a cluster. Both use TLS, logins and the least rights.

With the argument `failover` they have spare nodes, and take over from a silent one in two seconds.
The server's `restart` is then a failover. A test reaches single nodes through its `nodes`.
"""

import itertools
import signal
import ssl
import time

from .memcached import LOGIN, PASSWORD, USER
from .redis import HISTORY_RIGHTS, RIGHTS, redis_server
from .redis_relay import TopologyRelay
from .relay import connect
from .server import kind

ADMIN_PASSWORD = "admin"
# No more than docs/redis.md asks for.
CLUSTER_RIGHTS = "+cluster|slots +asking"
SENTINEL_RIGHTS = (
    "+sentinel|get-master-addr-by-name +sentinel|master +sentinel|sentinels +subscribe &*"
)
SERVICE = "locks"
SLOTS = 16384


def until(what, is_so):
    give_up = time.monotonic() + 90
    while not (answer := is_so()):
        if time.monotonic() > give_up:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.1)
    return answer


def read_reply(replies):
    line = replies.readline().decode().strip()
    if line[:1] == "*":
        return "\n".join(read_reply(replies) for _ in range(int(line[1:])))
    if line[:1] == "$" and line != "$-1":
        return replies.read(int(line[1:]) + 2).decode().strip()
    return line[1:]


class Nodes:
    """Each is known by its port."""

    def __init__(self, server, mode):
        self.server, self.has_spares = server, mode == "failover"
        self.patience_ms = 2000 if self.has_spares else 60_000
        self.authority, self.chain, self.key = server.certificates()
        self.tls = ssl.create_default_context(cafile=self.authority)
        self.processes, self.down = {}, set()
        self._keys, self._faults = itertools.count(), itertools.cycle((self.kill, self.freeze))
        server.nodes, server.relay_class = self, TopologyRelay
        server.restart = self.fail_over if self.has_spares else self.restart

    def add(self, rights, *lines, is_sentinel=False):
        port = self.server.free_port()
        folder = self.server.folder / str(port)
        folder.mkdir()
        settings = [
            *("bind 127.0.0.1", "port 0", f"tls-port {port}", f"dir {folder}"),
            *(f"tls-cert-file {self.chain}", f"tls-key-file {self.key}", "tls-auth-clients no"),
            *(f"tls-ca-cert-file {self.authority}", "tls-replication yes"),
            f"user default on >{ADMIN_PASSWORD} ~* &* +@all",
            f"user {USER} on >{PASSWORD} {rights}",
            *lines,
        ]
        (folder / "redis.conf").write_text("\n".join(settings) + "\n")
        command = [redis_server(), folder / "redis.conf", *["--sentinel"] * is_sentinel]
        # A sentinel that has been frozen does nothing for 30 s, so the server's faults spare it.
        self.processes[port] = self.server.run(command, port, proxy=is_sentinel)
        return port

    def add_data_node(self, rights, *lines):
        rights = f"{RIGHTS} {HISTORY_RIGHTS} +wait +info {rights}"
        replication = f"masterauth {ADMIN_PASSWORD}", "repl-diskless-sync-delay 0"
        return self.add(rights, 'save ""', *replication, *lines)

    def ask(self, port, *words):
        """A command's reply as text, with a line for each item of a list."""
        with (
            self.tls.wrap_socket(connect(port), server_hostname="localhost") as connection,
            connection.makefile("rb") as replies,
        ):
            for command in ("AUTH", ADMIN_PASSWORD), words:
                connection.sendall(" ".join(map(str, command)).encode() + b"\r\n")
                reply = read_reply(replies)
        return reply

    def kill(self, port):
        self.down.add(port)
        self.processes[port].kill()

    def freeze(self, port):
        self.down.add(port)
        self.processes[port].signal(signal.SIGSTOP)

    def revive(self, port):
        process = self.processes[port]
        if process.popen.poll() is None:
            process.signal(signal.SIGCONT)
        else:
            process.start()
        self.down.discard(port)

    def restart(self):
        self.server.restart_processes()
        self.settle()

    def fail_over(self):
        """Replaces some primary, killing and freezing it by turns."""
        self.settle()
        self.replace_primary(next(self._keys))

    def replace_primary(self, key):
        """Returns once the old one has rejoined as a replica."""
        old = self.primary(key)
        next(self._faults)(old)
        self.await_successor(key, old)
        self.revive(old)
        self.ask(old, "ACL SETUSER default +psync +sync")
        self.settle()

    def cut_off_replica(self, key):
        """The key's primary goes on, but its replica gets no more writes."""
        primary = self.primary(key)
        self.ask(primary, "ACL SETUSER default -psync -sync")
        self.ask(primary, "CLIENT KILL TYPE replica")

    def await_successor(self, key, old):
        until("another node takes over", lambda: self.primary(key) != old)

    def replica(self, key):
        return int(self.ask(self.primary(key), "ROLE").split()[3])

    def kill_voters(self, key):
        """Leaves a minority of those who decide a failover, and the key's primary."""
        primary = self.primary(key)
        for port in [port for port in self.voters() if port != primary][-2:]:
            self.kill(port)

    def has_replica(self, port):
        # A replica counts for WAIT only once it has acknowledged something.
        info = self.ask(port, "INFO", "replication")
        if "state=online" in info and "state=online,offset=0," not in info:
            return True
        self.ask(port, "PUBLISH", "harness", "ping")
        return False


class Sentinels(Nodes):
    def set_up(self):
        first = self.add_data_node("+role")
        self.data = [first, self.add_data_node("+role", f"replicaof 127.0.0.1 {first}")]
        until("the replica is in step", lambda: self.has_replica(first))
        count = 3 if self.has_spares else 1
        lines = [
            f"sentinel monitor {SERVICE} 127.0.0.1 {first} {count // 2 + 1}",
            f"sentinel auth-pass {SERVICE} {ADMIN_PASSWORD}",
            f"sentinel sentinel-pass {ADMIN_PASSWORD}",
            f"sentinel down-after-milliseconds {SERVICE} {self.patience_ms}",
            f"sentinel failover-timeout {SERVICE} 3000",
        ]
        self.sentinels = [self.add(SENTINEL_RIGHTS, *lines, is_sentinel=True) for _ in range(count)]
        self.settle()

    def primary(self, _key):
        sentinel = next(port for port in self.sentinels if port not in self.down)
        return int(self.ask(sentinel, "SENTINEL", "get-master-addr-by-name", SERVICE).split()[1])

    def voters(self):
        return self.sentinels

    def hand_over(self, key):
        """A planned failover, led by the last sentinel that clients would ask."""
        old, command = self.primary(key), (self.sentinels[-1], "SENTINEL", "FAILOVER", SERVICE)
        until("the failover begins", lambda: self.ask(*command) == "OK")
        self.await_successor(key, old)

    def settle(self):
        """Waits until a failover could succeed."""

        def is_ready(sentinel):
            replicas = self.ask(sentinel, "SENTINEL", "replicas", SERVICE)
            quorum = self.ask(sentinel, "SENTINEL", "ckquorum", SERVICE)
            return "flags\nslave\n" in replicas and "status\nok" in replicas and "OK 3" in quorum

        until("the replica is in step", lambda: self.has_replica(self.primary(None)))
        if self.has_spares:
            until("the sentinels know everyone", lambda: all(map(is_ready, self.sentinels)))


class Cluster(Nodes):
    def set_up(self):
        self.buses = {}
        ports = [self._add() for _ in range(6 if self.has_spares else 3)]
        for number, port in enumerate(ports[:3]):
            first, end = SLOTS * number // 3, SLOTS * (number + 1) // 3
            self.ask(port, "CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for number, port in enumerate(ports):
            self.ask(port, "CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, port in enumerate(ports):
            for other in ports[:number]:
                self.ask(port, "CLUSTER", "MEET", "127.0.0.1", other, self.buses[other])
        for primary, replica in zip(ports, ports[3:], strict=False):
            follow = replica, "CLUSTER", "REPLICATE", self.ask(primary, "CLUSTER", "MYID")
            until("a replica follows", lambda follow=follow: self.ask(*follow) == "OK")
        self.settle()

    def _add(self):
        bus = self.server.free_port()
        port = self.add_data_node(
            CLUSTER_RIGHTS,
            *("cluster-enabled yes", "tls-cluster yes", f"cluster-port {bus}"),
            *(f"cluster-node-timeout {self.patience_ms}", "cluster-replica-validity-factor 0"),
            *("cluster-require-full-coverage no", "cluster-allow-replica-migration no"),
        )
        self.buses[port] = bus
        return port

    def _witness(self):
        return next(port for port in self.processes if port not in self.down)

    def _primaries(self):
        """Each port, with its ranges of slots."""
        found = {}
        for row in self.ask(self._witness(), "CLUSTER", "NODES").splitlines():
            _, address, *rest = row.split()
            if slots := [[*map(int, it.split("-"))] for it in rest[6:] if it[0] != "["]:
                found[int(address.split("@")[0].split(":")[1])] = slots
        return found

    def voters(self):
        return list(self._primaries())

    def _slot(self, key):
        return int(self.ask(self._witness(), "CLUSTER", "KEYSLOT", key))

    def primary(self, key):
        slot = self._slot(key)

        def owners():
            primaries = self._primaries().items()
            return [port for port, has in primaries if any(it[0] <= slot <= it[-1] for it in has)]

        # During a failover, a node can know of none for a moment.
        return until("the slot has an owner", owners)[0]

    def settle(self):
        """Waits until every node serves, and a failover could succeed."""

        def is_ready(port):
            replicas = self.ask(port, "CLUSTER", "NODES").count("slave ")
            info = self.ask(port, "CLUSTER", "INFO")
            is_whole = "state:ok" in info and f"slots_ok:{SLOTS}" in info
            return is_whole and replicas == len(self.processes) - 3

        until("the cluster is up", lambda: all(map(is_ready, self.processes)))
        if self.has_spares:
            until("the replicas are in step", lambda: all(map(self.has_replica, self._primaries())))

    def hand_over(self, key):
        """A planned failover."""
        old, replica = self.primary(key), self.replica(key)
        # A replica gives up on it after five seconds, which a busy machine can take.
        for tries in range(900):
            if self.primary(key) != old:
                return
            if tries % 60 == 0:
                self.ask(replica, "CLUSTER", "FAILOVER")
            time.sleep(0.1)
        raise TimeoutError("gave up waiting until the replica takes over")

    def add_primary(self, key):
        """Moves the key and its slot to a new node."""
        others, new = list(self.processes), self._add()
        for other in others:
            self.ask(new, "CLUSTER", "MEET", "127.0.0.1", other, self.buses[other])

        def has_met_all(port):
            is_up = "state:ok" in self.ask(port, "CLUSTER", "INFO")
            return is_up and self.ask(port, "CLUSTER", "NODES").count("master ") > len(others)

        until("the node has joined", lambda: all(map(has_met_all, self.processes)))
        self.start_moving(key, new)
        self.move_key()
        self.end_moving()

    def start_moving(self, key, target=None):
        """Marks the key's slot as on its way to another node. `move_key` and `end_moving` go on."""
        slot, source = self._slot(key), self.primary(key)
        target = target or next(port for port in self._primaries() if port != source)
        self.move = key, slot, source, target
        self.ask(
            target, "CLUSTER", "SETSLOT", slot, "IMPORTING", self.ask(source, "CLUSTER", "MYID")
        )
        self.ask(
            source, "CLUSTER", "SETSLOT", slot, "MIGRATING", self.ask(target, "CLUSTER", "MYID")
        )

    def move_key(self):
        key, _, source, target = self.move
        return self.ask(
            source, "MIGRATE", "127.0.0.1", target, key, 0, 9000, "AUTH", ADMIN_PASSWORD
        )

    def end_moving(self):
        _, slot, source, target = self.move
        for port in target, source:
            self.ask(port, "CLUSTER", "SETSLOT", slot, "NODE", self.ask(target, "CLUSTER", "MYID"))


def hosts(ports):
    return ",".join(["127.0.0.1:{}"] * len(ports))


@kind("redis-sentinel")
def sentinel(server, mode=None, parameters=""):
    nodes = Sentinels(server, mode)
    nodes.set_up()
    server.addresses = nodes.sentinels
    user, password = LOGIN.removesuffix("@").split(":")
    server.template = (
        f"rediss+sentinel://{LOGIN}{hosts(nodes.sentinels)}/{SERVICE}/2?ca_file={nodes.authority}"
        f"&sentinel_username={user}&sentinel_password={password}"
    ) + parameters


@kind("redis-cluster")
def cluster(server, mode=None, parameters=""):
    nodes = Cluster(server, mode)
    nodes.set_up()
    server.addresses = list(nodes.processes)[:3]
    server.template = f"rediss+cluster://{LOGIN}{hosts(server.addresses)}?ca_file={nodes.authority}"
    server.template += parameters
