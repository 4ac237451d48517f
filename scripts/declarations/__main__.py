"""Writes Python's and Node's declarations from the Rust source. With --check it only compares.

Run it with `make declarations`, which puts the formatters on the path.
"""

import argparse
import subprocess

from core import ROOT

import node
import python

RUFF = ["ruff", "format", "--stdin-filename"]
BIOME = ["biome", "format", "--stdin-file-path"]
FILES = {
    "python/tslock/__init__.py": (python.exports, RUFF),
    "python/tslock/_calls.py": (python.calls, RUFF),
    "python/tslock/_records.py": (python.records, RUFF),
    "node/src/calls.js": (node.calls, BIOME),
    "node/types/calls.d.ts": (node.call_types, BIOME),
    "node/types/records.d.ts": (node.records, BIOME),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    only_checks = parser.parse_args().check
    for name, (make, formatter) in FILES.items():
        text = subprocess.check_output([*formatter, name], input=make(), cwd=ROOT, text=True)
        if not only_checks:
            (ROOT / name).write_text(text)
        elif (ROOT / name).read_text() != text:
            raise SystemExit(f"{name} is out of date. Run `make declarations`.")


main()
