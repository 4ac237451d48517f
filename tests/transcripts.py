"""Replays a page's `console` block at a terminal, with real servers in place of those it names."""

import contextlib
import os
import pty
import re
import shlex
import subprocess
from urllib.parse import urlsplit

import harness


def replaced(text, replacements):
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def at_a_terminal(script, **variables):
    """All that the script prints. The command says more at a terminal than in a pipe."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "NO_COLOR": "1", **variables}
    process = subprocess.Popen(["sh", "-c", script], env=environment, stdout=theirs, stderr=theirs)
    os.close(theirs)
    printed = b""
    # Linux ends a terminal's output with an error.
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            printed += chunk
    os.close(ours)
    process.wait()
    return printed.decode()


def without_times(text):
    """The words, with a T for each date or duration."""
    return " ".join(re.sub(r"\b(\d{4}-[\dT:.-]+Z|[\d.]+ ?[µm]?s\b)", "T", text).split())


def check_transcript(transcript, tmp_path, ignoring=None):
    """`ignoring` is a pattern for the printed lines that the transcript may lack."""
    with contextlib.ExitStack() as servers:
        real = {"file:///tmp/": f"{tmp_path.as_uri()}/"}
        shown = {}
        for url in re.findall(r"\b(?!file)\w+://\S+", transcript):
            server = servers.enter_context(harness.start(urlsplit(url).scheme))
            real[url] = shlex.quote(f"{server.url}?timeout=20s")
            shown[urlsplit(server.url).netloc] = urlsplit(url).netloc
        script = ""
        for line in re.findall(r"^\$ (.*)", transcript, re.M):
            prompt = f"status=$?; echo {shlex.quote('$ ' + line)}; (exit $status)"
            script += f"{prompt}\n{replaced(line, real)}\n"
        printed = replaced(at_a_terminal(script, TSLOCK_URL=tmp_path.as_uri()), shown)
    if ignoring:
        printed = re.sub(f".*(?:{ignoring}).*", "", printed)
    expected = re.escape(without_times(transcript)).replace("…", ".*")
    assert re.fullmatch(expected, without_times(printed)), printed
