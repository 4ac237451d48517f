"""The same torture, with a command that was built from a copy of the source with bugs put in."""

import os
import random
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor

import pytest
from cross.holders import ROOT, TARGET

from .checker import QUICK_STORES
from .run import torture

NAME = "tslock-sabotaged"

# Each bug, the stores to try it on, and the violations that it may show as.
BUGS = {
    "UNGUARDED_DELETE": (list(QUICK_STORES), {"two holders", "lost early", "fence fell"}),
    "NO_SLACK": (["memcached"], {"two holders", "lost early"}),
    "FENCE_WITHOUT_CLOCK": (["redis"], {"fence fell"}),
    "EXTRA_SLOT": (["postgres"], {"too many holders"}),
}

# One build serves all the bugs, so the copy reads from its environment which of them to have.
PATCHES = [
    (
        "crates/engine/src/lock/release.rs",
        "Op::Release { record: state.record.clone(), keep }",
        'if std::env::var("UNGUARDED_DELETE").is_ok() { Op::Clear } else { @ }',
    ),
    (
        "crates/store/src/cas.rs",
        "+ HOLD_SLACK_SECS",
        '@ * u64::from(std::env::var("NO_SLACK").is_err())',
    ),
    (
        "crates/rules/src/fence.rs",
        "micros as u64",
        'if std::env::var("FENCE_WITHOUT_CLOCK").is_ok() { 0 } else { @ }',
    ),
    (
        "crates/engine/src/lock/slots.rs",
        "(1..count)",
        '(1..count + u32::from(std::env::var("EXTRA_SLOT").is_ok()))',
    ),
    # The copy shares the target folder, for its dependencies. With a version and a name of its
    # own, neither Cargo nor a test can take what it builds for the real thing.
    ("Cargo.toml", '[workspace.package]\nversion = "', "@0.0.0-sabotaged."),
    (
        "Cargo.toml",
        '[[bin]]\nname = "tslock"',
        f'[[bin]]\nname = "{NAME}"\npath = "src/bin/tslock/main.rs"',
    ),
    ("Cargo.toml", "[package]\n", "@autobins = false\n"),
]


@pytest.fixture(scope="module")
def sabotaged(tmp_path_factory):
    copy = tmp_path_factory.mktemp("sabotage") / "source"
    ignore = shutil.ignore_patterns(
        ".*", "node_modules", "*.node", "*.so", "dist", "target", TARGET.name
    )
    # With new times, so that Cargo never takes an earlier copy's build for this one's.
    shutil.copytree(ROOT, copy, ignore=ignore, copy_function=shutil.copy)
    for file, old, new in PATCHES:
        text = (copy / file).read_text()
        assert text.count(old) == 1, f"{file} has changed, so rewrite the patch of {old!r}"
        (copy / file).write_text(text.replace(old, new.replace("@", old)))
    build = [os.environ.get("CARGO", "cargo"), "build", "--offline", "--target-dir", TARGET]
    subprocess.run([*build, "--features", "full", "--bin", NAME], cwd=copy, check=True)
    yield (TARGET / "debug" / NAME).rename(TARGET / "holders" / NAME)
    shutil.rmtree(copy)


@pytest.fixture(scope="module")
def runs(sabotaged):
    seed = random.randrange(10**9)
    pairs = [(bug, store) for bug, (stores, _) in BUGS.items() for store in stores]

    def start(bug, store):
        command = ("env", f"{bug}=1", sabotaged)
        return pool.submit(torture, store, seed, 10, command, f"torture/{bug}")

    with ProcessPoolExecutor(len(QUICK_STORES)) as pool:
        return {pair: start(*pair) for pair in pairs}


@pytest.mark.parametrize("bug", BUGS)
def test_the_torture_catches_a_bug(runs, bug):
    stores, kinds = BUGS[bug]
    for store in stores:
        violations = runs[bug, store].result().violations
        print(store, *violations, sep="\n")
        assert violations, f"{bug} went unnoticed on {store}"
        for violation in violations:
            assert violation.kind in kinds
            assert "command" in violation.detail
