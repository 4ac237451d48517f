"""Puts compiled files into wheels, npm packages and archives. mk/dist.mk runs it from the checkout.

maturin and npm would each compile the core again, so they are given the finished modules.
"""

import argparse
import hashlib
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Platform:
    """A target, in pip's and in npm's words."""

    wheel_tag: str
    os: str
    cpu: str
    libc: str | None = None

    @property
    def npm_name(self) -> str:
        suffix = {"glibc": "-gnu", "musl": "-musl", None: ""}[self.libc]
        return f"tslock-{self.os}-{self.cpu}{suffix}"

    def library(self, crate: str) -> str:
        """What Cargo calls a crate's shared library."""
        return {"darwin": "lib{}.dylib", "win32": "{}.dll"}.get(self.os, "lib{}.so").format(crate)


PLATFORMS = {
    "x86_64-unknown-linux-gnu": Platform(
        "manylinux_2_17_x86_64.manylinux2014_x86_64", "linux", "x64", "glibc"
    ),
    "aarch64-unknown-linux-gnu": Platform(
        "manylinux_2_17_aarch64.manylinux2014_aarch64", "linux", "arm64", "glibc"
    ),
    "x86_64-unknown-linux-musl": Platform("musllinux_1_2_x86_64", "linux", "x64", "musl"),
    "aarch64-unknown-linux-musl": Platform("musllinux_1_2_aarch64", "linux", "arm64", "musl"),
    "x86_64-apple-darwin": Platform("macosx_11_0_x86_64", "darwin", "x64"),
    "aarch64-apple-darwin": Platform("macosx_11_0_arm64", "darwin", "arm64"),
    "x86_64-pc-windows-gnu": Platform("win_amd64", "win32", "x64"),
}
CARGO_PACKAGES = {".": ["--features=full"], "bindings/python": [], "bindings/node": []}
LICENSES = Path("doc/tslock")
MINGW_NOTICE = Path("/usr/share/doc/mingw-w64-common/copyright")


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


def copy_tracked(paths: list[str], source: Path, destination: Path) -> None:
    """Leaves out caches, and the modules that a developer has built there."""
    for name in run("git", "-C", source, "ls-files", *paths).splitlines():
        copy(source / name, destination / name)


def crate_notices(bundler: Path) -> str:
    """Each licence text that cargo-bundle-licenses finds, once, under the crates that use it."""
    users: dict[str, set[str]] = {}
    for package, features in CARGO_PACKAGES.items():
        command = [str(bundler), "--format=json", *features]
        quiet = {**os.environ, "RUST_LOG": "error"}
        bundle = json.loads(subprocess.check_output(command, cwd=package, env=quiet))
        for crate in bundle["third_party_libraries"]:
            for license in crate["licenses"]:
                text = license["text"].strip()
                if text == "NOT FOUND":
                    text = "These crates include no file for the licence. See their repositories."
                user = "{package_name} {package_version} {repository}".format_map(crate)
                users.setdefault(text, set()).add(f"{user} ({license['license']})")
    rule = "=" * 80
    sections = ["\n".join([rule, *sorted(crates), rule, text]) for text, crates in users.items()]
    return "\n\n".join(["Each of tslock's binaries contains some of these crates.", *sections, ""])


def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


@dataclass(frozen=True)
class Packager:
    version: str
    share: Path
    out: Path
    scratch: Path

    def licenses(self, bundler: Path) -> None:
        """Adds to the crates' notices those of the libraries that Rust and zig link in."""
        folder = self.share / LICENSES
        zig = Path(str(importlib.metadata.distribution("ziglang").locate_file("ziglang")))
        rust = Path(run("rustc", "--print", "sysroot"))
        copy(Path("LICENSE"), folder / "LICENSE")
        (folder / "NOTICE-crates.txt").write_text(crate_notices(bundler))
        copy(rust / "share/doc/rust/COPYRIGHT-library.html", folder / "NOTICE-rust.html")
        copy(zig / "LICENSE", folder / "NOTICE-zig.txt")
        copy(zig / "lib/libc/musl/COPYRIGHT", folder / "NOTICE-musl.txt")
        copy(zig / "lib/libunwind/LICENSE.TXT", folder / "NOTICE-libunwind.txt")

    def target(self, target: str, built: Path) -> None:
        platform = PLATFORMS[target]
        self.wheel(platform, built / platform.library("tslock_python"))
        self.npm_binary(platform, built / platform.library("tslock_node"))
        if platform.os == "win32":
            self.command_zip(target, built)
            self.c_zip(target, built)
        # The static command for musl serves every Linux.
        elif platform.libc == "glibc":
            self.c_archive(target, built)
        else:
            self.command_archive(target, built)

    def add_licenses(self, platform: Platform, folder: Path) -> None:
        shutil.copytree(self.share / LICENSES, folder, dirs_exist_ok=True)
        if platform.os == "win32":
            copy(MINGW_NOTICE, folder / "NOTICE-mingw.txt")

    def finish(self) -> None:
        self.npm_main()
        run("maturin", "sdist", "--out", self.out)
        packages = sorted(path for path in self.out.iterdir() if path.name != "SHA256SUMS")
        lines = [f"{hashlib.sha256(it.read_bytes()).hexdigest()}  {it.name}\n" for it in packages]
        (self.out / "SHA256SUMS").write_text("".join(lines))

    def wheel(self, platform: Platform, module: Path) -> None:
        root = self.scratch / "wheel"
        copy_tracked(["tslock"], Path("python"), root)
        native = root / "tslock" / ("_native.pyd" if platform.os == "win32" else "_native.abi3.so")
        copy(module, native)
        if platform.libc == "musl":
            # musl answers to either name, but the musllinux policy allows only Alpine's.
            cpu = platform.wheel_tag.removeprefix("musllinux_1_2_")
            run("patchelf", "--replace-needed", "libc.so", f"libc.musl-{cpu}.so.1", native)
        run("maturin", "pep517", "write-dist-info", "--metadata-directory", root)
        info = root / f"tslock-{self.version}.dist-info"
        self.add_licenses(platform, info / "licenses")
        # maturin's tags are for this machine. `wheel pack` names the file after these.
        fields = ["Wheel-Version: 1.0", "Generator: tslock", "Root-Is-Purelib: false"]
        fields += [f"Tag: cp310-abi3-{tag}" for tag in platform.wheel_tag.split(".")]
        (info / "WHEEL").write_text("\n".join(fields) + "\n")
        run("wheel", "pack", "--dest-dir", self.out, root)

    def npm_binary(self, platform: Platform, module: Path) -> None:
        root = self.scratch / "npm"
        self.add_licenses(platform, root)
        copy(module, root / "tslock.node")
        main = json.loads(Path("package.json").read_text())
        manifest = {
            "name": platform.npm_name,
            "description": "The native module of the tslock package, for one platform",
            **{key: main[key] for key in ("version", "license", "engines")},
            "main": "tslock.node",
            "os": [platform.os],
            "cpu": [platform.cpu],
            **({"libc": [platform.libc]} if platform.libc else {}),
            # So that npm refuses two tarballs of different versions.
            "peerDependencies": {"tslock": self.version},
            "peerDependenciesMeta": {"tslock": {"optional": True}},
        }
        self.npm_pack(root, manifest)

    def npm_main(self) -> None:
        """The checkout's package.json builds the module; this one depends on it."""
        root = self.scratch / "npm"
        manifest = json.loads(Path("package.json").read_text())
        copy_tracked([*manifest["files"], "README.md", "LICENSE"], Path(), root)
        del manifest["scripts"], manifest["devDependencies"]
        manifest["optionalDependencies"] = {it.npm_name: self.version for it in PLATFORMS.values()}
        self.npm_pack(root, manifest)

    def npm_pack(self, root: Path, manifest: dict[str, object]) -> None:
        (root / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        run("npm", "pack", "--loglevel=warn", "--pack-destination", self.out, root)

    def command_archive(self, target: str, built: Path) -> None:
        root = self.scratch / f"tslock-{self.version}-{target}"
        copy(built / "tslock", root / "bin/tslock")
        shutil.copytree(self.share, root / "share")
        self.archive(root)

    def c_archive(self, target: str, built: Path) -> None:
        root = self.scratch / f"tslock-c-{self.version}-{target}"
        run("tslock-ffi/package/install", built, self.version, root, "${pcfiledir}/../..")
        shutil.copytree(self.share / LICENSES, root / "share" / LICENSES)
        self.archive(root)

    def command_zip(self, target: str, built: Path) -> None:
        root = self.scratch / f"tslock-{self.version}-{target}"
        copy(built / "tslock.exe", root / "tslock.exe")
        self.zip(PLATFORMS[target], root)

    def c_zip(self, target: str, built: Path) -> None:
        """Its import library is of the kind that both Visual Studio and MinGW read."""
        root = self.scratch / f"tslock-c-{self.version}-{target}"
        copy_tracked(["include"], Path(), root)
        copy(built / "tslock.dll", root / "bin/tslock.dll")
        listing = run("x86_64-w64-mingw32-objdump", "--private-headers", built / "tslock.dll")
        exports = re.findall(r"\] (tslock_\w+)$", listing, re.MULTILINE)
        definitions, library = self.scratch / "tslock.def", root / "lib/tslock.lib"
        definitions.write_text("\n".join(["LIBRARY tslock.dll", "EXPORTS", *exports, ""]))
        library.parent.mkdir()
        dlltool = [sys.executable, "-m", "ziglang", "dlltool", "-m", "i386:x86-64"]
        run(*dlltool, "-d", definitions, "-l", library)
        self.zip(PLATFORMS[target], root)

    def zip(self, platform: Platform, root: Path) -> None:
        self.add_licenses(platform, root / "licenses")
        with zipfile.ZipFile(self.out / f"{root.name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(root.rglob("*")):
                archive.write(path, path.relative_to(root.parent))

    def archive(self, root: Path) -> None:
        """It lists no folders, so unpacking it over /usr/local leaves their modes and owners."""
        with tarfile.open(self.out / f"{root.name}.tar.gz", "w:gz", compresslevel=6) as archive:
            for path in sorted(root.rglob("*")):
                if not path.is_dir():
                    archive.add(path, path.relative_to(root.parent), filter=owned_by_root)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", required=True)
    parser.add_argument("--share", required=True, type=Path, help="manuals and licences")
    parser.add_argument("--out", required=True, type=Path)
    steps = parser.add_subparsers(dest="step", required=True)
    steps.add_parser("licenses").add_argument("bundler", type=Path, help="cargo-bundle-licenses")
    target = steps.add_parser("target")
    target.add_argument("target", choices=PLATFORMS)
    target.add_argument("built", type=Path)
    steps.add_parser("finish")
    arguments = parser.parse_args()

    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        packager = Packager(arguments.version, arguments.share, arguments.out, Path(scratch))
        match arguments.step:
            case "licenses":
                packager.licenses(arguments.bundler)
            case "target":
                packager.target(arguments.target, arguments.built)
            case "finish":
                packager.finish()


if __name__ == "__main__":
    main()
