"""Lends this machine's servers to tests under Wine, which can't start or signal a Linux program.

    python3 -m harness.remote COMMAND…

runs the command, and meanwhile starts a server for each connection that has the key in its
environment. On Windows, `harness.start` gives a stand-in for such a server.
"""

import contextlib
import functools
import json
import os
import secrets
import subprocess
import sys
import threading
from multiprocessing.connection import Client, Listener

VARIABLE = "TSLOCK_TEST_HARNESS"
LENDER = json.loads(os.environ.get(VARIABLE, "{}"))
KINDS = LENDER.get("kinds", [])


class StandIn:
    """A `Server`, or a part of one such as its relay."""

    def __init__(self, connection, mutex, prefix=""):
        self._connection, self._mutex, self._prefix = connection, mutex, prefix

    def __getattr__(self, name):
        return self._ask(self._prefix + name, None)

    def __getitem__(self, index):
        return self.__getattr__(str(index))

    def _ask(self, name, arguments):
        with self._mutex:
            self._connection.send((name, arguments))
            kind, value = self._connection.recv()
        if kind == "error":
            raise RuntimeError(value)
        if kind == "method":
            return lambda *arguments: self._ask(name, arguments)
        return StandIn(self._connection, self._mutex, f"{name}.") if kind == "part" else value

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        self._connection.close()


def start(*arguments):
    if not LENDER:
        raise SystemExit("the servers run only on Linux, under `make test-windows`")
    connection = Client(("127.0.0.1", LENDER["port"]), authkey=LENDER["key"].encode())
    connection.send(arguments)
    return StandIn(connection, threading.Lock())


def answer(server, name, arguments):
    try:
        found = server
        for step in name.split("."):
            found = found[int(step)] if step.isdigit() else getattr(found, step)
        if arguments is not None:
            found = found(*arguments)
    except Exception as error:
        return "error", repr(error)
    if callable(found):
        return "method", None
    try:
        return "value", json.loads(json.dumps(found, default=os.fspath))
    except TypeError:
        return "part", None


def lend(connection, start_here):
    with (
        connection,
        contextlib.suppress(EOFError, ConnectionError),
        start_here(*connection.recv()) as server,
    ):
        while True:
            connection.send(answer(server, *connection.recv()))


def main():
    from . import server

    key = secrets.token_hex()
    listener = Listener(("127.0.0.1", 0), backlog=64, authkey=key.encode())

    def accept():
        while True:
            with contextlib.suppress(EOFError, ConnectionError):
                work = functools.partial(lend, listener.accept(), server.start)
                # The exit waits for these, so that every server is stopped.
                threading.Thread(target=work, daemon=False).start()

    threading.Thread(target=accept, daemon=True).start()
    lender = {"port": listener.address[1], "key": key, "kinds": sorted(server.KINDS)}
    sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, VARIABLE: json.dumps(lender)}))


if __name__ == "__main__":
    main()
