"""A loopback relay that loses, delays and holds back traffic on demand, whatever its protocol.

Faults for "the next request" hit whatever a client sends next, so make the connection first.
"""

import contextlib
import socket
import threading
import time


def connect(address):
    """Connects to a loopback port or a socket's path."""
    if isinstance(address, int):
        connection = socket.create_connection(("127.0.0.1", address))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def in_thread(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def shut(connection, how=socket.SHUT_RDWR):
    with contextlib.suppress(OSError):
        connection.shutdown(how)


class Link:
    """One client's connection, and its own to the server."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        self.forgotten = self.loses_reply = self.awaits_reply = False

    def drop(self):
        shut(self.client)
        shut(self.server)


class Relay:
    def __init__(self, server):
        self.round_trips = self.connections = 0
        self._links, self._listeners, self._next_fault = set(), [], []
        self._delay, self._muted = 0, False
        self._flowing, self._outward, self._inward = (threading.Event() for _ in range(3))
        self._flowing.set()
        self.come_back()
        self.addresses = [self._listen(server, address) for address in server.addresses]
        self.url = server.template.format(*self.addresses)

    def lose_next_request(self):
        """The next request never arrives, and its connection breaks."""
        self._next_fault[:] = ["lose_request"]

    def lose_next_reply(self):
        """The next request lands, and its connection breaks in place of the reply."""
        self._next_fault[:] = ["lose_reply"]

    def delay_next_request(self, seconds):
        """The next request lands late, even if its client has hung up by then."""
        self._next_fault[:] = [float(seconds)]

    def drop_connections(self):
        for link in list(self._links):
            link.drop()

    def forget_connections(self):
        """Today's connections go silent, as behind a firewall that forgot them."""
        for link in list(self._links):
            link.forgotten = True

    def mute(self):
        """Requests land, but no reply gets back until `heal`."""
        self._muted = True

    def hold_requests(self):
        """Requests wait in the relay until `heal`."""
        self._flowing.clear()

    def delay_replies(self, seconds):
        self._delay = seconds

    def heal(self):
        self._delay, self._muted = 0, False
        self._next_fault.clear()
        self._flowing.set()

    def go_dark(self, way="both"):
        """A silent partition of the "requests", the "replies" or "both", until `come_back`.

        Nothing passes that way, not even a hang-up. As TCP retransmits, it all arrives afterwards.
        """
        ways = {"requests": [self._outward], "replies": [self._inward]}
        for passage in (ways | {"both": [self._outward, self._inward]})[way]:
            passage.clear()

    def come_back(self):
        self._outward.set()
        self._inward.set()

    def _listen(self, server, target):
        if isinstance(target, int):
            address = server.free_port()
            listener = socket.create_server(("127.0.0.1", address), backlog=512)
        else:
            address = f"{target}.relay"
            listener = socket.create_server(address, family=socket.AF_UNIX, backlog=512)
        self._listeners.append(listener)
        in_thread(self._accept, listener, target)
        return address

    def _accept(self, listener, target):
        with contextlib.suppress(OSError):
            while True:
                in_thread(self._serve, listener.accept()[0], target)

    def _serve(self, client, target):
        self._outward.wait()
        with contextlib.suppress(OSError), client, connect(target) as server:
            if client.family == socket.AF_INET:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = Link(client, server)
            self.connections += 1
            self._links.add(link)
            requests = threading.Thread(target=self._pass_requests, args=[link], daemon=True)
            requests.start()
            self._pass_replies(link)
            requests.join()
            self._links.discard(link)

    def _pass_requests(self, link):
        with contextlib.suppress(OSError):
            while data := link.client.recv(65536):
                self._outward.wait()
                if link.forgotten:
                    continue
                self.round_trips += not link.awaits_reply
                link.awaits_reply = True
                fault = None
                with contextlib.suppress(IndexError):
                    fault = self._next_fault.pop()
                if fault == "lose_request":
                    return link.drop()
                link.loses_reply |= fault == "lose_reply"
                if isinstance(fault, float):
                    time.sleep(fault)
                self._flowing.wait()
                link.server.sendall(data)
        # Some servers drop what they have not yet carried out when their client hangs up.
        time.sleep(0.1)
        self._outward.wait()
        shut(link.server, socket.SHUT_WR)

    def _pass_replies(self, link):
        is_deaf = False
        with contextlib.suppress(OSError):
            while (data := link.server.recv(65536)) and not link.loses_reply:
                if self._delay:
                    time.sleep(self._delay)
                self._inward.wait()
                # TCP never skips bytes, so a connection that has lost a reply gets no later one.
                is_deaf = is_deaf or self._muted
                if not (is_deaf or link.forgotten):
                    link.awaits_reply = False
                    link.client.sendall(data)
        self._inward.wait()
        if not link.forgotten:
            link.drop()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for listener in self._listeners:
            shut(listener)
            listener.close()
        self.heal()
        self.come_back()
        self.drop_connections()
