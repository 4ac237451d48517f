"""Listens on the ports that `harness.couchbase` gives."""

import contextlib
import socket
import ssl
import sys

from ..relay import in_thread
from .cluster import Management
from .node import Session


def listen(port, tls, serve):
    def run(client):
        with contextlib.suppress(OSError, EOFError), client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with tls.wrap_socket(client, server_side=True) if tls else client as stream:
                serve(stream)

    with socket.create_server(("127.0.0.1", port), backlog=512) as listener:
        while True:
            in_thread(run, listener.accept()[0])


def main():
    backend, management, behind_relay, relay, port = map(int, sys.argv[1:6])
    tls = None
    if certificate := sys.argv[6:]:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*certificate)

    def node(advertised):
        return lambda client: Session(backend, advertised, management, relay).serve(client)

    in_thread(listen, management, tls, lambda client: Management(client, None, None))
    in_thread(listen, behind_relay, tls, node(relay))
    listen(port, tls, node(port))


main()
