"""The Python package, installed in each of the ways that the docs give."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import harness
import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGET = os.environ.get("CARGO_TARGET_DIR", str(ROOT / "target"))
EXAMPLE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[0]


def run(*command, cwd, **variables):
    environment = {**os.environ, "CARGO_TARGET_DIR": TARGET, "PYTHONPATH": "", **variables}
    ran = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    maturin = Path(sys.executable).with_name("maturin")
    build = ["build", "--profile", os.environ.get("BUILD_PROFILE", "release"), "--locked"]
    run(maturin, *build, "--out", folder, cwd=ROOT, VIRTUAL_ENV=sys.prefix)
    run(maturin, "sdist", "--out", folder, cwd=ROOT)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    [path] = dist.glob("*.whl")
    return path


@pytest.fixture
def sdist(dist):
    [path] = dist.glob("*.tar.gz")
    return path


@pytest.fixture
def git_url(tmp_path, dist):
    """A repository of the files as they are now. An older commit, built in the shared target
    folder, would pass there for a fresh build of the checkout."""
    repository = tmp_path / "repository"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.stdout.split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, repository / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in ("init", "add --all", "commit --no-gpg-sign --message snapshot"):
        run(*git, *step.split(), cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "sdist", "git_url"])
def test_an_install_runs_the_manuals_first_example(source, request, tmp_path):
    package = request.getfixturevalue(source)
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    pip = [sys.executable, "-m", "pip", "--python", python]
    # pip would otherwise keep, and reuse, the wheels that it builds.
    install = [*pip, "install", "--verbose", "--no-cache-dir", package]
    # Each release build from another folder would take minutes.
    log = run(*install, cwd=tmp_path, MATURIN_PEP517_ARGS="--profile dev")
    compiled = set(re.findall(r"Compiling (\S+) v", log.stdout + log.stderr))
    others = {name for name in compiled if not name.startswith("tslock")}
    assert others <= {"pyo3", "pyo3-ffi"}, "the target isn't shared"
    installed = json.loads(run(*pip, "list", "--format=json", cwd=tmp_path).stdout)
    assert [package["name"] for package in installed] == ["tslock"]

    # A second process skips the example, which shows that the first used this store.
    with harness.start("memcached") as server:
        for url in (server.url, (tmp_path / "locks").as_uri()):
            ran = run(python, "-c", EXAMPLE, cwd=tmp_path, TSLOCK_URL=url)
            assert (ran.stdout, ran.stderr) == ("report built\n", "")
            ran = run(python, "-c", EXAMPLE, cwd=tmp_path, TSLOCK_URL=url)
            assert "report built" not in ran.stdout


def test_the_wheel_is_typed_and_serves_every_python_from_3_10(wheel):
    assert "-cp310-abi3-" in wheel.name
    files = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert {"tslock/py.typed", "tslock/_native.pyi", "tslock/_native.abi3.so"} <= files
    assert {name.split("/")[0] for name in files} == {"tslock"}
