"""What is installed, and the examples and the manual's programs built against it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.server import program

ROOT = Path(__file__).resolve().parents[2]
SHARED_AND_STATIC = pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])


@pytest.fixture(scope="module")
def version(installed):
    return re.search(r'^version = "(.*)"', (installed.checkout / "Cargo.toml").read_text(), re.M)[1]


@pytest.fixture(scope="module")
def command(make, installed):
    make("install-command", f"PREFIX={installed.prefix}")
    return installed.prefix / "bin/tslock"


def output(server, *command):
    environment = {**os.environ, "TSLOCK_URL": server.url}
    return subprocess.check_output(command, env=environment, text=True, timeout=60)


def is_shared(installed, binary):
    return "[libtslock.so.0]" in installed.run("readelf", "--dynamic", binary)


def in_manual(installed, language):
    manual = (installed.checkout / "docs/c.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)


def build_with_cmake(installed, folder, static=False):
    shutil.copytree(installed.checkout / "examples/cpp", folder)
    if static:
        lists = folder / "CMakeLists.txt"
        lists.write_text(lists.read_text().replace("tslock::tslock", "tslock::tslock_static"))
    cmake = program("cmake", "cmake")
    installed.run(cmake, "-B", "build", f"-DCMAKE_PREFIX_PATH={installed.prefix}", cwd=folder)
    installed.run(cmake, "--build", "build", cwd=folder)
    return folder / "build/migrate"


def test_destdir_stages_every_file_for_its_prefix(make, installation_at, version, tmp_path):
    make("install-c", f"DESTDIR={tmp_path}/stage", f"PREFIX={tmp_path}/prefix")
    assert not (tmp_path / "prefix").exists()
    root = tmp_path / "stage" / tmp_path.relative_to("/") / "prefix"
    assert {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()} == {
        "include/tslock.h",
        "include/tslock.hpp",
        *(f"include/tslock/{header.name}" for header in (ROOT / "include/tslock").iterdir()),
        "lib/cmake/tslock/tslock-config-version.cmake",
        "lib/cmake/tslock/tslock-config.cmake",
        "lib/libtslock.a",
        "lib/libtslock.so",
        "lib/libtslock.so.0",
        f"lib/libtslock.so.{version}",
        "lib/pkgconfig/tslock.pc",
    }
    assert os.readlink(root / "lib/libtslock.so.0") == f"libtslock.so.{version}"
    assert installation_at(root).pkg_config("--cflags") == [f"-I{tmp_path}/prefix/include"]


def test_the_library_exports_what_the_header_declares_and_no_more(installed):
    header = (installed.prefix / "include/tslock.h").read_text()
    declared = set(re.findall(r"^\w[^(\n]*\b(tslock_\w+)\(", header, re.MULTILINE))
    symbols = installed.run("nm", "-D", "--defined-only", installed.lib / "libtslock.so")
    assert "tslock_connect" in declared
    assert {line.split()[-1] for line in symbols.splitlines()} == declared


def test_the_library_and_pkg_config_tell_the_version(installed, version, tmp_path):
    source = tmp_path / "version.c"
    source.write_text(
        "#include <tslock.h>\n#include <stdio.h>\nint main(void) { puts(tslock_version()); }"
    )
    assert installed.run(installed.compile(source, tmp_path / "version")) == f"{version}\n"
    assert installed.pkg_config("--modversion") == [version]


def test_cmake_refuses_a_version_that_is_too_old(installed, version, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(probe NONE)\n"
        'find_package(tslock 999 QUIET)\nmessage(STATUS "later: ${tslock_FOUND}")\n'
        f"find_package(tslock {version} EXACT REQUIRED)\nfind_package(tslock 0.1 REQUIRED)\n"
    )
    prefix = f"-DCMAKE_PREFIX_PATH={installed.prefix}"
    assert "later: 0" in installed.run(program("cmake", "cmake"), "-B", "b", prefix, cwd=tmp_path)


@SHARED_AND_STATIC
def test_c_by_pkg_config_and_the_command_repeat_none_of_each_others_work(
    installed, server, command, tmp_path, static
):
    source = installed.checkout / "examples/c/nightly_report.c"
    example = installed.compile(source, tmp_path / "example", static=static)
    assert is_shared(installed, example) != static
    run = [command, "run", "nightly-report", "--holder", "cron", "--schedule", "0 2 * * *"]
    assert output(server, *run, "--", "echo", "ran") == "ran\n"
    assert output(server, example) == "left to cron\n"
    output(server, command, "forget", "nightly-report")
    assert output(server, example) == "built 3 pages\n"
    assert output(server, *run, "--", "echo", "ran twice") == ""


@SHARED_AND_STATIC
def test_cpp_by_cmake_waits_for_the_command(installed, server, command, tmp_path, static):
    example = build_with_cmake(installed, tmp_path / "project", static)
    assert is_shared(installed, example) != static
    start_it_and_linger = ["sh", "-c", '"$0" & sleep 0.5; echo done', example]
    lines = output(server, command, "run", "migrations", "--", *start_it_and_linger)
    assert lines == "done\ncreate tables\nadd indexes\n"
    assert output(server, example) == ""


def test_a_lock_held_in_c_makes_the_command_skip(installed, server, command, tmp_path):
    source = tmp_path / "hold.c"
    text = in_manual(installed, "c")[1]
    rival = f"'{command}' run report --skip-exit-code 9 -- true; echo $?"
    text = text.replace('puts("building the report")', f'if (system("{rival}")) abort()')
    source.write_text("#include <stdlib.h>\n" + text)
    assert output(server, installed.compile(source, tmp_path / "hold")) == "9\n"


def test_with_no_url_it_is_refused_unless_it_asks_to_lock_locally(installed, tmp_path):
    def run(source):
        example = installed.compile(source, tmp_path / "example")
        return subprocess.run([example], env={"HOME": tmp_path}, capture_output=True, text=True)

    source = installed.checkout / "examples/c/nightly_report.c"
    ran = run(source)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert "file:" in ran.stderr

    local = "&(tslock_client_options){sizeof(tslock_client_options), .require_url = TSLOCK_OFF}"
    text = source.read_text().replace("connect(NULL, NULL", f"connect(NULL, {local}")
    (tmp_path / "local.c").write_text(text)
    ran = run(tmp_path / "local.c")
    assert ran.stdout == "built 3 pages\n"
    assert re.match(r"tslock: no store is set, .* on this machine only; .*\n", ran.stderr)


def test_a_result_that_a_later_release_stored_is_shown_as_it_is(installed, tmp_path):
    store = tmp_path / "locks"
    [text] = in_manual(installed, "cpp")
    source = tmp_path / "app.cpp"
    source.write_text(text.replace("memcached://localhost:11211", store.as_uri()))
    app = installed.compile(source, tmp_path / "app")
    assert installed.run(app).endswith("\nsucceeded\n")
    for record in filter(Path.is_file, store.rglob("*")):
        record.write_bytes(record.read_bytes().replace(b"succeeded", b"reprieved"))
    assert installed.run(app).endswith("\nreprieved\n")


def test_the_manuals_programs_run(installed, server, tmp_path):
    printed = []
    for language in ["c", "cpp"]:
        for text in in_manual(installed, language):
            source = tmp_path / f"app.{language}"
            source.write_text(text.replace("memcached://localhost:11211", server.url))
            printed.append(output(server, installed.compile(source, tmp_path / "app")))
    assert printed == [
        "migrating, attempt 1\n",
        "building the report\n",
        "building the report\n42\nsending the digest\nsucceeded\n",
    ]


def test_the_archive_works_wherever_it_is_unpacked(
    installation_at, installed, version, server, tmp_path
):
    # The archive's layout, without the cross compiler that `make dist` uses.
    install = [installed.checkout / "tslock-ffi/package/install", installed.lib, version]
    installed.run(*install, tmp_path / "packed", "${pcfiledir}/../..", cwd=installed.checkout)
    unpacked = installation_at((tmp_path / "packed").rename(tmp_path / "unpacked"))
    assert "add indexes" in output(server, build_with_cmake(unpacked, tmp_path / "project"))

    shutil.copy(installed.checkout / "examples/c/nightly_report.c", tmp_path / "app.c")
    unpacked.run("sh", "-ec", in_manual(installed, "sh")[0], cwd=tmp_path)
    assert output(server, tmp_path / "app-static") == "built 3 pages\n"
    assert "left to" in output(server, "env", f"LD_LIBRARY_PATH={unpacked.lib}", tmp_path / "app")
