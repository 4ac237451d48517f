"""The same torture, with a command that was built from a copy of the source with bugs put in."""

import os
import random
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor

import pytest
from cross.holders import ROOT, TARGET

from .checker import FORGETS_AFTER
from .run import torture

NAME = "tslock-sabotaged"

# One build serves both bugs, so the copy reads from its environment which of them to have.
PATCHES = [
    (
        "src/engine/release.rs",
        "Op::Release { record: state.record.clone(), keep }",
        'if std::env::var("UNGUARDED_DELETE").is_ok() { Op::ForceRelease } else { @ }',
    ),
    (
        "src/store/cas.rs",
        "(*ttl, HOLD_SLACK_SECS)",
        'if std::env::var("NO_SLACK").is_ok() { (*ttl, 0) } else { @ }',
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


@pytest.mark.parametrize(
    ("bug", "stores"),
    [("UNGUARDED_DELETE", list(FORGETS_AFTER)), ("NO_SLACK", ["memcached"])],
)
def test_the_torture_catches_a_bug(sabotaged, bug, stores):
    command, seed = ("env", f"{bug}=1", sabotaged), random.randrange(10**9)
    with ProcessPoolExecutor(len(stores)) as pool:
        runs = {it: pool.submit(torture, it, seed, 10, command, f"torture/{bug}") for it in stores}
    for store, run in runs.items():
        violations = run.result().violations
        print(store, *violations, sep="\n")
        assert violations, f"{bug} went unnoticed on {store}"
        for violation in violations:
            assert violation.kind in ("two holders", "lost early")
            assert "command" in violation.detail
