"""The code in docs/run-once.md and docs/operating.md, and the script that draws the picture."""

import re
import sys
from xml.etree import ElementTree

import pytest
from programs import ROOT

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
        code = code.replace(STORE, memcached.url)
        program = start(*INTERPRETERS[language], code.replace("/opt/", "echo "))
        assert program.finish() == 0
        return program.lines

    return run


def examples(page):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(r"^```(python|js|sh)\n(.*?)^```", text, re.M | re.S)


def test_the_first_examples_run_one_job_once_in_any_language(run):
    jobs = examples("run-once.md")[:3]
    assert [language for language, _ in jobs] == list(INTERPRETERS)
    for first in jobs:
        assert run(*first) == ["building the report"]
        assert [run(*job) for job in jobs] == [[], [], []]
        run("sh", "tslock forget report")


def test_the_examples_of_each_option_do_what_the_page_says(run):
    once, tick, clear, leader, rehearsal = examples("run-once.md")[3:]
    assert [run(*once), run(*once)] == [["migrating", "serving"], ["serving"]]
    assert [run(*tick), run(*tick)] == [["syncing"], []]
    run(*clear)
    assert run(*tick) == ["syncing"]
    assert [run(*leader), run(*leader)] == [["leading"], ["leading"]]
    assert [run(*rehearsal), run(*rehearsal)] == [["three ticks ahead"], []]


def test_an_operator_finds_reruns_and_retires_a_failed_job(run):
    lists, unlock, history, rerun, retire, forget_key, prune, check = examples("operating.md")
    fail = "tslock run nightly-report --schedule '0 3 * * *' --attempts 2 -- sh -c 'exit 3' || :\n"
    run("sh", fail * 2 + "tslock run migrate --once v42 -- true")
    run("sh", "tslock run invoices --once 2026-03 -- true")

    assert sum("nightly-report" in line and "✗✗" in line for line in run(*lists)) == 2
    assert run(*unlock) == ['"nightly-report" was already free']
    heading, *runs = run(*history)
    page = (ROOT / "docs/operating.md").read_text()
    assert re.search(" +".join(heading.split()), page) and len(runs) == 2
    assert run(*check)[-1] == "a job needs attention"
    assert run(*rerun) == ["report.sh"]
    assert run(*check)[-1] != "a job needs attention"
    assert run(*retire) == ['forgot "nightly-report"']
    assert run(*forget_key) == ['forgot the key "v42" of "migrate"']
    assert run(*prune) == ["deleted 0 expired records"]


def test_the_picture_shows_what_the_command_prints_today(start):
    def words(svg):
        # Seconds pass while it is drawn, so numbers may differ.
        return re.sub(r"\d+", "N", " ".join(ElementTree.fromstring(svg).itertext())).split()

    drawn = start(sys.executable, ROOT / "scripts/draw_list.py")
    assert drawn.finish() == 0
    committed = (ROOT / "docs/list.svg").read_text()
    assert words("\n".join(drawn.lines)) == words(committed), "run `make picture`"
