"""Prints random schedules with their due times by `crondst`, for the crate's tests to match.

Each line is an expression, a zone and three consecutive due times, with tabs between them. Half of
the searches start just before a change of the zone's offset.
"""

import contextlib
import functools
import itertools
import random
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from crondst import CronDst, CronDstError

ZONES = ["UTC", "Europe/Paris", "America/New_York", "America/Havana", "America/Santiago"]
FIELDS = [(0, 59), (0, 23), (1, 28), (1, 12), (0, 6)]
DAYS = [datetime(2024, 1, 1, tzinfo=timezone.utc) + timedelta(days) for days in range(3 * 365)]


def field(chance, low, high, starred):
    first, last = sorted(chance.sample(range(low, high + 1), 2))
    step = chance.randint(2, 6)
    forms = [
        f"{first}",
        f"{first},{last}",
        f"{first}-{last}",
        f"{first}-{last}/{step}",
        f"*/{step}",
    ]
    return "*" if chance.random() < starred else chance.choice(forms)


@functools.cache
def eves_of_changes(zone):
    pairs = itertools.pairwise(day.astimezone(zone) for day in DAYS)
    return [eve for eve, day in pairs if eve.utcoffset() != day.utcoffset()]


def main():
    chance = random.Random(1)
    for _ in range(3000):
        zone = ZoneInfo(chance.choice(ZONES))
        near_change = chance.random() < 0.5 and eves_of_changes(zone)
        starred = [0.2, 0.2] + [0.95 if near_change else 0.5] * 3
        expression = " ".join(
            field(chance, *limits, odds) for limits, odds in zip(FIELDS, starred, strict=True)
        )
        start = chance.choice(near_change or DAYS) + timedelta(minutes=chance.randrange(10 * 60))
        # It refuses about 2% of these as never coming due.
        with contextlib.suppress(CronDstError):
            times = list(itertools.islice(CronDst(expression).iter(start.astimezone(zone)), 3))
            print(expression, zone.key, *(time.isoformat() for time in times), sep="\t")


main()
