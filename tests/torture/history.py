"""What happened in a run, as the test saw it from outside the holders.

Times are seconds on one monotonic clock. Something happened at an unknown moment between its
`start` and its `end`, so a slow machine makes a history prove less, and never makes it wrong.
"""

import dataclasses
import json
import math
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Call:
    """A request to a holder, and the first word of its answer; see cross/holders.py."""

    start: float
    end: float
    holder: str
    kind: str
    name: str
    answer: str
    lease: float = 0
    limit: float = 0
    # How many holders a `take` allowed at once, and the slot and any fence that it won.
    slots: int = 1
    slot: int = 0
    fence: int | None = None

    @property
    def term(self):
        """How long each write of the lock that this asked for is meant to last."""
        return min(filter(None, (self.lease, self.limit)))

    @property
    def grace(self):
        """How much longer than that the store keeps it, by default."""
        return min(self.lease / 3, 10)


@dataclass(frozen=True)
class Fault:
    start: float
    end: float
    kind: str
    holder: str | None = None


@dataclass
class Hold:
    """A `take` that won, and its holder's calls on that lock."""

    take: Call
    calls: list[Call] = field(default_factory=list)

    def first(self, *answers):
        return next((call for call in self.calls if call.answer in answers), None)

    @property
    def unlock(self):
        """The call that gave the lock up, unless the holder was dead by then."""
        for call in self.calls:
            if call.kind == "unlock":
                return call
            if call.answer == "killed":
                break
        return None

    @cached_property
    def believed_until(self):
        """The holder's `is_held` was true from the grant until this time or later."""
        proofs = [call for call in self.calls if call.answer in ("held", "unbroken")]
        return max(call.start for call in [self.take, *proofs])

    @property
    def owed_until(self):
        """The store had to keep the lock until this time or later, even for a dead holder."""
        given_up = self.unlock.start if self.unlock else math.inf
        kept = max(self.take.start + self.take.term, self.believed_until + self.take.grace)
        return max(self.believed_until, min(kept, given_up))

    @property
    def worked_until(self):
        """When the holder's last call began. It may have lost the lock long before."""
        return max(call.start for call in [self.take, *self.calls])

    def __str__(self):
        last = [self.take, *self.calls][-1]
        return (
            f"{self.take.holder} (asked at {self.take.start:.3f} for {self.take.term} s, won by "
            f"{self.take.end:.3f}, sure until {self.believed_until:.3f}, {last.answer} by "
            f"{last.end:.3f})"
        )


@dataclass
class History:
    store: str
    seed: int = 0
    # The holders' timeout for one call to the store.
    timeout: float = 2
    calls: list[Call] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    # When all faults and all work had ended, if the run got that far.
    calm: float | None = None

    def holds(self):
        holds, latest = [], {}
        for call in sorted(self.calls, key=lambda call: call.start):
            if call.kind != "take":
                latest[call.holder].calls.append(call)
            elif call.answer == "won":
                latest[call.holder] = Hold(call)
                holds.append(latest[call.holder])
        return holds

    def faults_between(self, start, end, kinds):
        return [
            it for it in self.faults if it.kind in kinds and it.start <= end and start <= it.end
        ]

    def save(self, path):
        """Writes the calls and faults in order of time, as lines of JSON."""
        events = sorted([*self.calls, *self.faults], key=lambda event: event.start)
        head = {"store": self.store, "seed": self.seed, "calm": self.calm}
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            for line in [head, *map(dataclasses.asdict, events)]:
                print(json.dumps(line), file=file)
