"""etcd. Set TSLOCK_TEST_ETCD to another `etcd` program to test that one.

These arguments can be combined: `three` for that many members, `tls`, `client-certificate` (with
`tls`) and `login`. Any other goes to etcd itself.
"""

import base64
import contextlib
import http.client
import json
import os
import ssl
import subprocess
import time
from signal import Signals

from .memcached import LOGIN, PASSWORD, USER
from .server import Process, kind, program

MODES = ("three", "tls", "client-certificate", "login")


class Member(Process):
    """One of several can't be waited for as it starts, since it serves only with a quorum."""

    context = None
    awaits_quorum = False

    def start(self):
        super().start()
        if self.awaits_quorum:
            self.wait_until_ready()

    def call(self, path, body=None):
        if self.context:
            connection = http.client.HTTPSConnection(
                "127.0.0.1", self.address, timeout=10, context=self.context
            )
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.address, timeout=10)
        with contextlib.closing(connection):
            connection.request("POST", f"/v3/{path}", json.dumps(body or {}))
            return json.load(connection.getresponse())

    def wait_until_ready(self):
        give_up = time.monotonic() + 60
        while self.popen.poll() is None and time.monotonic() < give_up:
            with contextlib.suppress(OSError):
                if "leader" in self.call("maintenance/status"):
                    return
            time.sleep(0.02)
        raise RuntimeError(f"etcd did not start:\n{self.log.read_text()}")


class Cluster:
    """What a test can do to single members, as `etcd.METHOD`."""

    def __init__(self, members):
        self.members = members

    def call(self, path, body):
        return self.members[0].call(path, body)

    def leader(self):
        for number, member in enumerate(self.members):
            if member.popen.poll() is None:
                status = member.call("maintenance/status")
                if status.get("leader") == status["header"]["member_id"]:
                    return number
        return None

    def hand_over(self, leader):
        """Has the leader pass its post to the next member."""
        heir = self.members[(leader + 1) % len(self.members)].call("maintenance/status")
        target = {"targetID": heir["header"]["member_id"]}
        self.members[leader].call("maintenance/transfer-leadership", target)

    def signal(self, number, name):
        self.members[number].signal(Signals[name])

    def start(self, number):
        self.members[number].kill()
        self.members[number].start()
        self.members[number].wait_until_ready()


def client_certificate(folder):
    """The gateway refuses one with a Common Name where there are logins."""
    command = [program("openssl", "openssl"), "req", "-x509", "-nodes", "-days", "2"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-subj", "/O=tslock"]
    command += ["-keyout", "client.key", "-out", "client.pem", "-CA", "ca.pem", "-CAkey", "ca.key"]
    command += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "client.pem", folder / "client.key"


def require_logins(member):
    """The user gets no more than docs/etcd.md asks for."""
    steps = []
    for name in ("root", USER):
        steps += [("user/add", {"name": name, "password": PASSWORD}), ("role/add", {"name": name})]
        steps += [("user/grant", {"user": name, "role": name})]
    for prefix in (b"shedlock", b"tslock"):
        start, end = (base64.b64encode(prefix + last).decode() for last in (b":", b";"))
        permission = {"permType": "READWRITE", "key": start, "range_end": end}
        steps += [("role/grant", {"name": USER, "perm": permission})]
    for path, body in [*steps, ("enable", {})]:
        if "header" not in (answer := member.call(f"auth/{path}", body)):
            raise RuntimeError(f"etcd refused {path}: {answer}")


@kind("etcd")
def cluster(server, *arguments):
    count, scheme = 3 if "three" in arguments else 1, "https" if "tls" in arguments else "http"
    server.addresses = [server.free_port() for _ in range(count)]
    peers = [f"http://127.0.0.1:{server.free_port()}" for _ in range(count)]
    command = [program(os.environ.get("TSLOCK_TEST_ETCD", "etcd"), "etcd-server")]
    command += ["--initial-cluster", ",".join(f"m{n}={peer}" for n, peer in enumerate(peers))]
    command += ["--bcrypt-cost=4", *(it for it in arguments if it not in MODES)]
    # A lone member has nobody to wait for, but still waits out an election.
    command += ["--heartbeat-interval=10", "--election-timeout=50"] if count == 1 else []
    parameters, context = [], None
    if "tls" in arguments:
        authority, chain, key = server.certificates()
        command += ["--cert-file", chain, "--key-file", key]
        parameters += [f"ca_file={authority}"]
        context = ssl.create_default_context(cafile=authority)
    if "client-certificate" in arguments:
        command += ["--client-cert-auth", "--trusted-ca-file", authority]
        certificate, key = client_certificate(server.folder)
        parameters += [f"cert={certificate}", f"key={key}"]
        context.load_cert_chain(certificate, key)

    for number, (port, peer) in enumerate(zip(server.addresses, peers, strict=True)):
        own = ["--name", f"m{number}", "--data-dir", server.folder / f"m{number}"]
        own += ["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer]
        for flag in ("--listen-client-urls", "--advertise-client-urls"):
            own += [flag, f"{scheme}://127.0.0.1:{port}"]
        server.run([*command, *own], port, process=Member)
    for member in server.stores:
        member.context, member.awaits_quorum = context, count == 1
        member.wait_until_ready()
    if "login" in arguments:
        require_logins(server.stores[0])

    server.etcd = Cluster(server.stores)
    server.template = "etcds://" if context else "etcd://"
    server.template += (LOGIN if "login" in arguments else "") + ",".join(["127.0.0.1:{}"] * count)
    server.template += "?" + "&".join(parameters) if parameters else ""
