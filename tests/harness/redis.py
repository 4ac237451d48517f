"""Redis, in each of the ways that tslock can reach it.

Set TSLOCK_TEST_REDIS to another server's program, such as valkey-server, to test that one.
"""

import functools
import os
import socket

from .memcached import LOGIN, PASSWORD, USER
from .server import kind, program

# No more than docs/redis.md asks for.
RIGHTS = "~job-lock:* +set +get +del +pexpire +pttl +eval +select"
HISTORY_RIGHTS = "~tslock:* &tslock:* +scan +publish +subscribe"


def redis_server():
    return program(os.environ.get("TSLOCK_TEST_REDIS", "redis-server"), "redis-server")


def run(server, address, *arguments):
    command = [redis_server(), "--bind", "127.0.0.1", "--dir", server.folder, "--save", ""]
    server.run([*command, *arguments], address)
    server.addresses = [address]


@kind("redis")
def plain(server, *arguments):
    port = server.free_port()
    if "--cluster-enabled" in arguments:
        arguments = *arguments, "--cluster-port", server.free_port()
    run(server, port, "--port", port, *arguments)
    server.template = "redis://127.0.0.1:{}"
    server.twemproxy = functools.partial(twemproxy, server)
    server.greeting_for_strangers = functools.partial(greeting_for_strangers, port)


def greeting_for_strangers(port):
    """What Redis says, before it hangs up, to a client that it takes for another machine."""
    with socket.create_connection(("127.0.0.1", port), 10, ("127.0.0.2", 0)) as connection:
        return connection.makefile(newline="").read()


def twemproxy(server):
    """Starts twemproxy, with the relay between it and Redis, and gives its URL."""
    port, config = server.free_port(), server.folder / "nutcracker.yml"
    backend = f"127.0.0.1:{server.relay.addresses[0]}:1"
    config.write_text(
        f"locks:\n  listen: 127.0.0.1:{port}\n  redis: true\n  servers:\n   - {backend}\n"
    )
    command = [program("nutcracker", "nutcracker"), "-c", config]
    server.run([*command, "-a", "127.0.0.1", "-s", server.free_port()], port, proxy=True)
    return f"redis://127.0.0.1:{port}"


@kind("redis-acl")
def acl(server, history_rights=HISTORY_RIGHTS):
    """With an empty argument, the user may keep only locks and ticks."""
    users = server.folder / "users.acl"
    users.write_text(f"user default off\nuser {USER} on >{PASSWORD} {RIGHTS} {history_rights}\n")
    plain(server, "--aclfile", users)
    server.template = f"redis://{LOGIN}127.0.0.1:{{}}/3"


@kind("redis-tls")
def tls(server, client_certificates="no"):
    (authority, chain, key), port = server.certificates(), server.free_port()
    files = ["--tls-cert-file", chain, "--tls-key-file", key, "--tls-ca-cert-file", authority]
    files += ["--tls-auth-clients", client_certificates]
    run(server, port, "--port", 0, "--tls-port", port, *files)
    server.template = "rediss://localhost:{}?ca_file=" + str(authority)
