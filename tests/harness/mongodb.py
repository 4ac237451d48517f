"""MongoDB, with logins. Each `Server` has a database of its own, and a user with the fewest rights.

It is a replica set of one member, unless an argument says `three`, `alone` or `sharded`. `tls` goes
with `alone`. TSLOCK_TEST_MONGODB is the folder with `mongod` and `mongos`. A server takes seconds
to start, so tests that don't stop it can share one: see `harness.share_mongodb`.
"""

import contextlib
import os
import secrets
import shutil
import time
from signal import Signals

from .memcached import LOGIN, PASSWORD, USER
from .mongodb_client import Refusal, command
from .server import Process, SharedServer, kind

SHARED = "TSLOCK_TEST_MONGODB_SHARED"
RIGHTS = ["find", "insert", "update", "remove", "listIndexes"]


def program(name):
    found = shutil.which(name, path=os.environ.get("TSLOCK_TEST_MONGODB", ""))
    if not found:
        raise SystemExit(f"{name} is missing; install it and run this with: make test-mongodb")
    return found


def retry(attempt):
    """Gives the first answer that is not None."""
    give_up = time.monotonic() + 90
    while time.monotonic() < give_up:
        with contextlib.suppress(OSError):
            if (answer := attempt()) is not None:
                return answer
        time.sleep(0.05)
    raise RuntimeError("MongoDB did not become ready")


def hello(port):
    return command(port, "admin", {"hello": 1}, timeout=2)


class Member(Process):
    is_the_only_one = False

    def start(self):
        super().start()
        if self.is_the_only_one:
            retry(lambda: hello(self.address)["isWritablePrimary"] or None)


class Deployment:
    """The administrator's view, as `mongodb.METHOD`."""

    def __init__(self, ports, members=()):
        self.ports, self.members, self.database = ports, members, "admin"

    def primary(self):
        def find():
            for number, port in enumerate(self.ports):
                with contextlib.suppress(OSError):
                    if hello(port)["isWritablePrimary"]:
                        return number
            return None

        return retry(find)

    def call(self, body, database=None):
        port = self.ports[self.primary()]
        return command(port, database or self.database, body, ("root", PASSWORD))

    def call_named(self, name, subject, rest):
        """A command's name has to come first, and not every caller's JSON keeps its order."""
        return self.call({name: subject, **rest})

    def attempt(self, *parts):
        """The same, but it gives the code of the command's error, or 0."""
        try:
            self.call_named(*parts)
        except Refusal as refusal:
            return refusal.code
        return 0

    def step_down(self):
        def ask():
            with contextlib.suppress(Refusal):
                return self.call({"replSetStepDown": 3, "secondaryCatchUpPeriodSecs": 2}, "admin")

        retry(ask)

    def signal(self, number, name):
        member = self.members[number]
        member.signal(Signals[name])
        if name == "SIGSTOP":
            os.waitid(os.P_PID, member.popen.pid, os.WSTOPPED | os.WNOWAIT)

    def start(self, number):
        self.members[number].kill()
        self.members[number].start()

    def wait_for_all(self):
        def serves(port):
            answer = hello(port)
            return "primary" in answer and (answer["isWritablePrimary"] or answer["secondary"])

        retry(lambda: all(map(serves, self.ports)) or None)


def run(server, name, *flags):
    port, key = server.free_port(), server.folder / "key"
    if not key.exists():
        key.write_text(secrets.token_hex())
        key.chmod(0o600)
    flags += ("--bind_ip=127.0.0.1", f"--port={port}", "--nounixsocket", f"--keyFile={key}")
    flags += ("--quiet", "--setParameter=diagnosticDataCollectionEnabled=false")
    if name == "mongod":
        (data := server.folder / str(port)).mkdir()
        flags += (f"--dbpath={data}", "--wiredTigerCacheSizeGB=0.25")
    return server.run([program(name), *flags], port, process=Member)


def replica_set(server, name, count, *flags):
    members = [run(server, "mongod", f"--replSet={name}", *flags) for _ in range(count)]
    hosts = [{"_id": n, "host": f"127.0.0.1:{it.address}"} for n, it in enumerate(members)]
    settings = {"electionTimeoutMillis": 5000, "heartbeatIntervalMillis": 500}
    config = {"_id": name, "members": hosts, "settings": settings}
    config |= {"configsvr": True} if "--configsvr" in flags else {}
    command(members[0].address, "admin", {"replSetInitiate": config})
    members[0].is_the_only_one = count == 1
    Deployment([it.address for it in members]).primary()
    return members


def deploy(server, *arguments):
    if "sharded" in arguments:
        [config] = replica_set(server, "config", 1, "--configsvr")
        [shard] = replica_set(server, "shard", 1, "--shardsvr")
        members = [run(server, "mongos", f"--configdb=config/127.0.0.1:{config.address}")]
    elif "tls" in arguments:
        authority, chain, key = server.certificates()
        (both := server.folder / "both.pem").write_text(chain.read_text() + key.read_text())
        flags = ["--tlsMode=allowTLS", f"--tlsCertificateKeyFile={both}"]
        flags += [f"--tlsCAFile={authority}", "--tlsAllowConnectionsWithoutCertificates"]
        members = [run(server, "mongod", *flags)]
    elif "alone" in arguments:
        members = [run(server, "mongod")]
    else:
        members = replica_set(server, "main", 3 if "three" in arguments else 1)
    deployment = Deployment([it.address for it in members], members)
    root = {"createUser": "root", "pwd": PASSWORD, "roles": ["root"]}
    command(deployment.ports[deployment.primary()], "admin", root)
    if "sharded" in arguments:
        deployment.call({"addShard": f"shard/127.0.0.1:{shard.address}"})
    return deployment


@kind("mongodb")
def database(server, *arguments):
    if (shared := os.environ.get(SHARED)) and not arguments:
        server.stores.append(SharedServer())
        deployment = Deployment([int(shared)])
    else:
        deployment = deploy(server, *arguments)
    name = deployment.database = f"test-{secrets.token_hex(4)}"
    collections = [{"db": name, "collection": it} for it in ("shedLock", "shedLock_tslock")]
    privileges = [{"resource": it, "actions": RIGHTS} for it in collections]
    deployment.call({"createRole": "locks", "privileges": privileges, "roles": []})
    deployment.call({"createUser": USER, "pwd": PASSWORD, "roles": ["locks"]})

    server.mongodb, server.addresses = deployment, deployment.ports
    hosts = ",".join(["127.0.0.1:{}"] * len(deployment.ports))
    # Otherwise a client would learn the member's own address, and go round the relay.
    direct = "" if arguments else "?directConnection=true"
    server.template = f"mongodb://{LOGIN}{hosts}/{name}{direct}"
