"""A store's processes, and what a test can do to them."""

import contextlib
import functools
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from .relay import Relay, connect

KINDS = {}


def kind(name):
    """Registers a function that sets up a `Server`, given any extra arguments for its program."""

    def register(set_up):
        KINDS[name] = set_up
        return set_up

    return register


def start(name, *arguments):
    """Starts a server of this kind. Use it in a `with`, or call `close`."""
    server = Server()
    try:
        KINDS[name](server, *arguments)
    except BaseException:
        server.close()
        raise
    return server


def program(name, packages, *folders):
    """The path of a program that the tests can't do without."""
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])
    found = shutil.which(name, path=path)
    if not found:
        raise SystemExit(f"{name} is missing; install it with: apt-get install {packages}")
    return found


class Process:
    def __init__(self, command, address, log, options):
        self.command, self.address, self.log, self.options = command, address, log, options
        self.popen = None

    def start(self):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.options,
            )
        give_up = time.monotonic() + 60
        while self.popen.poll() is None and time.monotonic() < give_up:
            with contextlib.suppress(OSError), connect(self.address):
                return
            time.sleep(0.01)
        raise RuntimeError(f"{self.command[0]} did not start:\n{self.log.read_text()}")

    def signal(self, number):
        if self.popen and self.popen.poll() is None:
            os.killpg(self.popen.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        if self.popen:
            self.popen.wait()


class SharedServer:
    """Stands in for the process, so that a test that stops it fails instead of proving nothing."""

    def __getattr__(self, name):
        raise RuntimeError("a test that stops the server needs one of its own")


class Server:
    """`kill`, `restart`, `freeze` and `thaw` act on the store itself, and leave any proxy be."""

    def __init__(self):
        parent = os.environ.get("TSLOCK_TEST_DATA")
        self.folder = Path(tempfile.mkdtemp(prefix="tslock-test-", dir=parent))
        self.folder.chmod(0o777)
        self.addresses = []  # What clients connect to: ports, or a socket's path.
        self.template = ""  # The URL, with {} for each address.
        self.stores = []
        self.relay_class = Relay
        self.restart = self.restart_processes  # A replicated store may fail over instead.
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)

    @property
    def url(self):
        return self.template.format(*self.addresses)

    @functools.cached_property
    def relay(self):
        """A way to this server that can be made faulty."""
        return self._cleanup.enter_context(self.relay_class(self))

    def free_port(self):
        """A port that stays ours through a restart.

        It is below the range that outgoing connections use, and a UDP socket marks it as taken
        for other runs of this harness.
        """
        while True:
            port = random.randrange(12000, 32000)
            mark = socket.socket(type=socket.SOCK_DGRAM)
            try:
                mark.bind(("127.0.0.1", port))
                socket.create_server(("127.0.0.1", port)).close()
            except OSError:
                mark.close()
            else:
                self._cleanup.enter_context(mark)
                return port

    def run(self, command, address, proxy=False, process=Process, **options):
        """Starts a process and waits until it listens. The options are `Popen`'s."""
        running = process(list(map(str, command)), address, self.folder / "log", options)
        self._cleanup.callback(running.kill)
        running.start()
        if not proxy:
            self.stores.append(running)
        return running

    def certificates(self):
        """Makes an authority and a certificate for loopback. Gives (authority, chain, key)."""
        openssl = [program("openssl", "openssl"), "req", "-x509", "-nodes", "-days", "2"]
        openssl += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
        for arguments in (
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key "
            "-addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ):
            command = openssl + arguments.split()
            subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        (self.folder / "server.key").chmod(0o644)
        return tuple(self.folder / name for name in ("ca.pem", "server.pem", "server.key"))

    def kill(self):
        for store in self.stores:
            store.kill()

    def restart_processes(self):
        self.kill()
        for store in self.stores:
            store.start()

    def freeze(self):
        for store in self.stores:
            store.signal(signal.SIGSTOP)
            os.waitid(os.P_PID, store.popen.pid, os.WSTOPPED | os.WNOWAIT)

    def thaw(self):
        for store in self.stores:
            store.signal(signal.SIGCONT)

    def close(self):
        self._cleanup.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
