"""The examples in the last release's docs, run against today's packages."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import harness
import pytest
import tslock
from transcripts import check_transcript, replaced

pytestmark = pytest.mark.soak

COMMIT = "affdbb8"
ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
BUILT = TARGET / "debug"

# That release's own tests of its examples, by folder. The other examples are run below.
OLD_TESTS = {
    "python/tests": "test_an_example_runs or type_checker or the_manuals_examples",
    "tests/test_docs.py": "example_urls or options_pages_example",
    # These are no examples in its docs: they build its demo, test its core, and draw its picture.
    "tests/examples": "not (make_demo or skewed_clocks or picture)",
}

LATE_CALL = "was called long after its latest due time|node --trace-warnings"

# What has to change there: the step's words in the changelog, the file, and its old and new text.
UPGRADE_STEPS = [
    (
        "finds its due time done logs a warning",
        "python/tests/helpers.py",
        "    assert (process.returncode,",
        f"    complaints = __import__('re').sub('.*({LATE_CALL}).*\\n', '', complaints)\n"
        "    assert (process.returncode,",
    ),
    (
        "finds its due time done logs a warning",
        "tests/examples/programs.py",
        "self.lines.append(",
        f"re.search('{LATE_CALL}', line) or self.lines.append(",
    ),
    (
        "An outcome also has `is_failure`",
        "docs/node.md",
        "console.log(result); //",
        "const { isFailure, ...rest } = result;\nconsole.log(rest); //",
    ),
]


def run(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, timeout=1200, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """That release's docs, examples and tests, with today's packages in place of its own."""
    tree = tmp_path_factory.mktemp("last-release")
    run("sh", "-c", f'git archive {COMMIT} | tar -x -C "$0"', tree, cwd=ROOT)
    for source in "src", "include", "bindings", "python/tslock", "node/src", "node/types":
        shutil.rmtree(tree / source)
    for package in "node/src", "node/types", "node_modules":
        (tree / package).symlink_to(ROOT / package)
    for _, file, before, after in UPGRADE_STEPS:
        text = (tree / file).read_text()
        assert before in text
        (tree / file).write_text(text.replace(before, after))
    run("git", "init", cwd=tree)  # Its tests ask git for the list of pages.
    return tree


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with harness.start("memcached") as server:
        monkeypatch.setenv("TSLOCK_URL", server.url)
        monkeypatch.setenv("CARGO_TARGET_DIR", str(TARGET))
        monkeypatch.setenv("PATH", str(BUILT), prepend=os.pathsep)
        yield server


def test_each_upgrade_step_is_in_the_changelog():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text().split())
    assert [words for words, *_ in UPGRADE_STEPS if words not in changelog] == []


@pytest.mark.parametrize("folder", OLD_TESTS)
def test_its_own_tests_pass(old, folder, monkeypatch):
    monkeypatch.delenv("TSLOCK_URL")
    print(run(sys.executable, "-m", "pytest", "-q", folder, "-k", OLD_TESTS[folder], cwd=old))


def test_its_transcripts_show_what_the_command_prints(old, tmp_path_factory):
    transcripts = [it for page in sorted(old.rglob("*.md")) for it in blocks(page, "console")]
    assert len(transcripts) == 11
    for transcript in transcripts:
        check_transcript(transcript, tmp_path_factory.mktemp("transcript"), LATE_CALL)


def test_its_urls_are_accepted(old):
    for store in "postgres", "mysql", "etcd":
        urls = "".join(blocks(old / f"docs/{store}.md", "text")).split()
        assert urls
        for url in urls:
            tslock.connect(url).close()  # This does no I/O.


def has_fields_of(shown, printed):
    """Whether a script that reads the JSON on the page can read what is printed."""
    if isinstance(shown, dict):
        return all(key in printed and has_fields_of(it, printed[key]) for key, it in shown.items())
    if isinstance(shown, list):
        return not shown or has_fields_of(shown[0], printed[0])
    return type(shown) is type(printed)


def test_the_commands_page_works(old, server, tmp_path):
    real = {"memcached://cache:11211": server.url, "/opt/": "echo ", "\n0 3 * * *": ""}
    environment = {**os.environ, "HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}
    page = (old / "docs/command.md").read_text()
    printed = []
    for language, text in re.findall(r"^```(crontab|sh|json)\n(.*?)^```", page, re.M | re.S):
        if language == "json":
            assert has_fields_of(json.loads(text), json.loads(printed.pop()))
        else:
            printed.append(run("sh", "-ec", replaced(text, real), env=environment))
    assert "".join(printed) == 'report.sh\nbacking up\nmigrate.sh\na\n"report" is now free\n'


def test_the_couchbase_pages_commands_work(old):
    [script] = blocks(old / "docs/couchbase.md", "sh")
    with harness.start("couchbase") as couchbase:
        script = script.replace("couchbase://app:secret@db1,db2/locks?", couchbase.url + "?")
        assert run("sh", "-ec", script).endswith("billed\n")


def test_the_readmes_scripts_run_their_job_once(old):
    [python], [node] = blocks(old / "README.md", "python"), blocks(old / "README.md", "js")
    assert run(sys.executable, "-c", python) == "report built\n"
    assert run("node", "--input-type=module", "-e", node, cwd=old) == ""
    run("tslock", "forget", "report")
    assert run("node", "--input-type=module", "-e", node, cwd=old) == "report built\n"


def test_the_node_pages_work(old):
    run("node", "--test", "node/test/docs.test.mjs", cwd=old)
    [testing] = blocks(old / "docs/testing.md", "js")
    assert "# pass 1" in run(
        "node", "--test-reporter=tap", "--input-type=module", "-e", testing, cwd=old
    )
    [disposal] = blocks(old / "docs/node.md", "ts")
    (old / "disposal.mts").write_text(disposal)
    flags = ["--strict", "--module", "nodenext", "--target", "es2022", "--ignoreConfig"]
    run(old / "node_modules/.bin/tsc", *flags, "disposal.mts", cwd=old)
    assert run("node", "disposal.mjs", cwd=old) == "true\n"


def test_the_c_and_cpp_programs_work(old, server, tmp_path):
    (tmp_path / "libtslock.so.0").symlink_to(BUILT / "libtslock.so")

    def compile_and_run(compiler, language, text):
        text = text.replace("memcached://localhost:11211", server.url)
        flags = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", "-o", tmp_path / "app"]
        link = [f"-L{BUILT}", "-ltslock", f"-Wl,-rpath,{tmp_path}"]
        run(compiler, *flags, f"-x{language}", "-", *link, input=text)
        return run(tmp_path / "app")

    page = old / "docs/c.md"
    in_c = [*blocks(page, "c"), *blocks(old / "README.md", "c")]
    in_c.append((old / "examples/c/nightly_report.c").read_text())
    assert [compile_and_run("cc", "c", text) for text in in_c] == [
        "building the report\n",
        "migrating, attempt 1\n",
        "migrate: ok\n",
        "",
        "report built\n",
        "built 3 pages\n",
    ]
    in_cpp = [*blocks(page, "cpp"), (old / "examples/cpp/migrate.cpp").read_text()]
    assert [compile_and_run("c++", "c++", text) for text in in_cpp] == [
        "building the report\n42\nsending the digest\nsucceeded\n",
        "create tables\nadd indexes\n",
    ]


def test_the_rust_programs_work(old, tmp_path):
    build = "cargo build --locked --features full --example tokio_job --message-format=json"
    flags = ["--edition=2024", "-L", BUILT / "deps"]
    for message in map(json.loads, run(*build.split(), cwd=ROOT).splitlines()):
        for file in message.get("filenames", []):
            if message["target"]["name"] in ("tslock", "tokio", "jiff") and file.endswith(".rlib"):
                flags += ["--extern", f"{message['target']['name']}={file}"]
    pages = [
        "README.md",
        *(f"docs/{it}.md" for it in ["rust", "testing", "memcached", "couchbase"]),
    ]
    examples = [f"```rust\n{it}```\n" for page in pages for it in blocks(old / page, "rust")]
    (tmp_path / "examples.md").write_text("\n".join(examples))
    assert "10 passed" in run("rustdoc", "--test", *flags, tmp_path / "examples.md")
    run("rustc", "--emit=metadata", *flags, old / "examples/tokio_job.rs", cwd=tmp_path)
