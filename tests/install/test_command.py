"""The command, installed in each of the ways that the docs give."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGET = os.environ.get("CARGO_TARGET_DIR", str(ROOT / "target"))


def tslock(prefix, *arguments):
    command = [prefix / "bin" / "tslock", *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd="/", timeout=60)


def assert_holds_a_lock(prefix, folder):
    store = ["--url", folder.as_uri(), "--holder", "installed"]
    inner = [prefix / "bin" / "tslock", "status", "job", *store]
    ran = tslock(prefix, "run", "job", *store, "--", *inner)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert '"job" is held by installed' in ran.stdout
    assert tslock(prefix, "status", "job", *store).returncode == 1


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    """What `make install` leaves under DESTDIR, for a PREFIX that it must not touch."""
    folder = tmp_path_factory.mktemp("make")
    stage, prefix = folder / "stage", folder / "prefix"
    subprocess.run(
        ["make", "install", f"DESTDIR={stage}", f"PREFIX={prefix}"], cwd=ROOT, check=True
    )
    assert not prefix.exists()
    return stage / prefix.relative_to("/")


def test_make_install_puts_a_working_command_in_bin(staged, tmp_path):
    assert_holds_a_lock(staged, tmp_path)


def test_make_install_adds_the_man_pages_and_completions(staged):
    assert r"\-\-kill\-after" in (staged / "share/man/man1/tslock-run.1").read_text()
    assert "--kill-after" in (staged / "share/bash-completion/completions/tslock").read_text()


@pytest.mark.parametrize("path", ["bin/tslock", "lib/libtslock.so"])
def test_what_is_installed_is_stripped_unless_it_is_a_debug_build(staged, path):
    sections = subprocess.check_output(["readelf", "--sections", staged / path], text=True)
    assert ".text" in sections
    assert (".symtab" in sections) == (os.environ.get("BUILD_PROFILE") == "dev")


@pytest.mark.parametrize(
    "url",
    [
        "memcached://127.0.0.1",
        "redis://127.0.0.1",
        "postgres://app@127.0.0.1/app",
        "couchbase://app:secret@127.0.0.1/locks",
    ],
)
def test_make_install_carries_every_store(staged, url):
    # The name is checked after the URL is accepted, and before any I/O.
    refused = tslock(staged, "status", "", "--url", url)
    assert (refused.returncode, refused.stderr) == (2, "tslock: lock name is empty\n")


def test_cargo_installs_the_last_commit_from_a_git_url(tmp_path):
    install = ["cargo", "install", "--git", ROOT.as_uri(), "--locked", "--root", tmp_path]
    subprocess.run([*install, "--debug", "--target-dir", TARGET], cwd=tmp_path, check=True)
    assert_holds_a_lock(tmp_path, tmp_path / "locks")

    left_out = tslock(tmp_path, "status", "job", "--url", "redis://127.0.0.1")
    assert left_out.returncode == 2
    assert 'needs the Cargo feature "redis"' in left_out.stderr
