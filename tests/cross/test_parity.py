"""A call, option, field, reason or event that one language has, the others have too."""

import pytest
import tslock.aio

from . import surfaces

LANGUAGES = {
    "async rust": lambda: surfaces.rust("AsyncClient", "AsyncLock"),
    "c": surfaces.c,
    "c++": surfaces.cpp,
    "python": surfaces.python,
    "asyncio": lambda: surfaces.python(tslock.aio),
    "node": surfaces.node,
    "command": surfaces.command,
}
C, SCRIPTS = ("c", "c++"), ("python", "asyncio", "node")

# Each difference from Rust's blocking API that is meant: who has it, where, and the names that they
# add (+) or leave out (-).
MEANT = [
    # Any task can throw, so one call serves. Functions can be wrapped, and `close` takes a drain.
    (SCRIPTS, "client", "-run +locked -drain"),
    (["c++"], "client", "-drain"),
    (["async rust"], "client", "-to_async +to_blocking"),
    ((*C, *SCRIPTS, "command"), "client", "-to_async"),
    # Each runtime has its own way to hear of a loss.
    (["async rust"], "lock", "+lost"),
    (["python", "asyncio"], "lock", "-is_lost +lost"),
    (["node"], "lock", "-is_lost -on_lost +signal"),
    (["node"], "options", "+signal"),
    # A C function can't be cancelled, and C's `unlock` frees the handle.
    (C, "options", "-on_lost"),
    (["c"], "lock", "+release"),
    (C, "Event", "+kind_name"),
    # In Rust this is a method of the state.
    ((*C, *SCRIPTS), "Health", "+is_healthy"),
    # The command holds a lock only while it runs a job. It also serves operators and shells.
    (["command"], "client", "-try_lock -acquire -execute_with_lock -close -drain"),
    (["command"], "client", "-force_unlock +unlock +metrics +init +doctor +completions +man +help"),
    (["command"], "options", "-lock_at_most_for +at_most -lock_at_least_for +at_least"),
    (["command"], "options", "+kill_after +skip_exit_code"),
    (["command"], "settings", "-on_event +verbose +quiet"),
    (["command"], "check options", "+json +prometheus"),
]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_language_differs_from_rust_only_where_that_is_meant(language):
    rust, found = surfaces.rust(), set()
    for subject, names in LANGUAGES[language]().items():
        assert names and rust[subject], subject
        found |= {(subject, f"+{name}") for name in names - rust[subject]}
        found |= {(subject, f"-{name}") for name in rust[subject] - names}
    meant = {
        (subject, it) for who, subject, names in MEANT if language in who for it in names.split()
    }
    assert found == meant
