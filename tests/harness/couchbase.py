"""A stand-in for Couchbase Server: the front in `couchbase_front`, over a real memcached."""

import sys
from pathlib import Path

from . import memcached
from .server import kind


def run(server, scheme, path, *certificate):
    backend = memcached.run(server)
    port, behind_relay, management = (server.free_port() for _ in range(3))
    server.template = f"{scheme}://{memcached.LOGIN}127.0.0.1:{{}}/{path}"
    # An SDK goes on to the port that the cluster's config names. So the relay leads to a port of
    # its own, where the config names the relay's.
    server.addresses = [behind_relay]
    [relay] = server.relay.addresses
    server.addresses = [port]
    front = [sys.executable, "-B", "-m", "harness.couchbase_front"]
    ports = [backend, management, behind_relay, relay, port]
    server.run([*front, *ports, *certificate], port, cwd=Path(__file__).parent.parent)


@kind("couchbase")
def default_collection(server):
    run(server, "couchbase", "locks")


@kind("couchbase-collection")
def named_collection(server):
    run(server, "couchbase", "locks/jobs/nightly?durability=majority")


@kind("couchbase-tls")
def tls(server):
    authority, chain, key = server.certificates()
    run(server, "couchbases", f"locks?ca_file={authority}", chain, key)
