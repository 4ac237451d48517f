"""Three nodes that all take writes: Galera on MariaDB, and Group Replication on Oracle's MySQL.

The URL leads to a proxy that gives each connection to the next node that is up. `cluster.urls` lead
to single nodes, and `socket` to the first.
"""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import time
import types
import uuid
from pathlib import Path

from .memcached import LOGIN
from .mysql import ORACLE, run_node
from .relay import Relay, connect
from .server import kind

GALERA = Path("/usr/lib/galera/libgalera_smm.so")
URL = f"mysql://{LOGIN}127.0.0.1:{{}}/app"


class RoundRobin(Relay):
    def __init__(self, server, ports):
        self._ports = itertools.cycle(ports)
        super().__init__(
            types.SimpleNamespace(addresses=ports[:1], template=URL, free_port=server.free_port)
        )

    def _serve(self, client, _):
        for port in itertools.islice(self._ports, 3):
            with contextlib.suppress(OSError):
                connect(port).close()
                return super()._serve(client, port)
        return client.close()


class Cluster:
    """What a test can do to single nodes, as `cluster.METHOD`."""

    def __init__(self, server):
        self.server, self.ports = server, []
        self.folders = [server.folder / f"node-{number}" for number in range(3)]
        self.peers = [f"127.0.0.1:{server.free_port()}" for _ in self.folders]

    @property
    def urls(self):
        return [URL.format(port) for port in self.ports]

    def sql(self, number, statements):
        command = ["mariadb", "--no-defaults", "-NB", "-uroot", "-e", statements]
        command += [f"--socket={self.folders[number] / 'mysql.sock'}"]
        return subprocess.check_output(command, text=True).strip()

    def stop(self, number):
        """Shuts it down in good order, as for an upgrade."""
        self.server.stores[number].signal(signal.SIGTERM)
        self.server.stores[number].popen.wait()

    def add(self, number, arguments):
        self.folders[number].mkdir()
        self.folders[number].chmod(0o755)
        self.ports.append(run_node(self.server, self.folders[number], arguments))

    def wait_for(self, number, query, answer):
        give_up = time.monotonic() + 120
        while not self.sql(number, query).endswith(answer):
            if time.monotonic() > give_up:
                raise RuntimeError(f"no cluster formed:\n{self.server.stores[0].log.read_text()}")
            time.sleep(0.1)


def start_galera(cluster, number):
    if not GALERA.exists():
        raise SystemExit(f"{GALERA} is missing; install it with: apt-get install galera-4")

    def arguments(data):
        if number:
            # It gets a copy of the first node's data, through an rsync that root runs as nobody.
            shutil.rmtree(data)
            data.mkdir()
            if os.geteuid() == 0:
                shutil.chown(data, "nobody")
        options = f"gmcast.listen_addr=tcp://{cluster.peers[number]};gcache.size=8M"
        options += f";ist.recv_addr=127.0.0.1:{cluster.server.free_port()}"
        # A busy machine must not pass for a dead node.
        options += ";evs.suspect_timeout=PT30S;evs.inactive_timeout=PT60S"
        return [
            *["--wsrep-on=ON", f"--wsrep-provider={GALERA}", "--binlog-format=ROW"],
            *["--innodb-autoinc-lock-mode=2", "--wsrep-sst-method=rsync"],
            f"--wsrep-sst-receive-address=127.0.0.1:{cluster.server.free_port()}",
            f"--wsrep-node-address={cluster.peers[number]}",
            f"--wsrep-provider-options={options}",
            f"--wsrep-cluster-address=gcomm://{','.join(cluster.peers[:number])}",
        ]

    cluster.add(number, arguments)
    cluster.wait_for(number, "SHOW STATUS LIKE 'wsrep_local_state_comment'", "Synced")


def start_group_replication(cluster, number):
    def arguments(data):
        (data / "auto.cnf").unlink()
        group = {
            "group-name": uuid.UUID(int=1),
            "start-on-boot": "OFF",
            "bootstrap-group": "OFF" if number else "ON",
            "single-primary-mode": "OFF",
            "enforce-update-everywhere-checks": "ON",
            "local-address": cluster.peers[number],
            "group-seeds": cluster.peers[0],
            "recovery-get-public-key": "ON",
            "member-expel-timeout": 60,
        }
        return [
            *["--log-bin=binlog", "--sync-binlog=0", "--performance-schema=1"],
            *[f"--server-id={number + 1}", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"],
            *["--report-host=127.0.0.1", "--plugin-load-add=group_replication.so"],
            *(f"--group-replication-{name}={value}" for name, value in group.items()),
        ]

    cluster.add(number, arguments)
    user = "recovery@'127.0.0.1'"
    cluster.sql(
        number,
        f"SET sql_log_bin = 0; CREATE USER {user} IDENTIFIED BY 'x';"
        f"GRANT REPLICATION SLAVE ON *.* TO {user};"
        "START GROUP_REPLICATION USER = 'recovery', PASSWORD = 'x'",
    )
    online = "performance_schema.replication_group_members WHERE member_state = 'ONLINE'"
    cluster.wait_for(number, f"SELECT COUNT(*) FROM {online}", str(number + 1))


@kind("mysql-cluster")
def three(server):
    cluster = server.cluster = Cluster(server)
    for number in range(3):
        (start_group_replication if ORACLE else start_galera)(cluster, number)
    proxy = server._cleanup.enter_context(RoundRobin(server, cluster.ports))
    server.addresses, server.template = proxy.addresses, URL
    server.socket = str(cluster.folders[0] / "mysql.sock")
