"""One run on one store."""

from random import Random
from typing import NamedTuple

from cross.holders import COMMAND, TARGET

from . import evidence, scenes
from .checker import REDIS_TOPOLOGIES, Finding, check
from .history import History
from .stage import Stage
from .storm import storm

ROUND = (
    scenes.fill_slots,
    scenes.overstay,
    scenes.go_dark,
    scenes.run_out,
    scenes.restart_under_locks,
    storm,
)
# For a run whose evidence has gaps, as on a busy machine.
SPARE_ROUNDS = 5


class Result(NamedTuple):
    violations: list[Finding]
    evidence: dict[str, int]

    @property
    def gaps(self):
        return [need for need, count in self.evidence.items() if not count]


def judge(history):
    verdict = check(history)
    return Result(verdict.violations, evidence.count(history, verdict))


def torture(store, seed, rounds=1, command=(COMMAND,), label="torture", replicas=1):
    """Stops early at a violation. The history is left in `label` under the target folder."""
    history, path = History(store, seed), TARGET / label / f"{store}.jsonl"
    # In one write, since other stores' runs print at the same moment.
    print(f"{store}: seed {seed}, history in {path}\n", end="", flush=True)
    plays, arguments = ROUND, ()
    if store in REDIS_TOPOLOGIES:
        plays, arguments = (scenes.fail_over_behind, *ROUND), ("failover", f"&replicas={replicas}")
        # A first call shakes hands with several nodes, each through a proxy in Python.
        history.timeout = 6
    with Stage(history) as stage:
        stage.callback(history.save, path)
        stage.set_up(command, *arguments)
        for number in range(1, rounds + SPARE_ROUNDS + 1):
            for play in plays:
                play(stage, Random(f"{seed} {store} {number} {play.__name__}"))
                # A plain bug shows in the first round. Later, the history is long to judge.
                if (number == 1 or play is storm) and (result := judge(history)).violations:
                    return result
            if number >= rounds and not result.gaps:
                break
        scenes.calm(stage)
    return judge(history)
