"""Every target's packages, from `make dist-all`, as far as x86-64 Debian can run or read them."""

import json
import re
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness.server import program

CPUS = ["x86_64", "aarch64"]
NODE_CPU = {"x86_64": "x64", "aarch64": "arm64"}
C_JOB = r"""
#include <stdio.h>
#include <tslock.h>

int main(void) {
    tslock_client *client;
    tslock_lock *lock, *second;
    if (tslock_connect(NULL, NULL, &client) != TSLOCK_OK) return 1;
    if (tslock_try_lock(client, "report", NULL, &lock) != TSLOCK_OK) return 2;
    puts(tslock_try_lock(client, "report", NULL, &second) == TSLOCK_OK ? "rival won" : "ran alone");
    return tslock_unlock(lock) != TSLOCK_OK;
}
"""


def emulator(cpu):
    qemu = [program("qemu-aarch64", "qemu-user"), "-L", "/usr/aarch64-linux-gnu"]
    return qemu if cpu == "aarch64" else []


@pytest.fixture
def modules(packages, user):
    def modules(wheel_tag, npm_platform):
        with zipfile.ZipFile(packages.find(f"tslock-VERSION-*{wheel_tag}*.whl")) as wheel:
            python = wheel.extract("tslock/_native.abi3.so", user.home)
        node = user.unpack(packages.find(f"tslock-{npm_platform}-VERSION.tgz")) / "tslock.node"
        return [python, node]

    return modules


def newest_glibc(user, binary):
    needs = re.findall(r"Name: GLIBC_([\d.]+)", user.run("readelf", "--version-info", binary))
    return max(tuple(map(int, version.split("."))) for version in needs)


def test_the_pages_install_lines_work_as_written(packages, user, memcached):
    text = (Path(__file__).resolve().parents[2] / "docs/install.md").read_text()
    lines = re.findall(r"(?:^|`)((?:pip|npm|tar) [^`\n]*dist[^`\n]*)", text, re.M)
    (user.home / "dist").symlink_to(packages.folder)
    (user.home / "package.json").write_text('{ "private": true }')
    user.run(sys.executable, "-m", "venv", "prefix")
    script = [
        ". prefix/bin/activate",
        *(f"({line.replace('/usr/local', 'prefix')}) >&2" for line in lines),
        """tslock run a -- python -c 'import tslock; print(tslock.connect().status("a").name)'""",
        """tslock run b -- node -e 'require("tslock").connect().status("b").then(console.log)'""",
    ]
    printed = user.run("sh", "-ec", "\n".join(script), npm_config_offline="true")
    assert printed.startswith("a\n")
    assert "name: 'b'" in printed


def test_the_checksums_cover_every_package(packages, user):
    checked = user.run("sh", "-c", 'cd "$0" && sha256sum --check SHA256SUMS', packages.folder)
    # Seven wheels and an sdist, eight npm packages, five commands and three C libraries.
    assert checked.count(": OK") == len(list(packages.folder.iterdir())) - 1 == 24


def test_each_package_with_a_binary_has_the_notices(packages):
    sources = [packages.find(f"tslock-VERSION.{end}") for end in ("tgz", "tar.gz")]
    with_binaries = set(packages.folder.glob("tslock-*")) - set(sources)
    assert with_binaries
    for package in with_binaries:
        is_zip = package.suffix in (".whl", ".zip")
        with zipfile.ZipFile(package) if is_zip else tarfile.open(package) as archive:
            names = archive.namelist() if is_zip else archive.getnames()
            paths = {Path(name).name: name for name in names}
            assert {"LICENSE", "NOTICE-rust.html", "NOTICE-musl.txt"} <= set(paths), package
            crates = (archive.open if is_zip else archive.extractfile)(paths["NOTICE-crates.txt"])
            assert {b"aws-lc-sys", b"couchbase", b"napi", b"pyo3"} <= set(crates.read().split())


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("policy", ["manylinux_2_17", "musllinux_1_2"])
def test_auditwheel_agrees_with_the_wheels_tag(policy, cpu, packages, user):
    wheel = packages.find(f"tslock-VERSION-cp310-abi3-*{policy}_{cpu}*.whl")
    # This machine's libraries are not the target's.
    shown = user.run(sys.executable, "-m", "auditwheel", "show", "--ldpaths=", wheel)
    report = " ".join(shown.split())
    assert f'consistent with the following platform tag: "{policy}_{cpu}"' in report


@pytest.mark.parametrize("cpu", CPUS)
def test_the_modules_need_only_glibc_2_17(cpu, modules, user):
    for module in modules(f"manylinux_2_17_{cpu}", f"linux-{NODE_CPU[cpu]}-gnu"):
        assert newest_glibc(user, module) <= (2, 17)


def test_musl_has_all_that_its_modules_need_but_their_hosts_symbols(modules, user):
    for module in modules("musllinux_1_2_x86_64", "linux-x64-musl"):
        listed = user.attempt("/lib/ld-musl-x86_64.so.1", "--list", module)
        assert re.search(r"libc\.\S+ => /lib/ld-musl", listed.stdout)
        for line in listed.stderr.splitlines():
            assert re.search(r": (_?Py|napi_|uv_)\w+: symbol not found", line)


@pytest.mark.parametrize("cpu", CPUS)
def test_the_static_command_runs_a_job(cpu, packages, user, memcached):
    root = user.unpack(packages.find(f"tslock-VERSION-{cpu}-unknown-linux-musl.tar.gz"))
    headers = user.run("readelf", "--program-headers", "--dynamic", root / "bin/tslock")
    assert "INTERP" not in headers
    assert "NEEDED" not in headers
    tslock = [*emulator(cpu), root / "bin/tslock"]
    status = user.run(
        *tslock, "run", "report", "--holder=static", "--", *tslock, "status", "report"
    )
    assert '"report" is held by static' in status


def test_the_commands_archive_has_man_pages_and_completions(packages, user):
    share = user.unpack(packages.find("tslock-VERSION-x86_64-unknown-linux-musl.tar.gz")) / "share"
    page = user.run(program("man", "man-db"), "tslock", "run", MANPATH=str(share / "man"))
    assert "--kill-after" in page
    scripts = ["bash-completion/completions/tslock", "zsh/site-functions/_tslock"]
    for script in [*scripts, "fish/vendor_completions.d/tslock.fish"]:
        assert "kill-after" in (share / script).read_text()


@pytest.mark.parametrize("cpu", CPUS)
def test_the_c_library_links_both_ways_and_takes_a_lock(cpu, packages, user, memcached):
    lib = user.unpack(packages.find(f"tslock-c-VERSION-{cpu}-unknown-linux-gnu.tar.gz")) / "lib"
    assert newest_glibc(user, lib / "libtslock.so") <= (2, 17)
    (user.home / "job.c").write_text(C_JOB)
    compiler = program(f"{cpu}-linux-gnu-gcc", f"gcc-{cpu}-linux-gnu")
    query = ["pkg-config", "--cflags", "--libs", "--static", "tslock"]
    flags = user.run(*query, PKG_CONFIG_PATH=str(lib / "pkgconfig")).split()
    user.run(compiler, "job.c", *flags, f"-Wl,-rpath,{lib}", "-o", "shared")
    user.run(compiler, "job.c", lib / "libtslock.a", "-Wl,--as-needed", *flags, "-o", "static")
    for built in ("./shared", "./static"):
        assert user.run(*emulator(cpu), built) == "ran alone\n"


@pytest.mark.parametrize(("cpu", "apple_cpu"), [("x86_64", "x86_64"), ("aarch64", "arm64")])
def test_the_macos_binaries_ask_only_for_what_macos_11_has(cpu, apple_cpu, modules, packages, user):
    command = user.unpack(packages.find(f"tslock-VERSION-{cpu}-apple-darwin.tar.gz")) / "bin/tslock"
    for binary in [command, *modules(f"macosx_11_0_{apple_cpu}", f"darwin-{NODE_CPU[cpu]}")]:
        objdump = [program("llvm-objdump", "llvm"), "--macho", binary]
        headers = user.run(*objdump, "--private-headers")
        assert apple_cpu.upper() in headers
        assert re.search(r"minos 11\.0\n", headers)
        # arm64 Macs refuse code with no signature.
        assert cpu == "x86_64" or "LC_CODE_SIGNATURE" in headers
        for library in re.findall(r"LC_LOAD_DYLIB\n.*\n +name (\S+)", headers):
            assert library.startswith(("/usr/lib/", "/System/Library/Frameworks/"))
        # The modules' link leaves any unknown name to be looked up at run time.
        bound = user.run(*objdump, "--bind", "--lazy-bind")
        for symbol in re.findall(r"flat-namespace +(\S+)", bound):
            assert re.match(r"__?Py|_napi_|_uv_", symbol), "add it to scripts/dist/frameworks"


def test_the_main_npm_package_depends_on_each_platform_package(packages, user):
    manifests = [
        json.loads((user.unpack(tarball) / "package.json").read_text())
        for tarball in packages.folder.glob("*.tgz")
    ]
    [main] = [it for it in manifests if it["name"] == "tslock"]
    others = {it["name"]: it["version"] for it in manifests if it is not main}
    assert main["optionalDependencies"] == others
