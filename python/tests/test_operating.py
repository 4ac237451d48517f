"""Due times, catching up, pausing, stopping and `describe`, on the testing kit."""

import asyncio
from datetime import date, datetime, timedelta, timezone
from unittest import mock
from zoneinfo import ZoneInfo

import pytest
import tslock

AUCKLAND = ZoneInfo("Pacific/Auckland")
DAILY = tslock.Options(schedule="0 9 * * *", timezone="Pacific/Auckland")


def nine(day):
    return datetime(2026, 3, day, 9, tzinfo=AUCKLAND)


def due():
    return tslock.current_lock().due


@pytest.fixture
def store():
    """The job ran on the 1st. It is now just after its due time on the 4th."""
    store = tslock.testing.Store(now=nine(1))
    store.connect().execute_with_lock("job", int, **DAILY)
    store.advance_to(nine(4) + timedelta(minutes=30))
    return store


@pytest.fixture
def client(store, connect):
    return connect(store.url, holder="me")


@pytest.mark.parametrize(
    "when",
    [
        date(2026, 3, 2),
        " 2026-03-02\n",
        nine(2),
        nine(2).astimezone(timezone.utc),
        nine(2).replace(tzinfo=None),
        "2026-03-01T20:00:00Z",
    ],
)
def test_due_takes_a_date_a_datetime_or_text_and_the_task_sees_it_in_its_zone(client, when):
    seen = client.execute_with_lock("job", due, due=when).value
    assert (seen, seen.tzinfo, seen.date()) == (nine(2), AUCKLAND, date(2026, 3, 2))
    assert client.execute_with_lock("job", pytest.fail, due=when).reason == "done"


def test_due_has_its_offset_on_a_machine_with_no_zones_and_is_none_on_a_key(client):
    with mock.patch("tslock._lock.ZoneInfo", lambda _: ZoneInfo("Not/Installed")):
        seen = client.execute_with_lock("job", due, **DAILY).value
    assert seen.isoformat() == "2026-03-04T09:00:00+13:00"
    assert client.execute_with_lock("other", due, once="v1").value is None


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda it: it.execute_with_lock("job", int, due=1772395200), TypeError, "due must be a"),
        (lambda it: it.execute_with_lock("job", int, due="monday"), ValueError, "not a date"),
        (lambda it: it.execute_with_lock("job", int, due=nine(9)), ValueError, "in the future"),
        (lambda it: it.execute_with_lock("job", int, on_lost="no"), ValueError, "on_lost"),
        (lambda it: it.catch_up("job", int, "soon"), ValueError, "within"),
        (lambda it: it.catch_up("job", int, "1h", "yes"), TypeError, "each must be True or"),
        (lambda it: it.catch_up("job", int, "99d", True, schedule="* * * * *"), ValueError, "more"),
        (lambda it: it.pause("typo"), ValueError, "no history"),
        (lambda it: it.pause("job", "forever"), ValueError, "duration"),
        (lambda it: it.describe("job", once=7), TypeError, "once must be a str"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(client, action, error, message):
    before = client.describe("job")
    with pytest.raises(error, match=message):
        action(client)
    assert client.describe("job") == before


def test_catch_up_runs_the_latest_due_time_or_each_in_order(client):
    assert client.catch_up("new", pytest.fail, "7d", **DAILY) == []
    assert client.catch_up("job", pytest.fail, "10m", **DAILY) == []
    assert [it.value for it in client.catch_up("job", due, "1h", **DAILY)] == [nine(4)]
    assert [it.value for it in client.catch_up("job", due, "7d", each=True)] == [nine(2), nine(3)]
    assert client.catch_up("job", pytest.fail, "7d", each=True) == []


def test_catch_up_stops_at_the_first_failure(store, client):
    with pytest.raises(ZeroDivisionError):
        client.catch_up("job", lambda: 1 / 0, "7d", each=True, **DAILY)
    store.hold("job")
    [outcome] = client.catch_up("job", pytest.fail, "7d", each=True, wait=0, **DAILY)
    assert (outcome.reason, outcome.is_failure) == ("held", True)
    assert [it.state for it in client.describe("job").due][1:] == ["missed", "failed", "succeeded"]


def test_a_locked_function_catches_up_with_its_arguments(store):
    client = store.connect()
    job = client.locked("job", **DAILY)(lambda region: (region, due().day))
    with pytest.raises(TypeError, match="region"):
        job.catch_up("1h")
    assert [it.value for it in job.catch_up("1h", region="eu")] == [("eu", 4)]

    @client.locked("job", wait=0, **DAILY)
    async def awaited():
        return due().day

    store.hold("job")
    with pytest.raises(tslock.LockUnavailable):
        asyncio.run(awaited.catch_up("7d", each=True))
    store.release("job")
    assert [it.value for it in asyncio.run(awaited.catch_up("7d", each=True))] == [2, 3]


def test_a_paused_job_is_skipped_and_healthy_until_it_is_resumed(store, client):
    pause = client.pause("job", reason="migrating")
    assert pause == tslock.Pause(until=store.now + timedelta(1), reason="migrating", holder="me")
    store.advance_to(nine(5))
    assert client.execute_with_lock("job", pytest.fail, **DAILY).reason == "paused"
    [health] = client.check()
    assert (health.state, health.is_healthy) == ("paused", True)
    assert client.describe("job").pause == pause
    assert (client.resume("job"), client.resume("job")) == (True, False)


def test_a_stopped_run_fails_and_nobody_takes_over(store):
    client = store.connect()

    def task():
        assert client.stop("job")
        store.advance("11s")
        assert tslock.current_lock().lost and client.status("job")

    outcome = client.execute_with_lock("job", task, attempts=3, **DAILY)
    assert (outcome.is_failure, outcome.lock_lost) == (True, False)
    assert client.history("job")[0].detail == "stopped"
    assert client.execute_with_lock("job", pytest.fail, attempts=3, **DAILY).reason == "exhausted"
    assert not client.stop("job")


def test_describe_check_and_events_say_what_became_of_each_due_time(store, connect):
    events = []
    with connect(store.url, on_event=events.append) as client:
        with pytest.raises(ZeroDivisionError):
            client.execute_with_lock("job", lambda: 1 / 0, **DAILY)
        job, [health] = client.describe("job"), client.check()
    assert (job.schedule, job.timezone, job.next_due_at) == (*DAILY.values(), nine(5))
    states = {4: "failed", 3: "missed", 2: "missed", 1: "succeeded"}
    assert job.due == tuple(tslock.DueState(at=nine(day), state=it) for day, it in states.items())
    assert (health.consecutive_failures, health.missed_total) == (1, 2)
    runs = [(it.occurrence, it.attempt, it.result) for it in events if it.kind.startswith("task")]
    assert runs == [("2026-03-03T20:00:00Z", 1, None), ("2026-03-03T20:00:00Z", 1, "failed")]


def test_describe_says_what_became_of_a_key(client):
    with pytest.raises(ZeroDivisionError):
        client.execute_with_lock("bill", lambda: 1 / 0, once="7")
    job = client.describe("bill", once="7")
    assert (job.key, job.key_state, job.unfinished_keys) == ("7", "failed", ("7",))
    assert client.describe("bill", once="8").key_state is None


def test_a_mock_of_each_client_has_methods_of_its_kind():
    assert not isinstance(mock.create_autospec(tslock.Client).pause, mock.AsyncMock)
    assert not isinstance(mock.Mock(spec=tslock.Client).pause, mock.AsyncMock)
    assert isinstance(mock.Mock(spec=tslock.aio.Client).pause, mock.AsyncMock)
