"""The README and the general pages. Each surface's own tests run the examples on its page."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import harness
import pytest
import tslock
from transcripts import check_transcript, replaced

ROOT = Path(__file__).resolve().parents[1]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))


def tracked(*patterns):
    listed = subprocess.check_output(["git", "ls-files", *patterns], cwd=ROOT, text=True)
    return [ROOT / name for name in listed.splitlines()]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(script, cwd=ROOT, **variables):
    environment = {**os.environ, "CARGO_TARGET_DIR": str(TARGET), **variables}
    return subprocess.check_output(["sh", "-ec", script], cwd=cwd, env=environment, text=True)


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    """Puts it on the PATH. It is a copy, since a build with other features would take its place."""
    shell("cargo build --locked --no-default-features --features cli,_packaged --bin tslock")
    folder = tmp_path_factory.mktemp("bin")
    shutil.copy(TARGET / "debug/tslock", folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture
def server():
    with harness.start("memcached") as server:
        yield server


@pytest.mark.parametrize(
    "transcript",
    [pytest.param(it, id=page.name) for page in tracked("*.md") for it in blocks(page, "console")],
)
def test_a_transcript_shows_what_its_commands_print(command, transcript, tmp_path):
    check_transcript(transcript, tmp_path)


def test_the_readmes_first_command_runs_a_job_with_no_server(tmp_path):
    [line] = blocks("README.md", "sh")
    assert shell(line, XDG_STATE_HOME=str(tmp_path)) == "report built\n"
    assert (tmp_path / "tslock").is_dir()


def test_the_readmes_crontab_line_runs_its_job_once(command, server):
    [crontab] = blocks("README.md", "crontab")
    variable, job = crontab.splitlines()
    real = {"postgres://app@db/shop": server.url, "/opt/report.sh": "echo ran"}
    assert shell(replaced(f"{variable} {job.split(maxsplit=5)[5]}\n", real) * 2) == "ran\n"


def test_a_new_crate_adds_tslock_from_git_and_runs_the_manuals_example(server, tmp_path):
    example = blocks("docs/rust.md", "rust")[0].replace("memory:", server.url)
    shell("cargo init --quiet --vcs none --name reporter", tmp_path)
    (tmp_path / "src/main.rs").write_text(example)
    # The checkout's versions, so that its compiled dependencies serve.
    (tmp_path / "Cargo.lock").write_bytes((ROOT / "Cargo.lock").read_bytes())
    add_and_run = 'cargo add --quiet tslock --git "$URL"; cargo run --quiet'
    profile = "[profile.dev.package.'*']\ndebug = false\n\n[dependencies]"
    manifest = tmp_path / "Cargo.toml"
    manifest.write_text(manifest.read_text().replace("[dependencies]", profile))
    shell(add_and_run, tmp_path, URL=ROOT.as_uri())
    assert [run.result for run in tslock.connect(server.url).history("report")] == ["succeeded"]


def test_the_example_urls_are_accepted():
    # A Kubernetes URL needs a kubeconfig, so that store's own tests try those.
    urls = re.findall(r"`(?!kubernetes)([a-z+]+:[^`]*)`", (ROOT / "docs/stores.md").read_text())
    urls += blocks("docs/redis.md", "text")[0].split()
    assert len(urls) > 10
    for url in urls:
        tslock.connect(url).close()  # This does no I/O.


def test_a_held_lock_is_stored_as_the_formats_page_shows(tmp_path):
    [example], (_, in_file) = blocks("docs/formats.md", "text"), blocks("docs/formats.md", "json")
    key, value = example.strip().split(" = ")
    with (
        harness.start("redis") as redis,
        tslock.connect(redis.url, holder="web-1").acquire("report"),
    ):
        stored = shell(f"redis-cli -p {urlsplit(redis.url).port} get {key}").strip()
    assert re.sub("[0-9a-f]", "x", stored) == re.sub("[0-9a-f]", "x", value)

    with tslock.connect(tmp_path.as_uri()).acquire("job"):
        [file] = tmp_path.glob("job.*.lock")
        assert json.loads(file.read_text()).keys() == json.loads(in_file).keys()


def test_the_messages_that_troubleshooting_explains_are_in_the_source():
    page = (ROOT / "docs/troubleshooting.md").read_text()
    tables = "".join(re.findall(r"^\| The (?:message|warning) (?:.+\n)+", page, re.M))
    messages = re.findall(r"`(.*?)`", " ".join(re.findall(r"^\| (.*?) \|", tables, re.M)))
    source = "".join(path.read_text() for path in tracked("src/*.rs", "crates/*.rs"))
    assert messages
    assert [message for message in messages if message not in source] == []


def test_every_make_target_in_the_docs_exists():
    pages = "".join(page.read_text() for page in tracked("*.md"))
    named = set(re.findall(r"(?:`|```\w+\n)make\s+([a-z][\w-]*)", pages))
    makefiles = "".join(path.read_text() for path in tracked("Makefile", "mk/*.mk"))
    declared = " ".join(re.findall(r"^([\w -]+):(?!=)", makefiles, re.M)).split()
    assert named
    assert named - set(declared) == set()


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
        r"^    (\w+)\(\w+: .*\) -> ", (ROOT / "crates/rules/src/options/table.rs").read_text(), re.M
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


def test_the_docs_name_the_version_in_cargo_toml():
    [version] = re.findall(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.M)
    pages = "".join(page.read_text() for page in tracked("docs/*.md"))
    named = set(re.findall(r"\btslock(?:-c)?-(\d+\.\d+\.\d+)", pages))
    assert named == {version}, "run `make version`"
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
