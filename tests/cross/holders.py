"""A holder in each language, behind one interface. `make holders` builds what they need.

The programs in programs/ are started with a holder's name and a timeout, and find the store in
`TSLOCK_URL`. Each says `ready`, holds one lock at a time, and answers each line with a line.
Durations are milliseconds, and 0 leaves an option out.

    take NAME LEASE LIMIT WAIT TICK FENCE SLOTS
        won FENCE SLOT, refused HOLDER, or failed for a store error
    check
        held, or lost once the lost signal has fired too
    unlock
        unbroken, lost or failed
    run NAME LEASE WAIT ATTEMPTS once|schedule TEXT
        started OCCURRENCE ATTEMPT, skipped REASON, or failed
    succeed, or fail
        ended, once the task that `run` started has ended so

The command has no `is_held`, so it answers `check` with `working` for as long as its job runs.
A holder that was killed answers `killed`. One that crashes or hangs raises `AssertionError`.
"""

import contextlib
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
COMMAND = TARGET / "holders" / "tslock"
SOURCES = Path(__file__).resolve().parent / "programs"
PROGRAMS = {
    "c": [TARGET / "holders" / "c"],
    "python": [sys.executable, SOURCES / "holder.py"],
    "node": ["node", SOURCES / "holder.mjs"],
}
LANGUAGES = ("command", *PROGRAMS)

# Seconds after which even a busy machine is no explanation.
PATIENCE = 60


def start(language, url, name=None, timeout=20, command=(COMMAND,)):
    """Makes a holder, for use in a `with`. `command` is how to run `tslock`."""
    if not COMMAND.exists():
        raise SystemExit("the holders are missing; build them with: make holders")
    kind, program = (Command, command) if language == "command" else (Library, PROGRAMS[language])
    return kind(language, name or language, program, url, timeout)


def wait_until(condition, seconds=PATIENCE):
    """False if it did not come true in that time."""
    give_up = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > give_up:
            return False
        time.sleep(0.02)
    return True


def insist(holder, name, **terms):
    """Takes the lock, however many refusals and store errors come first."""
    give_up = time.monotonic() + PATIENCE
    while (answer := holder.take(name, wait=5, **terms)) != "won":
        assert time.monotonic() < give_up, f"{holder.name} never got {name!r}: {answer}"
        if answer == "failed":
            # On a busy machine, connecting alone can outlast a short lease.
            terms |= {option: max(terms[option], 3) for option in terms.keys() & {"lease", "limit"}}
            time.sleep(0.02)


def millis(seconds):
    return round(seconds * 1000)


def insist_on_running(holder, name, **options):
    """Starts a task with the shortest lease that this machine is quick enough for."""
    for lease in (1, 3, 10):
        if (answer := holder.run(name, lease=lease, wait=PATIENCE, **options)) != "failed":
            break
    return answer


class Child:
    """A process that answers each line with a line."""

    def __init__(self, words, url):
        self.log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            list(map(str, words)),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env={**os.environ, "TSLOCK_URL": url},
            # Or one paused holder could get the rest a SIGHUP, in a process group that is orphaned.
            start_new_session=True,
        )
        self.was_killed = False

    def ask(self, line):
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(f"{line}\n".encode())
        return self.read(f"answer {line!r}")

    def read(self, task):
        """The next line, or nothing at the end."""
        output = select.poll()
        output.register(self.process.stdout, select.POLLIN)
        is_ready = output.poll(PATIENCE * 1000)
        assert is_ready, f"{self.process.args} did not {task}:\n{self.errors()}"
        return self.process.stdout.readline().decode().strip()

    def errors(self):
        self.log.seek(0)
        return self.log.read()

    def ending(self, meanings):
        """Waits for the exit, and gives its meaning."""
        status = self.process.wait(PATIENCE)
        if self.was_killed and status == -signal.SIGKILL:
            return "killed"
        assert status in meanings, f"{self.process.args} ended with {status}:\n{self.errors()}"
        return meanings[status]

    def kill(self):
        self.was_killed = True
        self.process.kill()

    def close(self):
        self.kill()
        self.process.wait()
        for file in (self.process.stdin, self.process.stdout, self.log):
            file.close()


class Holder:
    def __init__(self, language, name, program, url, timeout):
        self.language, self.name = language, name
        self.program, self.url, self.timeout = program, url, timeout
        self.child = None
        self.fence = self.slot = None

    def prepare(self):
        """Does whatever `take` would have to do before it could ask the store."""

    @contextlib.contextmanager
    def paused(self):
        """Stops the process that has the lock. The command's job runs on."""
        process = self.child.process
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def kill(self):
        self.child.kill()

    def close(self):
        if self.child:
            self.child.close()

    def _note_grant(self, answer):
        """Keeps the fence and the slot of a lock that was won."""
        if not answer.startswith("won "):
            return answer
        self.fence, self.slot = map(int, answer.split()[1:])
        return "won"

    def _spawn(self, *arguments):
        self.close()
        self.child = Child([*self.program, *arguments], self.url)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Library(Holder):
    def prepare(self):
        if not self.child or self.child.was_killed:
            self._spawn(self.name, millis(self.timeout))
            self.child.read("start") or self.child.ending({})

    def take(self, name, lease=0, limit=0, wait=0, tick=0, fence=False, slots=0):
        self.prepare()
        durations = map(millis, (lease, limit, wait, tick))
        return self._note_grant(self._ask("take", name, *durations, int(fence), slots))

    def run(self, name, lease=0, wait=0, attempts=0, **occurrence):
        self.prepare()
        [(option, text)] = occurrence.items()
        return self._ask("run", name, millis(lease), millis(wait), attempts, option, text)

    def finish(self, ending):
        return self._ask(ending)

    def check(self):
        return self._ask("check")

    def unlock(self):
        return self._ask("unlock")

    def _ask(self, *words):
        return self.child.ask(" ".join(map(str, words))) or self.child.ending({})


class Command(Holder):
    """Its job is a shell script, so a line comes back only while the job runs."""

    # UNDONE is the status of a skip that leaves the work undone.
    SKIPPED, UNDONE, LOST, FAILED = 9, 75, 124, 125
    HOLD = 'read -r _; echo "won ${TSLOCK_FENCE:-0} $TSLOCK_SLOT"; exec cat'
    TASK = 'echo "started $TSLOCK_OCCURRENCE $TSLOCK_ATTEMPT"; read -r end; [ "$end" = succeed ]'

    def take(self, name, lease=0, limit=0, wait=0, tick=0, fence=False, slots=0):
        flags = ["--fence"] * fence + [f"--slots={slots}"] * bool(slots)
        self._start(name, self.HOLD, flags, lease=lease, at_most=limit, wait=wait, tick=tick)
        if answer := self.child.ask("go"):
            return self._note_grant(answer)
        # A lock that was lost before its job did anything was never used.
        answer = self.child.ending(
            {self.SKIPPED: "refused", self.LOST: "failed", self.FAILED: "failed"}
        )
        return f"refused {self._skip()['holder']}" if answer == "refused" else answer

    def run(self, name, lease=0, wait=0, **options):
        flags = [f"--{option}={value}" for option, value in options.items()]
        self._start(name, self.TASK, flags, lease=lease, wait=wait)
        if answer := self.child.read("start"):
            return answer
        skips = dict.fromkeys((self.SKIPPED, self.UNDONE), "skipped")
        answer = self.child.ending({**skips, self.LOST: "failed", self.FAILED: "failed"})
        return f"skipped {self._skip()['reason']}" if answer == "skipped" else answer

    def finish(self, ending):
        return self.child.ask(ending) or self.child.ending({int(ending == "fail"): "ended"})

    def _start(self, name, script, flags, **durations):
        durations |= {"timeout": self.timeout, "retry_interval": 0.025}
        for option, seconds in durations.items():
            flags += [f"--{option.replace('_', '-')}={millis(seconds)}ms"] * bool(seconds)
        flags += ["-v", f"--holder={self.name}", f"--skip-exit-code={self.SKIPPED}"]
        self._spawn("run", name, *flags, "--", "sh", "-c", script)

    def _skip(self):
        return re.search(r'skipped ".*": (?P<reason>\w+) \((?P<holder>.*)\)', self.child.errors())

    def check(self):
        return self.child.ask("working") or self.child.ending({self.LOST: "lost"})

    def unlock(self):
        self.child.process.stdin.close()
        answer = self.child.ending({0: "unbroken", self.LOST: "lost"})
        if answer == "unbroken" and "warning: releasing lock" in self.child.errors():
            return "failed"
        return answer
