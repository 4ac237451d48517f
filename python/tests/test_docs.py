"""The manual's examples run, and users' code passes `mypy --strict`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import run_program

PAGE = Path(__file__).resolve().parents[2] / "docs/python.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)

# Under --strict an ignore that hides nothing is an error, so each one asserts a refusal.
TYPES = """
from typing_extensions import assert_type
import tslock

client, awaited = tslock.connect(), tslock.aio.connect()

@client.locked("job", tick="1m")
def plain(day: str) -> int: return 1

@client.locked("job")
async def job() -> int: return 1

async def main() -> None:
    assert_type(plain("mon"), int | None)
    assert_type(await job(), int | None)
    assert_type(client.execute_with_lock("job", int), tslock.Outcome[int])
    assert_type(await awaited.execute_with_lock("job", job), tslock.Outcome[int | None])
    assert_type(await awaited.execute_with_lock("job", int), tslock.Outcome[int])
    assert_type(await awaited.acquire("job", **tslock.Options(lease=5)), tslock.aio.Lock)
    plain(1)  # type: ignore[arg-type]
    client.try_lock("job", leese="5s")  # type: ignore[call-arg]
    client.try_lock("job").unlock()  # type: ignore[union-attr]
"""


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_runs(example, server):
    run_program(example, server.url)


def test_users_code_passes_mypy_strict(tmp_path):
    assert EXAMPLES
    for number, source in enumerate([TYPES, *EXAMPLES]):
        (tmp_path / f"user_{number}.py").write_text(source)
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-version=3.10", "."]
    checked = subprocess.run(mypy, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
