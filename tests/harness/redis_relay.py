"""A relay for sentinels and clusters, which send their clients on to other nodes."""

import asyncio
import contextlib
import re
import socket
import ssl

from .relay import Relay, in_thread

# A node's address in a redirect, in the list of slots, and in a sentinel's answer.
ADDRESS = re.compile(rb"(127\.0\.0\.1(?::|\r\n:|(?:\r\n\$4\r\nport)?\r\n\$5\r\n))(\d{5})")


class TopologyRelay(Relay):
    """It fronts every node, and swaps their ports for its own in each reply.

    To read the replies, it passes the traffic through a proxy that undoes the TLS.
    """

    def __init__(self, server):
        self._nodes, self._ports = server.nodes, {}
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._tls.load_cert_chain(self._nodes.chain, self._nodes.key)
        # The event loop alone would not keep a task from being collected.
        self._proxies, self._tasks = {}, set()
        super().__init__(server)
        for port in self._nodes.processes:
            self._listen(server, port)
        in_thread(asyncio.run, self._run_proxies())

    def _listen(self, server, target):
        if target not in self._ports:
            listener = socket.create_server(("127.0.0.1", 0), backlog=512)
            proxy_port = listener.getsockname()[1]
            self._proxies[proxy_port] = listener, target
            self._ports[target] = super()._listen(server, proxy_port)
        return self._ports[target]

    def _serve(self, client, target):
        # Clients retry a dead node quickly, and a handshake for each try would swamp the proxy.
        _, port = self._proxies[target]
        if self._nodes.processes[port].popen.poll() is not None:
            return client.close()
        return super()._serve(client, target)

    async def _run_proxies(self):
        async def run(listener, target):
            def serve(*client):
                return self._proxy(*client, target)

            await (await asyncio.start_server(serve, sock=listener, ssl=self._tls)).serve_forever()

        await asyncio.gather(*(run(*proxy) for proxy in self._proxies.values()))

    async def _proxy(self, requests, client, target):
        self._tasks.add(asyncio.current_task())
        with contextlib.suppress(OSError):
            # Each try at a frozen node would otherwise keep three sockets until it is thawed.
            replies, node = await asyncio.open_connection(
                "127.0.0.1", target, ssl=self._nodes.tls, ssl_handshake_timeout=5
            )
            await asyncio.gather(pump(requests, node, bytes), pump(replies, client, self._rewrite))
        client.transport.abort()
        self._tasks.discard(asyncio.current_task())

    def _rewrite(self, replies):
        return ADDRESS.sub(lambda it: b"%s%d" % (it[1], self._ports[int(it[2])]), replies)


async def pump(source, sink, change):
    with contextlib.suppress(OSError):
        while data := await source.read(65536):
            sink.write(change(data))
    # A polite close would wait for a peer that may be frozen.
    sink.transport.abort()
