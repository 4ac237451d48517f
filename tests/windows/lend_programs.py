"""Lends this machine's programs to Rust's tests under Wine: the servers, their clients and `sh`.

    python3 lend_programs.py STAND_IN COMMAND…

runs the command with a copy of stand_in.c's program in Wine's PATH under each name in `PROGRAMS`.
In the other direction, `tslock` in a script is the Windows one.
"""

import contextlib
import os
import re
import secrets
import shutil
import signal
import socket
import socketserver
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

PROGRAMS = """bash cat echo env etcdctl false mariadb mariadb-dump node openssl printenv printf psql
    python3 sh touch tr true""".split()  # noqa: SIM905
HEAD = struct.Struct("<cI")
KEY = secrets.token_hex(32)
# Each system has its own values for these.
OWN = re.compile(r"(PATH|TEMP|TMP|WINE.*|LC_ALL|)", re.IGNORECASE)


def on_linux(word):
    """The word, or Linux's name for it if it is a path with a drive."""
    if not re.match(r"[A-Z]:\\", word):
        return word
    drive = Path(os.environ["WINEPREFIX"], "dosdevices", word[:2].lower()).resolve()
    return str(drive / word[3:].replace("\\", "/"))


class Loan(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def get(self):
        kind, length = HEAD.unpack(self.rfile.read(HEAD.size))
        return kind, self.rfile.read(length)

    def put(self, kind, data):
        with self.turn, contextlib.suppress(OSError):
            self.wfile.write(HEAD.pack(kind, len(data)) + data)

    def start(self):
        texts = {b"a": [], b"v": [], b"d": []}
        while not texts[b"d"]:
            kind, data = self.get()
            texts[kind].append(data.decode("utf-16-le"))
        given = dict(it.partition("=")[::2] for it in texts[b"v"])
        variables = {name: it for name, it in self.server.variables.items() if OWN.fullmatch(name)}
        variables |= {name: it for name, it in given.items() if not OWN.fullmatch(name)}
        variables["HOME"] = on_linux(given.get("HOME", os.environ["HOME"]))
        return subprocess.Popen(
            list(map(on_linux, texts[b"a"])),
            cwd=on_linux(texts[b"d"][0]),
            env=variables,
            start_new_session=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        )

    def pass_output(self, kind, pipe):
        while data := pipe.read1(65536):
            self.put(kind, data)

    def report(self, process):
        errors = threading.Thread(target=self.pass_output, args=(b"2", process.stderr))
        errors.start()
        self.pass_output(b"1", process.stdout)
        errors.join()
        status = process.wait()
        self.put(b"x", bytes([status if status >= 0 else 128 - status]))

    def pass_input(self, pipe):
        """Returns when the stand-in has ended."""
        with contextlib.suppress(struct.error, ConnectionResetError):
            while True:
                data = self.get()[1]
                with contextlib.suppress(BrokenPipeError):
                    _ = (pipe.write(data), pipe.flush()) if data else pipe.close()

    def handle(self):
        if self.rfile.read(HEAD.size + len(KEY)) != HEAD.pack(b"k", len(KEY)) + KEY.encode():
            return
        self.turn, process = threading.Lock(), self.start()
        reporter = threading.Thread(target=self.report, args=(process,))
        reporter.start()
        self.pass_input(process.stdin)
        # A killed stand-in takes its program along. A harness needs a moment to stop its server.
        for number in signal.SIGTERM, signal.SIGKILL:
            if process.poll() is None:
                os.killpg(process.pid, number)
                reporter.join(5)


class Lender(socketserver.ThreadingTCPServer):
    request_queue_size = socket.SOMAXCONN


def main(stand_in, *command):
    with tempfile.TemporaryDirectory() as folder, Lender(("127.0.0.1", 0), Loan) as lender:
        for name in PROGRAMS:
            shutil.copy(stand_in, f"{folder}/{name}.exe")
        Path(folder, "lender").write_text(f"{lender.server_address[1]} {KEY}")
        Path(folder, "tslock").write_text('#!/bin/sh\nexec wine tslock.exe "$@"\n')
        Path(folder, "tslock").chmod(0o755)
        variables = {**os.environ, "WINEPATH": f"{folder};{os.environ['WINEPATH']}"}
        lender.variables = {**variables, "PATH": f"{folder}:{os.environ['PATH']}"}
        threading.Thread(target=lender.serve_forever, daemon=True).start()
        try:
            return subprocess.call(command, env=variables)
        finally:
            lender.shutdown()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
