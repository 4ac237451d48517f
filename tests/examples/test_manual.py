"""The code in docs/run-once.md, and the command lines of the recipes that it links to."""

import re
import shlex
import sys

import pytest
from programs import EXAMPLES, ROOT

PAGE = (ROOT / "docs/run-once.md").read_text()
STORE = "memcached://cache:11211"
INTERPRETERS = {
    "python": [sys.executable, "-c"],
    "js": ["node", "--input-type=module", "-e"],
    "sh": ["sh", "-ec"],
}


@pytest.fixture
def run(start, memcached, monkeypatch):
    # Node finds the package by its own name only from inside the checkout.
    monkeypatch.chdir(ROOT)

    def run(language, code):
        program = start(*INTERPRETERS[language], code.replace(STORE, memcached.url))
        assert program.finish() == 0
        return program.lines

    return run


def test_the_page_runs_one_job_once_in_any_language_until_its_tick_is_cleared(run):
    *jobs, clear, rehearsal = re.findall(r"^```(python|js|sh)\n(.*?)^```", PAGE, re.M | re.S)
    assert [language for language, _ in jobs] == list(INTERPRETERS)
    for first in jobs:
        assert run(*first) == ["building the report"]
        assert [run(*job) for job in jobs] == [[], [], []]
        run(*clear)
    assert [run(*rehearsal), run(*rehearsal)] == [["three ticks ahead"], []]


@pytest.mark.parametrize("recipe", ["crontab", "nightly-report.service", "cronjob.yaml"])
def test_a_recipes_command_line_runs_the_job_once(run, recipe):
    text = (EXAMPLES / "recipes" / recipe).read_text().replace(",", "")
    command = re.search(r"(tslock run .*) /opt/report\.sh", text)[1].split()
    line = shlex.join([*command, "echo", "ran"])
    assert [run("sh", line), run("sh", line)] == [["ran"], []]
