"""This machine's packages, from `make dist-all`. The release workflow runs it on each platform."""

import json
import platform
import shutil
import sys
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

IS_ARM = platform.machine() in ("arm64", "aarch64")
CPU, NODE_CPU = ("aarch64", "arm64") if IS_ARM else ("x86_64", "x64")
if sys.platform == "darwin":
    COMMAND_TARGET, NPM_BINARY = f"{CPU}-apple-darwin", f"tslock-darwin-{NODE_CPU}"
else:
    LIBC = "gnu" if platform.libc_ver()[0] == "glibc" else "musl"
    COMMAND_TARGET, NPM_BINARY = f"{CPU}-unknown-linux-musl", f"tslock-linux-{NODE_CPU}-{LIBC}"

# Each job meets a rival while it runs, and outlives its first lease.
PYTHON_JOB = """
import time, tslock
client, rival = tslock.connect(), tslock.connect()

@client.locked("report", lease="3s")
def report():
    time.sleep(6)
    print("rival won" if rival.try_lock("report") else "ran alone")

report()
"""
NODE_JOB = """
const { connect } = require('tslock');
const [client, rival] = [connect(), connect()];
const report = async () => {
  await new Promise((resolve) => setTimeout(resolve, 6000));
  console.log((await rival.tryLock('report')) ? 'rival won' : 'ran alone');
};
client.executeWithLock('report', report, { lease: '3s' });
"""


class Registry:
    """An npm registry on loopback, which starts empty."""

    def __init__(self, folder, url):
        self.folder, self.url = folder, url

    def publish(self, tarball):
        with tarfile.open(tarball) as archive:
            manifest = json.load(archive.extractfile("package/package.json"))
        shutil.copy(tarball, self.folder)
        name, version = manifest["name"], manifest["version"]
        versions = {version: {**manifest, "dist": {"tarball": self.url + tarball.name}}}
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
        (self.folder / name).write_text(json.dumps(listing))


@pytest.fixture
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield Registry(folder, f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()


@pytest.fixture
def npm(user, registry):
    (user.home / "package.json").write_text('{ "private": true }')
    flags = [f"--registry={registry.url}", f"--cache={user.home / 'cache'}", "--no-audit"]
    return lambda *arguments: user.run("npm", *arguments, *flags, "--no-update-notifier")


@pytest.fixture
def tarballs(packages):
    return [packages.find("tslock-VERSION.tgz"), packages.find(f"{NPM_BINARY}-VERSION.tgz")]


@pytest.fixture
def command(packages, user):
    return user.unpack(packages.find(f"tslock-VERSION-{COMMAND_TARGET}.tar.gz")) / "bin/tslock"


def installed(user):
    return {path.name for path in user.home.glob("node_modules/[!.]*")}


def test_pip_picks_a_wheel_that_runs_a_job(packages, user, memcached):
    user.run(sys.executable, "-m", "venv", "venv")
    user.run("venv/bin/pip", "install", "--no-index", "-f", packages.folder, "tslock")
    assert user.run("venv/bin/python", "-c", PYTHON_JOB) == "ran alone\n"


def test_two_tarballs_run_a_job(tarballs, npm, user, memcached):
    npm("install", *tarballs)
    assert installed(user) == {"tslock", NPM_BINARY}
    assert user.run("node", "-e", NODE_JOB) == "ran alone\n"


def test_all_the_tarballs_make_a_lock_file_that_needs_no_registry(packages, npm, user, memcached):
    npm("install", "--offline", "--save-optional", *packages.folder.glob("tslock-*-*.tgz"))
    npm("install", "--offline", packages.find("tslock-VERSION.tgz"))
    npm("ci", "--offline")
    assert user.run("node", "-e", NODE_JOB) == "ran alone\n"


def test_npm_picks_the_platforms_package_from_a_registry(packages, registry, npm, user, memcached):
    for tarball in packages.folder.glob("*.tgz"):
        registry.publish(tarball)
    npm("install", "tslock")
    # Before version 11, npm does not tell glibc from musl, and installs both.
    assert {name.removesuffix("-gnu").removesuffix("-musl") for name in installed(user)} == {
        "tslock",
        NPM_BINARY.removesuffix("-gnu").removesuffix("-musl"),
    }
    assert user.run("node", "-e", NODE_JOB) == "ran alone\n"


def test_the_main_tarball_alone_names_the_package_that_it_needs(tarballs, npm, user):
    npm("install", tarballs[0])
    manifest = json.loads((user.home / "node_modules/tslock/package.json").read_text())
    assert "scripts" not in manifest
    assert NPM_BINARY in user.attempt("node", "-e", "require('tslock')").stderr


def test_a_platform_with_no_binary_is_told_what_to_do(tarballs, npm, user):
    npm("install", *tarballs)
    pretend = "Object.defineProperty(process, 'platform', { value: 'freebsd' })"
    loaded = user.attempt("node", "-e", f"{pretend}; require('tslock')")
    assert "not prebuilt for freebsd" in loaded.stderr


def test_a_bundle_that_leaves_tslock_external_runs(tarballs, npm, user, memcached):
    npm("install", *tarballs)
    (user.home / "job.js").write_text(NODE_JOB)
    flags = ["--bundle", "--platform=node", "--external:tslock", "--outfile=bundle.js"]
    user.run("npx", "--yes", "esbuild@0.25", "job.js", *flags)
    assert user.run("node", "bundle.js") == "ran alone\n"


def test_the_command_runs_a_job(command, user, memcached):
    job = f"sleep 6; '{command}' run report -- echo rival won; echo ran alone"
    assert user.run(command, "run", "report", "--lease=3s", "--", "sh", "-c", job) == "ran alone\n"


def test_the_command_runs_a_script_with_no_first_line(command, user, memcached):
    (user.home / "old.sh").write_text('echo "$1"\n')
    (user.home / "old.sh").chmod(0o755)
    assert user.run(command, "run", "report", "--", "./old.sh", "a  *") == "a  *\n"


def test_a_killed_command_takes_its_job_along(command, user, memcached):
    # The job holds the output open, so this returns only when it has ended.
    job = "echo started; kill -9 $1; sleep 30; echo outlived the lock"
    script = f"exec '{command}' run report -- sh -c '{job}' job $$"
    assert user.attempt("sh", "-c", script).stdout == "started\n"
