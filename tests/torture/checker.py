"""Judges a history by the documented guarantees alone. It knows nothing of how tslock works."""

import itertools
from collections import defaultdict
from typing import NamedTuple

# The faults after which a store may drop a lock early. An empty set means that it never may.
FORGETS_AFTER = {
    "memcached": {"restart", "freeze"},
    "couchbase": {"restart", "freeze"},  # Its stand-in keeps documents in a memcached.
    "redis": {"restart"},
    "postgres": set(),
    "mysql": set(),
    "etcd": set(),
    "kubernetes": set(),
    "mongodb": set(),
    "dynamodb": set(),
    "postgres-replicated": set(),
    "redis-sentinel": set(),
    "redis-cluster": set(),
}
REDIS_TOPOLOGIES = ("redis-sentinel", "redis-cluster")
# Their restart is a failover.
FAILS_OVER = ("postgres-replicated", *REDIS_TOPOLOGIES)
NOT_IN_DEBIAN = ("kubernetes", "mongodb", "dynamodb")
# For `make test`, failovers take too long.
QUICK_STORES = [store for store in FORGETS_AFTER if store not in (*FAILS_OVER, *NOT_IN_DEBIAN)]
# A connection that has been muted never answers again.
BREAKS_CONNECTIONS = {"lose_requests", "lose_replies", "drop_connections", "mute", "restart"}

# A memcached that resumes goes by its old clock until its timer next fires.
STALE_CLOCK = 1
# A holder counts its lock this much short.
CLOCK_RATE_MARGIN = 0.001
# These two allow for a busy machine. The second covers the stores' rounding and late requests too.
STOPPED_WITHIN = 10
FREE_WITHIN = 10


class Finding(NamedTuple):
    kind: str
    detail: str


class Verdict(NamedTuple):
    violations: list[Finding]
    # Overlaps of the kinds that the docs list, as (kind, earlier hold).
    excused: list[tuple]


def check(history):
    verdict, by_name = Verdict([], []), defaultdict(list)
    for hold in history.holds():
        by_name[hold.take.name].append(hold)
        verdict.violations.extend(check_hold(history, hold))
    for holds in by_name.values():
        for one, other in contemporaries(holds):
            # With `check_hold`, this bounds the holders: one too many would have to share a slot.
            if one.take.slot == other.take.slot:
                check_pair(history, one, other, verdict)
        for earlier, later in fenced_in_order(history, holds):
            if later.take.fence <= earlier.take.fence:
                fences = (
                    f"{earlier.take.fence} went to {earlier}, then {later.take.fence} to {later}"
                )
                verdict.violations.append(Finding("fence fell", f"{later.take.name}: {fences}"))
    if history.calm is not None:
        verdict.violations.extend(check_all_came_free(history))
    return verdict


def contemporaries(holds):
    """The pairs that may have overlapped, of holds in the order in which they were asked for."""
    unfinished = []
    for hold in holds:
        unfinished = [(end, it) for end, it in unfinished if hold.take.start < end]
        for _, earlier in unfinished:
            yield earlier, hold
        unfinished.append((max(hold.take.end, hold.owed_until, hold.worked_until), hold))


def check_hold(history, hold):
    take, told = hold.take, hold.first("lost")
    if take.slot not in range(take.slots):
        yield Finding(
            "too many holders", f"{take.name}: {hold} got slot {take.slot} of {take.slots}"
        )
    if take.limit and hold.believed_until > take.end + take.limit:
        yield Finding("past its limit", f"{take.name}: {hold}")
    if told and hold.believed_until > told.start:
        yield Finding("loss taken back", f"{take.name}: {hold}")
    counted_until = take.start + take.term * (1 - CLOCK_RATE_MARGIN)
    if told and told.end < counted_until and not amnesias(history, hold, told.end):
        yield Finding("lost early", f"{take.name}: {hold}")


def check_pair(history, one, other, verdict):
    # A holder's answer can be slow to arrive, so either may have been granted first.
    orders = [(one, other), (other, one)]
    detail = f"{one.take.name}: {one} and {other}"
    if all(second.take.end < first.owed_until for first, second in orders):
        for first, second in orders:
            if was_forgotten(history, first, second):
                return verdict.excused.append(("the store forgot", first))
        return verdict.violations.append(Finding("two holders", detail))

    # The first holder can't have ended unbroken here, or the case above would have applied.
    for first, second in orders:
        if first.take.end < second.take.end < first.worked_until:
            if worked_on_too_long(history, first, second):
                verdict.violations.append(Finding("not stopped", detail))
            elif first.first("lost"):
                verdict.excused.append(("worked on until told", first))


def fenced_in_order(history, holds):
    """The pairs of one name's fenced holds whose order of holding is certain."""
    fenced = [hold for hold in holds if hold.take.fence is not None]
    for earlier, later in itertools.permutations(fenced, 2):
        won = earlier.take.end
        # One who is sure of the lock after another has won it came second, unless the store forgot.
        if won < later.take.start or (
            won < later.believed_until and not amnesias(history, later, by=won)
        ):
            yield earlier, later


def amnesias(history, hold, by):
    """The faults that may have made the store drop this lock by then.

    No renewal succeeds after that, so a fault explains nothing if the holder was still sure more
    than a term later.
    """
    faults = []
    for kind in FORGETS_AFTER[history.store]:
        since = max(hold.take.start, hold.believed_until - hold.take.term)
        faults += history.faults_between(since - STALE_CLOCK * (kind == "freeze"), by, {kind})
    return faults


def was_forgotten(history, first, second):
    if not amnesias(history, first, by=second.take.end):
        return False
    unlock = first.first("unbroken")
    return not unlock or was_sent_twice(history, unlock)


def was_sent_twice(history, unlock):
    """A second release that finds nothing can't tell a forgotten lock from its own first copy's
    work. A silent connection is given up after half of the timeout."""
    is_slow = unlock.end - unlock.start >= history.timeout / 2
    return is_slow or history.faults_between(unlock.start, unlock.end, BREAKS_CONNECTIONS)


def worked_on_too_long(history, first, second):
    """Whether the command left its job running, long after it could have known."""
    pauses = history.faults_between(first.take.start, first.worked_until, {"pause"})
    resumed = [pause.end for pause in pauses if pause.holder == first.take.holder]
    deadline = max([second.take.end, *resumed]) + STOPPED_WITHIN
    return any(call.answer == "working" and call.start > deadline for call in first.calls)


def check_all_came_free(history):
    takes = defaultdict(list)
    for call in history.calls:
        if call.kind == "take":
            takes[call.name].append(call)
    for name, calls in takes.items():
        after = [call for call in calls if call.start >= history.calm]
        # A request that got no answer in time may have taken the lock.
        quiet = max([history.calm, *(call.end for call in after if call.answer == "failed")])
        deadline = quiet + max(call.term + call.grace for call in calls) + FREE_WITHIN
        was_late = any(call.answer == "refused" and call.start > deadline for call in after)
        if was_late or not any(call.answer == "won" for call in after):
            yield Finding("never free", f"{name} was not free by {deadline:.3f}")
