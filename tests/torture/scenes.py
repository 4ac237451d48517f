"""Scripted races, which chance alone would bring about too rarely for a short run.

They assert nothing: the checker judges them like the rest of the history.
"""

import functools
import itertools
import time

from cross.holders import insist, wait_until

from .checker import STOPPED_WITHIN
from .stage import at_once, partitions


def pairs(stage, random):
    """Each language's lead, with a rival and a name for their lock."""
    rivals = random.sample(stage.rivals, len(stage.rivals))
    return [(lead, rival, lead.name) for lead, rival in zip(stage.leads, rivals, strict=True)]


def work_until_told(actor):
    wait_until(lambda: not actor.is_working(), STOPPED_WITHIN + 1)


def try_until_answered(actor, name, **kind):
    wait_until(lambda: actor.take(name, lease=2, **kind) != "failed")


def finish(*actors):
    for actor in actors:
        if actor.holding:
            actor.is_working()
            actor.unlock()


def fill_slots(stage, random):
    """Three holders take a lock's three slots, and then all the others ask for one."""
    holders = random.sample(stage.leads, 3)
    others = [actor for actor in stage.actors if actor not in holders]
    at_once([functools.partial(insist, it, "pool", limit=30, slots=3) for it in holders])
    at_once([functools.partial(try_until_answered, it, "pool", slots=3) for it in others])
    finish(*stage.actors)


def overstay(stage, random):
    """A holder is stopped past its lease, and unlocks once a rival has the lock. Then it asks for
    the lock again, which it gets if its unlock removed the rival's."""

    def play(lead, rival, name):
        insist(lead, name, lease=1, fence=True)
        with lead.paused():
            # With no lease there is no renewal, which would tell the rival of its loss.
            insist(rival, name, limit=30, fence=True)
        work_until_told(lead)
        lead.unlock()
        try_until_answered(lead, name)
        finish(rival, lead)

    at_once([functools.partial(play, *pair) for pair in pairs(stage, random)])


def go_dark(stage, random):
    """A holder's link goes dark, one way or both, and a rival takes its lock. When the link is
    back, what it had sent arrives, and must leave the rival's lock alone."""

    def play(lead, rival, name, partition):
        insist(lead, name, lease=2)
        with lead.cut_off(partition):
            at_once([lambda: work_until_told(lead), lambda: insist(rival, name, limit=30)])
            lead.is_working()
        lead.unlock()
        try_until_answered(lead, name)
        finish(rival, lead)

    if kinds := partitions(stage.history.store):
        dealt = itertools.cycle(random.sample(kinds, len(kinds)))
        at_once([functools.partial(play, *pair, next(dealt)) for pair in pairs(stage, random)])


def run_out(stage, random):
    """A holder keeps a lock to its limit, while a rival takes it as soon as the store lets it."""

    def play(lead, rival, name):
        # A lock that has just run out marks a tick of memcached's clock. The later in its second
        # the next one is written, the more it loses if it has no slack.
        for phase in (0.5, 0.75):
            time.sleep(phase)
            insist(lead, name, limit=1)
            insist(rival, name, limit=2)
            finish(rival, lead)

    at_once([functools.partial(play, *pair) for pair in pairs(stage, random)])


def restart_under_locks(stage, random):
    """The store restarts while every language holds a fenced lock, and rivals then ask for them."""

    def play(lead, rival, name):
        try_until_answered(rival, name, fence=True)
        if rival.holding:
            work_until_told(lead)
        finish(rival, lead)

    cast = pairs(stage, random)
    at_once([functools.partial(insist, lead, name, lease=4, fence=True) for lead, _, name in cast])
    with stage.fault("restart"):
        stage.server.restart()
    at_once([functools.partial(play, *pair) for pair in cast])


def fail_over_behind(stage, random):
    """Redis promotes a replica that has missed the last writes. Half of the holders won their
    locks before it fell behind, and half ask after. The locks outlast the failover."""

    def ask(lead, name):
        # On a busy machine, the first try may be spent on connecting.
        wait_until(lambda: lead.take(name, limit=60) != "failed", 10)

    # The braces put them all on one node of a cluster.
    cast = [(lead, rival, f"{{lag}}{name}") for lead, rival, name in pairs(stage, random)]
    random.shuffle(cast)
    nodes = stage.server.nodes
    nodes.settle()
    at_once([functools.partial(insist, lead, name, limit=60) for lead, _, name in cast[:2]])
    with stage.fault("restart"):
        nodes.cut_off_replica("{lag}")
        at_once([functools.partial(ask, lead, name) for lead, _, name in cast[2:]])
        nodes.replace_primary("{lag}")
    at_once([functools.partial(try_until_answered, rival, name) for _, rival, name in cast])
    finish(*stage.actors)


def calm(stage):
    """Takes every lock once more. The other holders live on, with any renewal that they leaked."""
    history, prober = stage.history, stage.leads[-1]
    history.calm = stage.now()
    for name in sorted({call.name for call in history.calls}):
        wait_until(lambda name=name: prober.take(name, lease=3) == "won")
        finish(prober)
