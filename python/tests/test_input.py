"""What the calls take, and how they refuse the rest."""

import math
from datetime import date, timedelta
from decimal import Decimal
from typing import Literal

import pytest
import tslock

OPTIONS = tslock.Options.__annotations__
DURATIONS = [name for name, kind in OPTIONS.items() if kind == tslock.Duration | None]


@pytest.fixture
def offline(connect, server):
    """A client that would raise `StoreError` if it did any I/O."""
    server.kill()
    return connect(server.url)


@pytest.mark.parametrize(
    "day", [86400, 86400.0, Decimal(86400), timedelta(days=1), "1d", " 24 Hours\n", "PT24H"]
)
def test_a_duration_is_seconds_a_timedelta_or_text(day):
    client = tslock.connect("memory:")
    client.acquire("job", lock_at_most_for=day)
    status = client.status("job")
    assert (status.expires_at - status.acquired_at).total_seconds() == pytest.approx(86400, abs=20)


@pytest.mark.parametrize(
    ("error", "values"),
    [
        (TypeError, [True, False, {"days": 1}, b"5m", [5], 1j]),
        (ValueError, [-1, -0.001, math.nan, math.inf, 10**400, 1e18, timedelta(seconds=-1)]),
        (ValueError, ["", "30", "1M", "soon", "-5s", "366d", timedelta(days=366), timedelta.max]),
    ],
)
def test_a_bad_duration_names_its_argument(connect, error, values):
    client = connect("memory:")
    lock = client.acquire("held", lock_at_most_for="1h")
    for value in values:
        for option in DURATIONS:
            with pytest.raises(error, match=option):
                client.execute_with_lock("job", pytest.fail, **{option: value})
        for argument, call, arguments in [
            ("timeout", connect, {"url": "memory:"}),
            ("drain", client.close, {}),
            ("late_after", client.check, {}),
            ("max_age", client.check, {}),
            ("duration", lock.extend, {}),
            ("duration", lock.renew, {}),
            ("interval", lock.auto_renew, {"max_lifetime": 5}),
            ("max_lifetime", lock.auto_renew, {"interval": 5}),
        ]:
            with pytest.raises(error, match=argument):
                call(**arguments, **{argument: value})
    assert lock.unlock()
    assert client.status("job") is None


def test_the_typed_dict_lists_every_option_with_the_type_that_the_core_takes():
    assert sorted(OPTIONS) == sorted(tslock._native.OPTIONS)
    words = {int: "an int", bool: "True or False", str: "a str", tslock.Duration: "seconds"}
    words |= {date | str: "a datetime", Literal["terminate", "continue"]: "a str"}
    for name, kind in OPTIONS.items():
        [expected] = [word for each, word in words.items() if each | None == kind]
        with pytest.raises(TypeError, match=f"{name} must be {expected}"):
            tslock.connect("memory:").locked("job", **{name: []})
        assert f" {name}: " in tslock.Options.__doc__


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"schedule": "61 * * * *"}, ValueError, "schedule"),
        ({"schedule": "@daily", "timezone": "Mars/Base"}, ValueError, "Mars/Base"),
        ({"schedule": "@daily", "once": "v1"}, ValueError, "once"),
        ({"once": 42}, TypeError, "once must be a str, not int"),
        ({"once": "v1", "attempts": True}, TypeError, "attempts must be an int, not bool"),
        ({"once": "v1", "attempts": 2.0}, TypeError, "attempts must be an int, not float"),
        ({"once": "v1", "attempts": -1}, ValueError, "attempts"),
        ({"slots": 10**30}, ValueError, "slots"),
        ({"slots": 2, "fence": True}, ValueError, "fence"),
        ({"fair": "no"}, TypeError, "fair must be True or False, not str"),
        ({"lease": "forever"}, ValueError, "lease"),
    ],
)
def test_a_bad_option_of_any_kind_is_named_before_any_io(offline, options, error, cause):
    with pytest.raises(error, match=cause):
        offline.locked("job", **options)
    with pytest.raises(error, match=cause):
        offline.execute_with_lock("job", pytest.fail, **options)


def test_a_lock_taken_by_hand_refuses_a_tasks_options(offline):
    for call in (offline.try_lock, offline.acquire):
        with pytest.raises(ValueError, match="once"):
            call("job", once="v1")
    with pytest.raises(ValueError, match="on_skip"):
        offline.locked("job", on_skip=True)


def test_none_means_the_default(connect):
    assert connect("memory:").acquire("job", **dict.fromkeys(OPTIONS)).unlock()


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"lock_at_most": "5m"}, TypeError, "unknown option 'lock_at_most'"),
        ({"lease": 0}, ValueError, "lease is 0"),
        ({"lock_at_most_for": 1, "lock_at_least_for": 2}, ValueError, "longer than"),
    ],
)
def test_bad_options_fail_before_any_io_and_at_decoration(offline, options, error, cause):
    for call in (offline.try_lock, offline.acquire, offline.locked):
        with pytest.raises(error, match=cause):
            call("job", **options)
    with pytest.raises(error, match=cause):
        offline.execute_with_lock("job", int, **options)


def test_options_are_keyword_only(offline):
    with pytest.raises(TypeError, match="positional"):
        offline.try_lock("job", "5m")


@pytest.mark.parametrize(
    ("error", "names"),
    [(ValueError, ["", "a\r\nflush_all", "x" * 1025, "\ud800"]), (TypeError, [None, b"job", 7])],
)
def test_a_bad_name_fails_before_any_io(offline, error, names):
    for name in names:
        for call in (
            "try_lock",
            "acquire",
            "status",
            "force_unlock",
            "locked",
            "history",
            "forget",
        ):
            with pytest.raises(error, match="name"):
                getattr(offline, call)(name)


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"url": ""}, ValueError, "URL is empty"),
        ({"url": b"memcached://app:s3cret@127.0.0.1"}, TypeError, "url must be a str"),
        ({"url": "memcached://app:s3cret@127.0.0.1?tiemout=1s"}, ValueError, "tiemout"),
        ({"env": "a b"}, ValueError, "env"),
        ({"url": None}, ValueError, "TSLOCK_URL"),
        ({"require_url": "no"}, TypeError, "require_url"),
        ({"holder": 7}, TypeError, "holder"),
        ({"on_event": "log"}, TypeError, "on_event"),
        ({"hodler": "me"}, TypeError, "hodler"),
    ],
)
def test_bad_settings_are_named_and_show_no_password(connect, settings, error, cause):
    with pytest.raises(error, match=cause) as raised:
        connect(**{"url": "memory:", **settings})
    assert "s3cret" not in str(raised.value)


def test_with_no_url_the_environment_decides(connect, server, rival, monkeypatch, caplog):
    monkeypatch.setenv("TSLOCK_URL", server.url)
    with connect(holder="me").acquire("job"):
        assert rival.status("job").holder == "me"
    assert not caplog.records


def test_the_local_folder_warns_those_who_ask_for_it(connect, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    client = connect(require_url=False)
    assert "on this machine only" in caplog.text
    with client.acquire("job"):
        assert tslock.connect("file:").try_lock("job") is None


@pytest.mark.parametrize(
    "url",
    ["redis://127.0.0.1", "postgres://app@127.0.0.1/app", "couchbase://app:pw@127.0.0.1/locks"],
)
def test_the_package_carries_every_store(url):
    assert "127.0.0.1" in repr(tslock.connect(url))
