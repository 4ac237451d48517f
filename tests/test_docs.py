"""The README and the general pages. Each surface's own tests run the examples on its page."""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import harness
import pytest

ROOT = Path(__file__).resolve().parents[1]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))


def tracked(*patterns):
    listed = subprocess.check_output(["git", "ls-files", *patterns], cwd=ROOT, text=True)
    return [ROOT / name for name in listed.splitlines()]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(script, cwd=ROOT, **variables):
    path = f"{TARGET / 'debug'}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "CARGO_TARGET_DIR": str(TARGET), **variables}
    return subprocess.check_output(["sh", "-ec", script], cwd=cwd, env=environment, text=True)


@pytest.fixture(scope="module")
def server():
    shell("cargo build --locked --bin tslock")
    with harness.start("memcached") as server:
        yield server


def test_the_readmes_first_command_runs_a_job_with_no_server(tmp_path):
    [command] = blocks("README.md", "sh")
    assert shell(command, XDG_STATE_HOME=str(tmp_path)) == "report built\n"
    assert (tmp_path / "tslock").is_dir()


def test_the_readmes_crontab_line_runs_its_job_once(server):
    [line] = blocks("README.md", "crontab")
    command = line.split(maxsplit=5)[5].replace("memcached://cache:11211", server.url)
    assert shell(command.replace("/opt/report.sh", "echo ran") * 2) == "ran\n"


def test_a_new_crate_adds_tslock_from_git_and_runs_the_readmes_example(server, tmp_path):
    [example] = blocks("README.md", "rust")
    shell("cargo init --quiet --vcs none --name reporter", tmp_path)
    (tmp_path / "src/main.rs").write_text(example)
    # The checkout's versions, so that its compiled dependencies serve.
    (tmp_path / "Cargo.lock").write_bytes((ROOT / "Cargo.lock").read_bytes())
    add_and_run = 'cargo add --quiet tslock --git "$URL"; cargo run --quiet'
    profile = "[profile.dev.package.'*']\ndebug = false\n\n[dependencies]"
    manifest = tmp_path / "Cargo.toml"
    manifest.write_text(manifest.read_text().replace("[dependencies]", profile))
    printed = shell(add_and_run, tmp_path, URL=ROOT.as_uri(), TSLOCK_URL=server.url)
    assert printed == "report built\n"


def test_the_memcached_pages_commands_work(server):
    [commands] = blocks("docs/memcached.md", "sh")
    assert "evictions" in shell(commands.replace("memcached://cache:11211", server.url))


@pytest.mark.parametrize("page", tracked("*.md"), ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_options_page_lists_every_option():
    declared = re.findall(
        r"^    (\w+)\(\w+: .*\) -> ", (ROOT / "src/options/table.rs").read_text(), re.M
    )
    section = (ROOT / "docs/options.md").read_text().split("\n## ")[1]
    assert sorted(re.findall(r"^\| `(\w+)` \|", section, re.M)) == sorted(declared) != []


def test_the_options_pages_example_runs_its_task_once(server):
    [example] = blocks("docs/options.md", "python")
    run = functools.partial(
        shell, '"$PYTHON" -c "$EXAMPLE"', PYTHON=sys.executable, EXAMPLE=example
    )
    assert [run(TSLOCK_URL=server.url) for _ in "ab"] == ["migrated\nTrue\n", "done\n"]


def test_the_tests_behind_the_guarantees_exist():
    named = re.findall(r"`(\w{25,})`", (ROOT / "docs/guarantees.md").read_text())
    sources = "".join(path.read_text() for path in tracked("*.rs", "*.py"))
    assert named
    assert [name for name in named if f" {name}(" not in sources] == []
