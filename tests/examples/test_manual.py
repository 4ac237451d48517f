"""The code in the manual's general pages, and the script that draws the picture."""

import re
import sys
from xml.etree import ElementTree

import pytest
from programs import ROOT

STORE = "postgres://app@db/shop"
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


def test_the_examples_of_each_option_do_what_the_page_says(run):
    daily, catch_up, once = examples("run-once.md")
    assert run(*daily) == ["building the report"]
    # At most times of day, this also warns that it comes long after the due time.
    assert "building the report" not in run(*daily)
    run("sh", "tslock forget report")
    yesterday = (
        "faketime --exclude-monotonic -m -f -1d tslock run report --schedule @hourly -- true"
    )
    run("sh", yesterday)
    assert [run(*catch_up), run(*catch_up)] == [["building the report"], []]
    assert [run(*once), run(*once)] == [["migrating", "serving"], ["serving"]]

    [tick] = [it for it in examples("options.md") if it[0] == "sh"]
    assert [run(*tick), run(*tick)] == [["syncing"], []]
    run("sh", "tslock unlock sync --force")
    assert run(*tick) == ["syncing"]
    [rehearsal] = [it for it in examples("testing.md") if it[0] == "sh"]
    assert [run(*rehearsal), run(*rehearsal)] == [["three ticks ahead"], []]


def test_an_operator_finds_mends_and_retires_a_failed_job(run, start, new_clock):
    describe, listing, stop, pause, rerun, catch_up, retire, prune, check = examples("operating.md")
    nightly = "tslock run nightly-report --schedule '0 3 * * *' --"
    days_ago = new_clock()
    days_ago.run_ahead_by(-3 * 24 * 3600)
    assert start("sh", "-c", f"exec {nightly} true", **days_ago.environment).finish() == 0
    run("sh", f"{nightly} false || :")
    run("sh", "tslock run invoices --once 2026-03 -- true")

    page = "\n".join(run(*describe))
    assert re.findall(r"[✓✗○] (\w+)", page) == ["failed", "missed", "missed", "succeeded"]
    assert any("nightly-report" in line and "✗" in line for line in run(*listing))
    assert run(*stop) == ['"nightly-report" is not running']
    assert run(*check)[-1] == "a job needs attention"
    assert "is paused until" in run(*pause)[0]
    assert run(*rerun) == ["report.sh"]
    run("sh", "tslock resume nightly-report")
    assert run(*check)[-1] != "a job needs attention"
    assert run(*catch_up) == ["report.sh", "report.sh"]
    assert run(*retire) == ['forgot "nightly-report"']
    assert run(*prune) == ["deleted 0 expired records"]


def test_the_picture_shows_what_the_command_prints_today(start):
    def words(svg):
        return " ".join(ElementTree.fromstring(svg).itertext()).split()

    drawn = start(sys.executable, ROOT / "scripts/draw_picture.py")
    assert drawn.finish() == 0
    committed = (ROOT / "docs/describe.svg").read_text()
    assert words("\n".join(drawn.lines)) == words(committed), "run `make picture`"
