"""Every holder contends for a few names, while the network, the store and the holders fail."""

import functools
import threading
import time
from random import Random

from cross.holders import LANGUAGES, wait_until

from .stage import at_once, language_of, partitions

# Each name, and the kind of lock that it is.
NAMES = {"billing": {"fence": True}, "cleanup": {"slots": 2}, "migration": {}, "report": {}}
TERMS = ({"lease": 1}, {"lease": 2}, {"limit": 1}, {"limit": 2}, {"lease": 1, "limit": 2})

# Each is applied again and again while it lasts, since some hit only one request.
NETWORK_FAULTS = {
    "lose_requests": lambda relay: relay.lose_next_request(),
    "lose_replies": lambda relay: relay.lose_next_reply(),
    "late_requests": lambda relay: relay.delay_next_request(1.5),
    "slow_replies": lambda relay: relay.delay_replies(0.3),
    "drop_connections": lambda relay: relay.drop_connections(),
    "forget_connections": lambda relay: relay.forget_connections(),
    "mute": lambda relay: relay.mute(),
    "hold_requests": lambda relay: relay.hold_requests(),
}


def storm(stage, random):
    """Lasts until each fault has been dealt once."""
    over, restarting = threading.Event(), threading.Lock()

    def fork(job, *arguments):
        return functools.partial(job, *arguments, Random(random.random()))

    dealers = [fork(job, stage, restarting) for job in (break_network, break_store)]
    dealers += [fork(job, stage) for job in (break_holders, break_links)]

    def deal():
        try:
            at_once(dealers)
        finally:
            over.set()

    at_once([deal, *(fork(contend, actor, over) for actor in stage.actors)])


def contend(actor, over, random):
    while not over.wait(random.uniform(0.02, 0.2)):
        name, terms, wait = (random.choice(it) for it in (list(NAMES), TERMS, (0, 0.3)))
        # Most jobs are short. Some need renewals, or overrun their limit.
        length = random.choice((0, 0.05, 0.1, 0.2, 0.5, 1.5))
        if actor.take(name, wait, **terms, **NAMES[name]) == "won":
            wait_until(lambda: not actor.is_working(), length)
            actor.unlock()


def shuffled(items, random):
    return random.sample(list(items), len(items))


def break_network(stage, restarting, random):
    relays = {actor.relay for actor in stage.actors}
    for kind in shuffled(NETWORK_FAULTS, random):
        # A store that takes seconds to restart would be down for most of these.
        wait_until(lambda: not restarting.locked())
        time.sleep(random.uniform(0.5, 1.5))
        with stage.fault(kind):
            for _ in range(random.randint(10, 50)):
                for relay in relays:
                    NETWORK_FAULTS[kind](relay)
                time.sleep(0.025)
            for relay in relays:
                relay.heal()


def break_store(stage, restarting, random):
    for kind in shuffled(("freeze", "restart"), random):
        time.sleep(random.uniform(3, 6))
        wait_until(lambda: any(actor.holding for actor in stage.actors), 2)
        with stage.fault(kind):
            if kind == "freeze":
                stage.server.freeze()
                time.sleep(random.uniform(0.5, 2.5))
                stage.server.thaw()
            else:
                with restarting:
                    stage.server.restart()


def break_holders(stage, random):
    """Each fault strikes whoever has a lock, and prefers a language that it has not yet struck."""
    spared = {"pause": set(LANGUAGES), "kill": set(LANGUAGES)}
    for kind in shuffled(["pause", "kill"] * 3, random):
        time.sleep(random.uniform(0.5, 1.5))
        if not (victim := find_holder(stage, spared[kind])):
            continue
        spared[kind].discard(language_of(victim.name))
        if kind == "kill":
            victim.kill()
        else:
            with victim.paused():
                time.sleep(random.uniform(0.5, 3.5))


def break_links(stage, random):
    """Cuts off whoever has a lock, while the others still reach the store."""
    for partition in shuffled(partitions(stage.history.store), random):
        time.sleep(random.uniform(0.5, 1.5))
        if victim := find_holder(stage, [random.choice(LANGUAGES)]):
            with victim.cut_off(partition):
                time.sleep(random.uniform(0.5, 3.5))


def find_holder(stage, preferred):
    give_up = time.monotonic() + 2
    while time.monotonic() < give_up:
        if holding := [actor for actor in stage.actors if actor.holding]:
            return max(holding, key=lambda actor: language_of(actor.name) in preferred)
        time.sleep(0.02)
    return None
