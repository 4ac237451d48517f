"""A store and its holders, with all that they do and suffer written into a history."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import harness
from cross import holders

from .history import Call, Fault

# Each silent partition, and which way the link is dark.
PARTITIONS = {f"dark_{way}": way for way in ("requests", "replies", "both")}
# Its server names one port for every client, so no holder can be cut off alone.
SHARES_A_RELAY = ("couchbase",)


def partitions(store):
    return [] if store in SHARES_A_RELAY else list(PARTITIONS)


def at_once(jobs):
    """Runs each in a thread, and raises the first failure once all have ended."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        for future in [pool.submit(job) for job in jobs]:
            future.result()


def language_of(holder):
    return holder.partition("-")[0]


class Stage(contextlib.ExitStack):
    def __init__(self, history):
        super().__init__()
        self.history, self._began = history, time.monotonic()

    def set_up(self, command, *server_arguments):
        self.server = self.enter_context(harness.start(self.history.store, *server_arguments))

        def cast(language, number):
            name, relay = f"{language}-{number}", self._make_relay()
            holder = holders.start(language, relay.url, name, self.history.timeout, command)
            return Actor(self, self.enter_context(holder), relay)

        self.leads = [cast(language, 1) for language in holders.LANGUAGES]
        self.rivals = [cast(language, 2) for language in holders.LANGUAGES]
        self.actors = self.leads + self.rivals

    def _make_relay(self):
        if self.history.store in SHARES_A_RELAY:
            return self.server.relay
        return self.enter_context(self.server.relay_class(self.server))

    def now(self):
        return time.monotonic() - self._began

    @contextlib.contextmanager
    def fault(self, kind, holder=None):
        start = self.now()
        try:
            yield
        finally:
            self.history.faults.append(Fault(start, self.now(), kind, holder))


class Actor:
    """A holder whose calls are recorded. They come from one thread at a time."""

    def __init__(self, stage, holder, relay):
        self.stage, self.holder, self.relay, self.name = stage, holder, relay, holder.name
        self.holding = None

    def take(self, name, wait=0, fence=False, **terms):
        self.holder.prepare()
        start = self.stage.now()
        answer = self.holder.take(name, wait=wait, fence=fence, **terms)
        if answer == "won":
            terms |= {"slot": self.holder.slot, "fence": self.holder.fence if fence else None}
        answer = self._record(start, "take", name, answer, terms)
        self.holding = name if answer == "won" else None
        return answer

    def is_working(self):
        start = self.stage.now()
        answer = self._record(start, "check", self.holding, self.holder.check())
        return answer in ("held", "working")

    def unlock(self):
        name, self.holding, start = self.holding, None, self.stage.now()
        self._record(start, "unlock", name, self.holder.unlock())

    @contextlib.contextmanager
    def paused(self):
        with self.stage.fault("pause", self.name), self.holder.paused():
            yield

    @contextlib.contextmanager
    def cut_off(self, partition):
        with self.stage.fault(partition, self.name):
            self.relay.go_dark(PARTITIONS[partition])
            try:
                yield
            finally:
                self.relay.come_back()

    def kill(self):
        with self.stage.fault("kill", self.name):
            self.holder.kill()

    def _record(self, start, kind, name, answer, terms=None):
        answer = answer.split()[0]
        call = Call(start, self.stage.now(), self.name, kind, name, answer, **terms or {})
        self.stage.history.calls.append(call)
        return answer
