"""For the tests of what `make dist-all` built, which act as a user with no Rust."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import harness
import pytest

ROOT = Path(__file__).resolve().parents[2]


class Packages:
    version = json.loads((ROOT / "package.json").read_text())["version"]
    folder = Path(os.environ.get("DIST", ROOT / "dist"))

    def find(self, pattern):
        found = list(self.folder.glob(pattern.replace("VERSION", self.version)))
        assert len(found) == 1, f"{self.folder} needs one {pattern}; run `make dist-all`"
        return found[0]


class User:
    """Works in an empty folder, with no Rust on PATH."""

    def __init__(self, home):
        self.home = home
        path = [it for it in os.get_exec_path() if not shutil.which("cargo", path=it)]
        self.environment = {**os.environ, "PATH": os.pathsep.join(path), "PYTHONPATH": ""}

    def attempt(self, *command, **variables):
        environment = {**self.environment, **variables}
        options = {"capture_output": True, "text": True, "timeout": 900}
        return subprocess.run(command, cwd=self.home, env=environment, **options)

    def run(self, *command, **variables):
        ran = self.attempt(*command, **variables)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def unpack(self, package):
        """Gives the package's one top folder."""
        with tarfile.open(package) as archive:
            [top] = {name.split("/")[0] for name in archive.getnames()}
        self.run("tar", "-xzf", package)
        return self.home / top


@pytest.fixture(scope="session")
def packages():
    return Packages()


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture
def memcached(user):
    with harness.start("memcached") as server:
        user.environment["TSLOCK_URL"] = server.url
        yield server
