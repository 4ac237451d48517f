"""A holder in Python. ../holders.py gives the protocol."""

import sys
import threading

import tslock

OPTIONS = ("lease", "lock_at_most_for", "wait", "tick")


class Holder:
    def __init__(self, holder, timeout):
        self.client = tslock.connect(holder=holder, timeout=f"{timeout}ms")

    def take(self, name, *millis):
        options = {key: f"{ms}ms" for key, ms in zip(OPTIONS, millis, strict=True) if ms != "0"}
        self.lock = self.client.acquire(name, retry_interval="25ms", **options)
        self.told = threading.Event()
        self.lock.on_lost(self.told.set)
        return "won"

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
