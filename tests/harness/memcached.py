"""memcached, in each of the ways that tslock can reach it."""

import functools
import os
import socket
import subprocess
from urllib.parse import quote

from .server import kind, program

USER, PASSWORD = "app", "s3cr@t/pass"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}@"


def run(server, *arguments, path=None, **options):
    address = path or server.free_port()
    listen = ["-s", path] if path else ["-l", "127.0.0.1", "-p", address]
    user = ["-u", "root"] if os.geteuid() == 0 else []
    command = [program("memcached", "memcached"), *listen, *user, "-U", "0", "-t", "2"]
    server.run([*command, *arguments], address, **options)
    return address


@kind("memcached")
def binary(server, *arguments):
    server.addresses = [run(server, *arguments)]
    server.template = "memcached://127.0.0.1:{}"
    server.twin = functools.partial(twin, server)


def twin(server):
    """Starts another memcached on the same port of 127.0.0.2, which `kill` leaves running."""
    [port] = server.addresses
    user = ["-u", "root"] if os.geteuid() == 0 else []
    command = [program("memcached", "memcached"), "-l", "127.0.0.2", "-p", port, *user, "-U", "0"]
    ready = server.free_port()
    server.run([*command, "-l", f"127.0.0.1:{ready}"], ready, proxy=True)


@kind("memcached-text")
def text(server, *arguments):
    binary(server, "-B", "ascii", *arguments)
    server.template += "?protocol=text"


@kind("memcached-three")
def three(server):
    server.addresses = [run(server) for _ in range(3)]
    server.template = "memcached://127.0.0.1:{},127.0.0.1:{},127.0.0.1:{}"


@kind("memcached-three-spymemcached")
def three_as_shedlock_routes(server):
    three(server)
    server.template += "?hash=spymemcached"


@kind("memcached-unix")
def unix(server):
    server.addresses = [run(server, path=str(server.folder / "memcached.sock"))]
    server.template = "memcached://{}"


@kind("memcached-tls")
def tls(server):
    authority, chain, key = server.certificates()
    binary(server, "-Z", "-o", f"ssl_chain_cert={chain},ssl_key={key}")
    server.template = "memcacheds://localhost:{}?ca_file=" + str(authority)


@kind("memcached-sasl")
def sasl(server):
    database = server.folder / "sasldb"
    (server.folder / "memcached.conf").write_text(f"mech_list: plain\nsasldb_path: {database}\n")
    add_user = [program("saslpasswd2", "sasl2-bin libsasl2-modules"), "-p", "-c", "-a", "memcached"]
    add_user += ["-f", database, "-u", socket.gethostname(), USER]
    subprocess.run(add_user, input=PASSWORD.encode(), check=True)
    environment = {**os.environ, "SASL_CONF_PATH": str(server.folder)}
    server.addresses = [run(server, "-S", env=environment)]
    server.template = f"memcached://{LOGIN}127.0.0.1:{{}}"


@kind("memcached-text-login")
def text_login(server):
    (server.folder / "users").write_text(f"{USER}:{PASSWORD}\n")
    server.addresses = [run(server, "-Y", server.folder / "users")]
    server.template = f"memcached://{LOGIN}127.0.0.1:{{}}?protocol=text"


@kind("memcached-proxy")
def proxy(server):
    backend, port, config = run(server), server.free_port(), server.folder / "nutcracker.yml"
    config.write_text(
        f"locks:\n  listen: 127.0.0.1:{port}\n  servers:\n   - 127.0.0.1:{backend}:1\n"
    )
    command = [program("nutcracker", "nutcracker"), "-c", config]
    server.run([*command, "-a", "127.0.0.1", "-s", server.free_port()], port, proxy=True)
    server.addresses = [port]
    server.template = "memcached://127.0.0.1:{}?protocol=text"
