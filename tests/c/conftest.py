import os
import shlex
import subprocess
from pathlib import Path

import harness
import pytest
from harness.server import program

ROOT = Path(__file__).resolve().parents[2]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]


class Installation:
    """tslock under a prefix, used from outside the checkout."""

    checkout = ROOT

    def __init__(self, prefix):
        self.prefix, self.lib = prefix, prefix / "lib"
        self.environment = {**os.environ, "PKG_CONFIG_PATH": str(self.lib / "pkgconfig")}

    def run(self, *command, **options):
        options = {"env": self.environment, "cwd": self.prefix.parent, **options}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def pkg_config(self, *arguments):
        return shlex.split(self.run(program("pkg-config", "pkg-config"), *arguments, "tslock"))

    def compile(self, source, output, *flags, static=False):
        is_c = source.suffix == ".c"
        compiler = program("cc" if is_c else "c++", "build-essential")
        language = ["-std=c99", "-D_POSIX_C_SOURCE=200809L"] if is_c else ["-std=c++17"]
        if static:
            link = [self.lib / "libtslock.a", "-Wl,--as-needed"]
            link += self.pkg_config("--static", "--libs")
        else:
            link = [*self.pkg_config("--libs"), f"-Wl,-rpath,{self.lib}"]
        flags = [*language, *STRICT, "-g", "-pthread", *flags, *self.pkg_config("--cflags")]
        self.run(compiler, *flags, source, *link, "-o", output)
        return output


@pytest.fixture(scope="session")
def make():
    def make(*arguments):
        subprocess.run(["make", *arguments], cwd=ROOT, check=True)

    return make


@pytest.fixture(scope="session")
def installation_at():
    return Installation


@pytest.fixture(scope="session")
def installed(make, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed") / "my prefix"
    make("install-c", f"PREFIX={prefix}")
    return Installation(prefix)


@pytest.fixture(scope="session")
def valgrind():
    # Our threads are never joined, and valgrind calls what a live thread owns "possibly lost".
    leaks = ["--leak-check=full", "--errors-for-leak-kinds=definite,indirect"]
    leaks += ["--show-leak-kinds=definite,indirect"]
    errors = ["--error-exitcode=99", "--exit-on-first-error=yes"]
    errors += [f"--suppressions={ROOT}/tests/c/valgrind.supp"]
    return [program("valgrind", "valgrind"), "-q", "--fair-sched=yes", *leaks, *errors]


@pytest.fixture
def server():
    with harness.start("memcached") as server:
        yield server
