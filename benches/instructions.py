"""Counts the instructions of each kind of call, and fails if one is over its budget.

The argument is the program built from instructions.c. The store is `memory:`, so that no count
depends on how soon a server answers.
"""

import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# On x86-64, about 3% above the counts. Lower one when a change has made room.
BUDGETS = {"pair": 11_900, "run": 385_000, "skip": 84_000}


def count(program: str, kind: str) -> int:
    with tempfile.NamedTemporaryFile() as profile:
        callgrind = ["valgrind", "--quiet", "--tool=callgrind", "--toggle-collect=measured"]
        command = [*callgrind, f"--callgrind-out-file={profile.name}", program, "memory:", kind]
        calls = int(subprocess.check_output(command))
        [total] = re.findall(r"^totals: (\d+)", Path(profile.name).read_text(), re.MULTILINE)
    return int(total) // calls


def main() -> int:
    counts = {kind: count(sys.argv[1], kind) for kind in BUDGETS}
    for kind, budget in BUDGETS.items():
        print(f"{kind}: {counts[kind]:,} instructions, of a budget of {budget:,}")
    is_within = all(0 < counts[kind] <= budget for kind, budget in BUDGETS.items())
    return 0 if is_within or platform.machine() != "x86_64" else 1


if __name__ == "__main__":
    sys.exit(main())
