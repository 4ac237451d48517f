"""A holder in Python. ../holders.py gives the protocol."""

import contextlib
import sys
import threading

import tslock

OPTIONS = ("lease", "lock_at_most_for", "wait", "tick")


def durations(names, millis):
    return {name: f"{ms}ms" for name, ms in zip(names, millis, strict=True) if ms != "0"}


def task():
    lock = tslock.current_lock()
    print("started", lock.occurrence, lock.attempt, flush=True)
    if sys.stdin.readline() != "succeed\n":
        raise ArithmeticError


class Holder:
    def __init__(self, holder, timeout):
        self.client = tslock.connect(holder=holder, timeout=f"{timeout}ms")

    def take(self, name, *words):
        *millis, fence, slots = words
        options = durations(OPTIONS, millis) | {"fence": fence == "1", "slots": int(slots) or 1}
        self.lock = self.client.acquire(name, retry_interval="25ms", **options)
        self.told = threading.Event()
        self.lock.on_lost(self.told.set)
        return f"won {self.lock.fence or 0} {self.lock.slot}"

    def run(self, name, lease, wait, attempts, option, *text):
        options = durations(("lease", "wait"), (lease, wait)) | {option: " ".join(text)}
        if attempts != "0":
            options["attempts"] = int(attempts)
        with contextlib.suppress(ArithmeticError):
            outcome = self.client.execute_with_lock(name, task, retry_interval="25ms", **options)
            if not outcome.executed:
                return f"skipped {outcome.reason}"
        return "ended"

    def check(self):
        if self.lock.is_held:
            return "held"
        self.told.wait()
        return "lost"

    def unlock(self):
        return "unbroken" if self.lock.unlock() else "lost"

    def answer(self, call, *arguments):
        try:
            return getattr(self, call)(*arguments)
        except tslock.LockUnavailable as error:
            return f"refused {error.holder}"
        except tslock.StoreError:
            return "failed"


holder = Holder(*sys.argv[1:])
print("ready", flush=True)
for line in sys.stdin:
    print(holder.answer(*line.split()), flush=True)
