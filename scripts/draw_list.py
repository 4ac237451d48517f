"""Prints an SVG of what `tslock list` and `tslock check` show at a terminal: `make picture`.

The jobs really run, in a temporary folder, on a clock that faketime moves through eight days.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from html import escape

NOW = datetime(2026, 3, 3, 9, 42, 10)
DAY, HOUR, MINUTE = timedelta(days=1), timedelta(hours=1), timedelta(minutes=1)
# Each job's schedule, its gap, its last call, and how its runs go: "+" succeeds, "-" fails.
JOBS = {
    "backup": ("0 1 * * *", DAY, datetime(2026, 3, 2, 1), "+++++++"),
    "invoices": ("0 6 * * *", DAY, datetime(2026, 3, 3, 6), "++++++--"),
    "nightly-report": ("0 3 * * *", DAY, datetime(2026, 3, 3, 3), "+++-++++"),
    "search-index": ("30 * * * *", HOUR, datetime(2026, 3, 3, 8, 30), "+++++++++++"),
}
COLUMN, ROW, MARGIN = 8.4, 21, 20
COLOURS = {"31": "#ff7b72", "32": "#56d364", "33": "#e3b341", "36": "#56d4dd", "2": "#6e7681"}


def at(time: datetime, *command: str) -> list[str]:
    return ["faketime", "-f", f"@{time}", *command]


def run(name: str, time: datetime, holder: str, script: str, *options: str) -> list[str]:
    return at(time, "tslock", "run", name, "--holder", holder, *options, "--", "sh", "-c", script)


def session() -> Iterator[str]:
    """Runs the jobs, and gives the lines of the terminal."""
    for name, (schedule, gap, last, results) in JOBS.items():
        for index, result in enumerate(results):
            time = last - gap * (len(results) - 1 - index)
            script, holder = f"exit {int(result == '-')}", f"web-{(index + len(name)) % 3 + 1}"
            subprocess.run(run(name, time, holder, script, "--schedule", schedule), check=False)

    until_told, limit = "echo; read -r _", ("--at-most", "1h")
    hourly = ("--schedule", JOBS["search-index"][0])
    holders = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for command in (
            run("search-index", NOW - 12 * MINUTE, "web-2", until_told, *limit, *hourly),
            run("deploy", NOW - 3 * MINUTE, "ci-7", until_told, *limit),
        )
    ]
    for process in holders:
        assert process.stdout and process.stdout.readline()
    for view in ("list", "check"):
        yield f"\x1b[2m$\x1b[0m tslock {view}"
        shown = subprocess.run(at(NOW, "tslock", view), stdout=subprocess.PIPE, text=True)
        yield from shown.stdout.split("\n")
    for process in holders:
        process.communicate(b"\n")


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
        os.environ.update(TSLOCK_URL=f"file://{folder}", TZ="UTC", CLICOLOR_FORCE="1")
        os.environ.update(FAKETIME_DONT_FAKE_MONOTONIC="1")
        lines = list(session())[:-1]
    columns = max(len(re.sub(r"\x1b\[\d+m", "", line)) for line in lines)
    size = f'width="{columns * COLUMN + 2 * MARGIN:.0f}" height="{len(lines) * ROW + 2 * MARGIN}"'
    font = 'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} fill="#e6edf3" role="img">')
    print("<title>tslock list and tslock check at a terminal</title>")
    print(f'<rect {size} rx="8" fill="#0d1117"/>')
    for row, line in enumerate(lines):
        print(*draw(row, line), sep="")
    print("</svg>")


if __name__ == "__main__":
    main()
