"""What a history must show before its having no violations means anything."""

from collections import Counter

from cross.holders import LANGUAGES

from .checker import FORGETS_AFTER, fenced_in_order
from .stage import PARTITIONS, language_of, partitions
from .storm import NAMES, NETWORK_FAULTS


def count(history, verdict):
    """How often each thing that a run needs happened. A zero is a gap."""
    stormy = [call for call in history.calls if call.name in NAMES]
    stormy = [call for call in stormy if history.calm is None or call.start < history.calm]
    answers = Counter((language_of(call.holder), call.answer) for call in stormy)
    overlaps = Counter((kind, language_of(hold.take.holder)) for kind, hold in verdict.excused)
    holds = [hold for hold in history.holds() if hold.take.name in NAMES]

    def struck(kind):
        return sum(
            fault.holder in (None, hold.take.holder) and hold.take.end < fault.start
            for hold in holds
            for fault in history.faults_between(hold.take.end, hold.calls[-1].end, {kind})
        )

    def is_the_networks_doing(call):
        def during(kinds):
            faults = history.faults_between(call.start, call.end, kinds)
            return any(fault.holder in (None, call.holder) for fault in faults)

        return during(NETWORK_FAULTS) and not during({"freeze", "restart", "pause", *PARTITIONS})

    counts = {}
    for language in LANGUAGES:
        counts[f"{language} won"] = answers[language, "won"]
        counts[f"{language} was refused"] = answers[language, "refused"]
        counts[f"{language} overlapped, and was told"] = overlaps["worked on until told", language]
    for kind in ("pause", "kill", "freeze", "restart"):
        counts[f"a {kind} struck a held lock"] = struck(kind)
    for kind in partitions(history.store):
        counts[f"a holder lost its lock to a rival during {kind}"] = lost_in_the_dark(
            history, verdict, kind
        )
    failed = [call for call in stormy if call.answer == "failed"]
    counts["the network failed a call"] = len(list(filter(is_the_networks_doing, failed)))
    counts["a lock was lost in the storm"] = sum(bool(hold.first("lost")) for hold in holds)
    counts["two fences of the storm were compared"] = len(list(fenced_in_order(history, holds)))
    counts["a second slot was won in the storm"] = sum(hold.take.slot > 0 for hold in holds)
    counts["a call found every slot held"] = sum(
        call.slots > 1 and call.answer == "refused" for call in history.calls
    )
    if FORGETS_AFTER[history.store]:
        forgotten = (overlaps["the store forgot", language] for language in LANGUAGES)
        counts["the store forgot a lock, and a rival got it"] = sum(forgotten)
    return counts


def lost_in_the_dark(history, verdict, partition):
    """How many holders had a rival, and learned of their loss while they were still cut off."""
    told = [hold.first("lost") for kind, hold in verdict.excused if kind == "worked on until told"]
    return sum(
        fault.holder == call.holder and fault.start < call.end < fault.end
        for call in told
        for fault in history.faults_between(call.start, call.end, {partition})
    )
