"""On every store, each language's locks are the others' too."""

import contextlib
import time

import pytest

from . import holders
from .holders import LANGUAGES, insist, wait_until

DAY = 24 * 60 * 60


def assert_all_refused(rivals, name, by, **options):
    answers = {rival.name: rival.take(name, **options) for rival in rivals}
    assert answers == dict.fromkeys(answers, f"refused {by}")


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_lock_excludes_the_other_languages_and_names_its_holder(everyone, language, name):
    holder = everyone[language]
    others = [other for other in everyone.values() if other is not holder]
    assert holder.take(name) == "won"
    assert_all_refused(others, name, by=language)
    assert holder.unlock() == "unbroken"

    for other in others:
        assert (other.take(name), other.unlock()) == ("won", "unbroken")


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_tick_that_one_language_ran_is_spent_for_all(everyone, language, name):
    holder = everyone[language]
    assert (holder.take(name, tick=DAY), holder.unlock()) == ("won", "unbroken")
    assert_all_refused(everyone.values(), name, by=language, tick=DAY)

    # So it was the record that refused them, and not the lock.
    assert (holder.take(name), holder.unlock()) == ("won", "unbroken")


def test_each_language_takes_over_the_last_ones_record_at_the_next_tick(everyone, name):
    tick = 0.1
    for language, holder in everyone.items():
        assert (holder.take(name, tick=tick), holder.unlock()) == ("won", "unbroken")
        assert_all_refused([everyone["python"]], name, by=language, tick=DAY)
        time.sleep(tick)


def test_a_holder_that_was_stopped_while_a_rival_came_and_went_is_told(url, everyone, name):
    # All four at once, since a lease on memcached takes seconds to run out.
    with holders.start("c", url, "rival") as rival, contextlib.ExitStack() as stopped:
        for language, holder in everyone.items():
            insist(holder, f"{name}-{language}", lease=1)
            stopped.enter_context(holder.paused())
        for language in everyone:
            insist(rival, f"{name}-{language}")
            assert rival.unlock() == "unbroken"

    # A library knows at its first look. The command's job runs until the signal reaches it.
    wait_until(lambda: everyone["command"].check() != "working")
    answers = {language: (it.check(), it.unlock()) for language, it in everyone.items()}
    assert answers == dict.fromkeys(LANGUAGES, ("lost", "lost"))
