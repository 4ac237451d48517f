"""Tortures stores side by side. Exits 1 for a violation, or for a run that proved too little."""

import argparse
import random
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor

from .checker import FORGETS_AFTER, REDIS_TOPOLOGIES
from .run import torture


def main():
    parser = argparse.ArgumentParser("torture", description=__doc__)
    parser.add_argument(
        "--store",
        action="append",
        choices=FORGETS_AFTER,
        help="default: all but Redis's topologies",
    )
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    # The relay for Redis's topologies does TLS in Python. Beside all the other stores on a small
    # machine, it is so slow that every call times out.
    stores = options.store or [store for store in FORGETS_AFTER if store not in REDIS_TOPOLOGIES]

    with ProcessPoolExecutor(len(stores)) as pool:
        runs = {
            store: pool.submit(torture, store, options.seed, options.rounds) for store in stores
        }
    passed = True
    for store, run in runs.items():
        print(f"\n{store}")
        if error := run.exception():
            traceback.print_exception(error, file=sys.stdout)
            passed = False
            continue
        result = run.result()
        for need, count in result.evidence.items():
            print(f"{count or 'NEVER':>8}  {need}")
        for violation in result.violations:
            print(f"VIOLATION, {violation.kind}: {violation.detail}")
        passed &= not (result.violations or result.gaps)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
