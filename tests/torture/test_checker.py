"""The checker, on made-up histories. In each, A asks at 100 and wins by 100.1."""

import pytest

from . import evidence
from .checker import check
from .history import Call, Fault, History


def calls(holder, *steps, name="job", lease=2, limit=0, **grant):
    """Each step is (kind, answer, start), and takes 0.1 s unless it gives its end too."""
    return [
        Call(
            start, end[0] if end else start + 0.1, holder, kind, name, answer, lease, limit, **grant
        )
        for kind, answer, start, *end in steps
    ]


def a(*steps, **options):
    return calls("A", ("take", "won", 100), *steps, **options)


def b(start, **options):
    """A rival's short and uneventful hold."""
    return calls("B", ("take", "won", start), ("unlock", "unbroken", start + 0.2), **options)


def judge(made_up, *faults, store="redis", calm=None):
    verdict = check(History(store, calls=made_up, faults=[Fault(*it) for it in faults], calm=calm))
    return [it.kind for it in verdict.violations], [kind for kind, _ in verdict.excused]


CLEAN = ([], [])
TWO_HOLDERS = (["two holders"], [])
FORGOT = ([], ["the store forgot"])
# A is sure of its lock after B has won it at 103, and is told afterwards.
OVERLAP = a(("check", "held", 103.5), ("check", "lost", 104), ("unlock", "lost", 104.2)) + b(103)


def test_holders_may_take_turns():
    assert judge(a(("unlock", "unbroken", 101)) + b(101.2)) == CLEAN


def test_a_rival_may_win_while_an_unlock_is_on_its_way():
    assert judge(a(("unlock", "unbroken", 101, 105)) + b(102)) == CLEAN


def test_locks_of_different_names_may_overlap():
    assert judge(a(("unlock", "unbroken", 105)) + b(103, name="other")) == CLEAN


def test_two_who_are_sure_at_once_are_rejected_even_if_the_first_is_told_later():
    assert judge(OVERLAP) == TWO_HOLDERS


def test_an_unbroken_unlock_vouches_for_the_whole_hold():
    assert judge(a(("check", "working", 104), ("unlock", "unbroken", 105)) + b(103)) == TWO_HOLDERS


def test_a_slow_answer_proves_only_what_was_so_when_it_was_asked_for():
    slow = a(("check", "held", 101, 104), ("unlock", "lost", 104.2))
    assert judge(slow + b(103)) == ([], ["worked on until told"])


def test_a_grant_whose_answer_came_late_may_have_been_the_earlier():
    assert judge(calls("A", ("take", "won", 90, 104), ("unlock", "lost", 104.1)) + b(103)) == CLEAN


@pytest.mark.parametrize(("rival", "verdict"), [(101.5, TWO_HOLDERS), (102, CLEAN)])
def test_a_dead_holders_lock_is_kept_for_its_term(rival, verdict):
    killed = a(("check", "killed", 100.2), ("unlock", "killed", 100.4))
    assert judge(killed + b(rival), (100.1, 100.2, "kill", "A")) == verdict


@pytest.mark.parametrize(
    ("terms", "rival", "verdict"),
    [
        ({"lease": 3}, 104.5, TWO_HOLDERS),
        ({"lease": 3}, 105, CLEAN),
        ({"lease": 0, "limit": 4}, 104.5, CLEAN),
    ],
)
def test_a_rival_waits_out_the_grace_of_a_lease(terms, rival, verdict):
    assert judge(a(("check", "held", 104), **terms) + b(rival)) == verdict


@pytest.mark.parametrize(
    ("store", "fault", "verdict"),
    [
        ("redis", (102, 102.5, "restart"), FORGOT),
        ("memcached", (102, 102.5, "restart"), FORGOT),
        ("memcached", (100, 102.5, "freeze"), FORGOT),
        ("postgres", (102, 102.5, "restart"), TWO_HOLDERS),
        ("redis", (100, 102.5, "freeze"), TWO_HOLDERS),
        ("redis", (102, 102.5, "mute"), TWO_HOLDERS),
        ("redis", (100, 103.4, "pause", "A"), TWO_HOLDERS),
        ("redis", (100, 105, "dark_both", "A"), TWO_HOLDERS),
        pytest.param("redis", (98, 99, "restart"), TWO_HOLDERS, id="before either asked"),
        pytest.param("redis", (103.8, 104, "restart"), TWO_HOLDERS, id="after both had won"),
        pytest.param("redis", (100.5, 101, "restart"), TWO_HOLDERS, id="renewed since"),
    ],
)
def test_only_a_fault_that_makes_this_store_forget_this_lock_excuses_it(store, fault, verdict):
    assert judge(OVERLAP, fault, store=store) == verdict


@pytest.mark.parametrize(
    ("unlock_end", "network", "verdict"),
    [
        (103.6, (103.4, 104, "slow_replies"), TWO_HOLDERS),
        (103.6, (103, 103.4, "lose_replies"), TWO_HOLDERS),
        (103.6, (103.4, 104, "lose_replies"), FORGOT),
        (104.2, (103.4, 104, "mute"), FORGOT),
        (104.6, (103.4, 104, "forget_connections"), FORGOT),
    ],
)
def test_a_forgotten_holder_must_be_told_unless_its_release_was_sent_twice(
    unlock_end, network, verdict
):
    untold = a(("unlock", "unbroken", 103.5, unlock_end)) + b(103)
    assert judge(untold, (102, 102.5, "restart"), network) == verdict


def test_a_loss_within_the_first_term_needs_a_store_that_forgot():
    early = a(("unlock", "lost", 101))
    assert judge(early) == (["lost early"], [])
    assert judge(early, (100.5, 100.7, "restart")) == CLEAN
    assert judge(a(("unlock", "lost", 102))) == CLEAN


def test_a_loss_is_final():
    assert judge(a(("check", "lost", 103), ("unlock", "unbroken", 104)))[0] == ["loss taken back"]


def test_nobody_is_sure_past_their_limit():
    assert judge(a(("check", "held", 103.2), limit=3)) == (["past its limit"], [])
    assert judge(a(("check", "held", 102.9), limit=3)) == CLEAN


def test_the_commands_job_may_run_on_only_while_the_command_is_paused():
    works_on = a(("check", "working", 120), ("check", "lost", 121)) + b(103)
    assert judge(works_on, (101, 119, "pause", "A")) == ([], ["worked on until told"])
    assert judge(works_on, (101, 105, "pause", "A")) == (["not stopped"], [])
    assert judge(works_on, (101, 119, "pause", "B")) == (["not stopped"], [])


@pytest.mark.parametrize(
    ("attempts", "violations"),
    [
        ([("take", "refused", 111), ("take", "won", 113)], []),
        ([("take", "refused", 123), ("take", "won", 124)], ["never free"]),
        ([("take", "failed", 122), ("take", "refused", 123), ("take", "won", 124)], []),
        ([("take", "failed", 111)], ["never free"]),
        ([], ["never free"]),
    ],
)
def test_every_lock_must_be_seen_free_soon_after_the_calm(attempts, violations):
    assert judge(a() + calls("B", *attempts), calm=110)[0] == violations


def test_holders_may_overlap_in_different_slots_but_only_in_those_that_there_are():
    first = a(("unlock", "unbroken", 105), slots=2, slot=1)
    assert judge(first + b(103, slots=2, slot=0)) == CLEAN
    assert judge(first + b(103, slots=2, slot=1)) == TWO_HOLDERS
    assert judge(first + b(103, slots=2, slot=2)) == (["too many holders"], [])


@pytest.mark.parametrize(("fence", "found"), [(8, []), (7, ["fence fell"]), (6, ["fence fell"])])
def test_fences_must_rise_even_after_the_store_forgot(fence, found):
    first = a(("unlock", "unbroken", 101), fence=7)
    assert judge(first + b(103, fence=fence), (102, 102.5, "restart"))[0] == found
    waiter = calls("B", ("take", "won", 90, 102), ("unlock", "unbroken", 102.5), fence=fence)
    assert judge(first + waiter)[0] == found


def test_a_grant_whose_answer_came_late_may_have_the_lower_fence():
    late = calls("A", ("take", "won", 90, 104), ("unlock", "lost", 104.1), fence=1)
    assert judge(late + b(103, fence=2)) == CLEAN


def test_a_history_in_which_nothing_went_wrong_is_no_evidence():
    quiet = calls("c-1", ("take", "won", 1), ("unlock", "unbroken", 2), name="report")
    history = History("redis", calls=quiet, faults=[Fault(3, 4, "restart")])
    counts = evidence.count(history, check(history))
    assert [need for need, count in counts.items() if count] == ["c won"]


@pytest.mark.parametrize(
    ("other", "count"), [(("pause", "node-1"), 1), (("pause", "c-1"), 0), (("freeze",), 0)]
)
def test_a_failure_is_the_networks_unless_another_fault_struck_that_caller(other, count):
    failed = calls("c-1", ("take", "failed", 1, 3), name="report")
    history = History("redis", calls=failed, faults=[Fault(1, 2, "mute"), Fault(1, 2, *other)])
    assert evidence.count(history, check(history))["the network failed a call"] == count
