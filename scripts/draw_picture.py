"""Prints an SVG of what `tslock describe` shows at a terminal: `make picture`.

The job really runs, in a temporary folder, on a clock that faketime moves through a week.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from html import escape
from pathlib import Path

NOW = datetime(2026, 3, 3, 8, 42, 10)
NAME, JOB = "nightly-report", ("--schedule", "0 3 * * *", "--timezone", "Europe/Paris")
# How many nights ago each attempt was, where it ran, its minutes, and its exit status.
RUNS = [
    (6, "web-1", 4, 0),
    (5, "web-3", 4, 0),
    (3, "web-2", 5, 0),
    (2, "web-1", 1, 3),
    (2, "web-2", 4, 0),
    (1, "web-3", 6, 0),
    (0, "web-2", 2, 3),
    (0, "web-1", 2, 3),
]
# faketime fails if a killed process with the same pid has left its files behind.
FAKETIME = 'rm -f /dev/shm/faketime_shm_$$ /dev/shm/sem.faketime_sem_$$; exec faketime "$@"'
COLUMN, ROW, MARGIN = 8.4, 21, 20
COLOURS = {"31": "#ff7b72", "32": "#56d364", "33": "#e3b341", "36": "#56d4dd", "2": "#6e7681"}


def session(folder: Path) -> Iterator[str]:
    """Runs the job, and gives the lines of the terminal."""
    clock = folder / "clock"

    def tslock(time: datetime, *arguments: str) -> str:
        clock.write_text(str(time))
        # Without its own setting, the library reads the file, so the job can move the clock on.
        faked = ["sh", "-c", FAKETIME, "sh", "-m", "-f", "+0", "env", "-u", "FAKETIME"]
        faked += [f"FAKETIME_TIMESTAMP_FILE={clock}", "FAKETIME_NO_CACHE=1"]
        called = subprocess.run([*faked, "tslock", *arguments], stdout=subprocess.PIPE, text=True)
        return called.stdout

    end = datetime.min
    for nights_ago, holder, minutes, status in RUNS:
        start = max(end, NOW.replace(hour=2, minute=0, second=0) - timedelta(days=nights_ago))
        end = start + timedelta(minutes=minutes, seconds=minutes * 7 + nights_ago)
        script = f"echo {end} > {clock}.new; mv {clock}.new {clock}; exit {status}"
        options = ["--attempts", "2", "--lease", "1h", "--holder", holder, *JOB]
        tslock(start, "run", NAME, *options, "--", "sh", "-c", script)
    yield f"\x1b[2m$\x1b[0m tslock describe {NAME}"
    yield from tslock(NOW, "describe", NAME).splitlines()


def draw(row: int, line: str) -> Iterator[str]:
    """Places each word and mark by its column, since the reader's font may be of any width."""
    column, colour, weight = 0, "", ""
    for code, word, space in re.findall(r"\x1b\[(\d+)m|([!-~]+(?: [!-~]+)*|[^ ])|( )", line):
        if code == "0":
            colour = weight = ""
        elif code == "1":
            weight = ' font-weight="bold"'
        elif code:
            colour = f' fill="{COLOURS[code]}"'
        elif word:
            place = f'x="{MARGIN + column * COLUMN:.1f}" y="{MARGIN + 14 + row * ROW}"'
            length = f'textLength="{len(word) * COLUMN:.1f}"'
            yield f"<text {place} {length}{colour}{weight}>{escape(word)}</text>"
        column += len(word + space)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("NO_COLOR", None)
        os.environ.update(TSLOCK_URL=f"file://{folder}/locks", TZ="UTC", CLICOLOR_FORCE="1")
        os.environ.update(FAKETIME_DONT_FAKE_MONOTONIC="1", FAKETIME_FORCE_MONOTONIC_FIX="0")
        lines = list(session(Path(folder)))
    columns = max(len(re.sub(r"\x1b\[\d+m", "", line)) for line in lines)
    size = f'width="{columns * COLUMN + 2 * MARGIN:.0f}" height="{len(lines) * ROW + 2 * MARGIN}"'
    font = 'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} fill="#e6edf3" role="img">')
    print("<title>tslock describe at a terminal</title>")
    print(f'<rect {size} rx="8" fill="#0d1117"/>')
    for row, line in enumerate(lines):
        print(*draw(row, line), sep="")
    print("</svg>")


if __name__ == "__main__":
    main()
