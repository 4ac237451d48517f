"""The manual's examples run, and users' code passes `mypy --strict` and pyright."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tslock
from helpers import run_program

PAGE = Path(__file__).resolve().parents[2] / "docs/python.md"
TEXT = PAGE.read_text() + PAGE.with_name("schedulers.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL)

# Under --strict an ignore that hides nothing is an error, so each one asserts a refusal.
TYPES = """
from typing_extensions import assert_type
import tslock

client, awaited = tslock.connect(), tslock.aio.connect()

@client.locked("job", tick="1m")
def plain(day: str) -> int: return 1

@client.locked("job")
async def job() -> int: return 1

@client.locked("job", on_skip="raise", once="v1")
def strict(day: str) -> int: return 1

@client.locked("bill", once=tslock.Template("{invoice}"))
def bill(invoice: int) -> None: ...

class Reports:
    @client.locked("job", once=lambda self, day: day)
    def build(self, day: str) -> int: return 1

async def fetch() -> str: return ""

async def main() -> None:
    assert_type(plain("mon"), int | None)
    assert_type(strict("mon"), int)
    assert_type(await awaited.list(), list[tslock.Listing])
    assert_type(await job(), int | None)
    assert_type(await job.catch_up("1h"), list[tslock.Outcome[int]])
    assert_type(Reports().build("mon"), int | None)
    assert_type(client.describe("job", once="v1"), tslock.Description)
    assert_type(client.status("job"), tslock.Status | None)
    client.forget("job", once=None)  # type: ignore[arg-type]
    outcome = client.execute_with_lock("job", int)
    assert_type(outcome.value, int | None)
    if outcome.executed is True:
        assert_type(outcome.value, int)
    else:
        assert_type(outcome.holder, str)
    if (awaited_outcome := await awaited.execute_with_lock("job", fetch)).executed:
        assert_type(awaited_outcome.value, str)  # pyright: ignore  # It needs the `is True`.
    outcomes: list[tslock.Outcome[int]] = [outcome, tslock.Outcome(executed=False)]
    outcomes.append(await awaited.execute_with_lock("job", int))
    assert_type(await awaited.acquire("job", **tslock.Options(lease=5)), tslock.aio.Lock)
    plain(1)  # type: ignore[arg-type]
    client.try_lock("job", leese="5s")  # type: ignore[call-arg]
    client.try_lock("job").unlock()  # type: ignore[union-attr]
"""


def test_the_page_names_every_option():
    assert [name for name in tslock._native.OPTIONS if f"`{name}`" not in PAGE.read_text()] == []


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_runs(example, server):
    run_program(example, server.url)


@pytest.mark.parametrize(
    "checker",
    [["mypy", "--strict", "--python-version=3.10"], ["pyright", "--pythonpath", sys.executable]],
    ids=["mypy", "pyright"],
)
def test_users_code_passes_a_type_checker(tmp_path, checker):
    assert EXAMPLES
    for number, source in enumerate([TYPES, *EXAMPLES]):
        (tmp_path / f"user_{number}.py").write_text(source)
    # pyright's launcher would otherwise ask the network for a newer release.
    environment = {**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    command = [sys.executable, "-m", *checker, "."]
    checked = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
