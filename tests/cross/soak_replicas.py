"""An application on three replicas, with default options, survives a crash and a database restart.

Each replica migrates as it starts. It then fires a report every 10 s, and calls for each of 500
invoices, ten at a time, over 20 slots. It notes in a journal when a task has `started` and `ended`,
whether a call `returned` or `failed`, and when it has `drained` its invoices.
"""

import contextlib
import json
import random
import sys
import time
from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

import harness
import tslock

from .holders import SOURCES, Child, wait_until

PROGRAMS = {
    "python": [sys.executable, SOURCES / "replica.py"],
    "node": ["node", SOURCES / "replica.mjs"],
}
INVOICES = [f"invoice-{number}" for number in range(500)]
PATIENCE = 600


class Note(NamedTuple):
    holder: str
    job: str
    what: str
    occurrence: str | None = None


def seconds(due):
    return datetime.fromisoformat(due.replace("Z", "+00:00")).timestamp()


class Application(contextlib.ExitStack):
    def __init__(self, url, journal):
        super().__init__()
        self.url, self.journal, self.replicas = url, journal, {}
        self.operator = tslock.connect(url, timeout="20s")
        # What `describe` last said of each due time, since it shows only the latest 20.
        self.due_states = {}
        # Those that were started only once the next had come, and so were missed all the same.
        self.made_up = set()
        journal.touch()

    def start(self, holder):
        words = [holder, self.journal, *random.sample(INVOICES, len(INVOICES))]
        self.replicas[holder] = Child([*PROGRAMS[holder.split("-")[0]], *words], self.url)
        self.callback(self.replicas[holder].close)

    def notes(self, job=None, what=None):
        notes = [Note(*json.loads(line)) for line in self.journal.read_text().split("\n")[:-1]]
        return [it for it in notes if job in (None, it.job) and what in (None, it.what)]

    def running(self, job):
        """Who is running this job now."""
        steps = {it.occurrence: it for it in self.notes(job) if it.what in ("started", "ended")}
        return {it.holder for it in steps.values() if it.what == "started"}

    def kill_a_busy_replica(self):
        """Gives the name of one that was in the middle of both the report and an invoice."""
        for holder in self.running("report") & self.running("bill"):
            self.replicas.pop(holder).kill()
            return holder

    def await_(self, condition):
        found = []

        def look():
            time.sleep(0.3)
            for replica in self.replicas.values():
                errors = replica.errors()
                assert replica.process.poll() is None and "Traceback" not in errors, errors
            self.due_states |= {
                it.at.timestamp(): it.state for it in self.operator.describe("report").due
            }
            for run in self.operator.history("report"):
                if run.started_at.timestamp() >= seconds(run.occurrence) + 10:
                    self.made_up.add(run.occurrence)
            found.append(condition())
            return found[-1]

        assert wait_until(look, PATIENCE)
        return found[-1]


def play(server, application):
    """Gives the name of the replica that it killed."""
    for holder in ("python-1", "python-2", "node-1"):
        application.start(holder)
    victim = application.await_(application.kill_a_busy_replica)

    application.await_(lambda: len(application.notes("bill", "ended")) >= len(INVOICES) // 2)
    assert not application.notes("bill", "drained")
    server.kill()
    time.sleep(5)
    server.restart()

    application.start(f"{victim}-again")
    application.await_(lambda: len(application.notes("bill", "drained")) == 3)
    reports = len(application.notes("report", "ended"))
    application.await_(lambda: len(application.notes("report", "ended")) > reports + 1)
    return victim


def test_nothing_is_lost_in_silence_and_nothing_done_is_repeated(tmp_path):
    with (
        harness.start("postgres") as server,
        Application(server.url, tmp_path / "journal") as application,
    ):
        victim = play(server, application)
        operator, notes = application.operator, application.notes()
        keys = [("migrate", "v42"), *(("bill", invoice) for invoice in INVOICES)]
        assert {operator.describe(job, once=key).key_state for job, key in keys} == {"succeeded"}
        health = {job.name: job for job in operator.check()}

    stories = defaultdict(list)
    for note in notes:
        stories[note.job, note.occurrence].append(note)
    # A report's call gives up if the database is still away at the next due time.
    assert {it.job for it in notes if it.what == "failed"} <= {"report"}
    assert health["migrate"].state == health["bill"].state == "ok"

    taken_over = 0
    for key in keys:
        steps = [it.what for it in stories[key]]
        first_return = steps.index("returned")
        assert "ended" in steps[:first_return] and "started" not in steps[first_return:], stories[
            key
        ]
        *earlier, _ = [it.holder for it in stories[key] if it.what == "started"]
        assert earlier in ([], [victim]), stories[key]
        taken_over += len(earlier)
    assert taken_over > 0

    runs = {seconds(due): story for (job, due), story in stories.items() if job == "report" and due}
    # The last may still be running.
    states = {
        due: application.due_states.get(due) for due in range(int(min(runs)), int(max(runs)), 10)
    }
    for due, state in states.items():
        steps = [it.what for it in runs.get(due, [])]
        if steps and runs[due][0].holder == victim and state == "crashed":
            assert steps.count("started") == 1
        else:
            assert (state, steps) in [("succeeded", ["started", "ended"]), ("missed", [])]
    counts = Counter(states.values())
    assert counts["crashed"] == 1 and counts["missed"] > 0
    assert health["report"].missed_total == counts["missed"] + len(application.made_up)
    print(f"\n{victim} was killed; {taken_over} keys were taken over; due times: {dict(counts)}")
