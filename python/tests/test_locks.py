"""Locks taken by hand, blocking and awaited."""

import gc
import pickle
import time
from datetime import datetime, timedelta, timezone

import harness
import pytest
import tslock
from helpers import PATIENCE, eventually, in_thread


def test_a_lock_excludes_until_it_is_unlocked(client, rival):
    lock = client.try_lock("job")
    assert (lock.name, lock.is_held, lock.lost) == ("job", True, False)
    assert rival.try_lock("job") is None
    assert client.try_lock("job") is None
    assert lock.unlock() is True
    assert lock.unlock() is True
    assert (lock.is_held, lock.lost) == (False, False)
    assert rival.try_lock("job")


def test_acquire_names_the_holder_even_after_pickling(client, rival):
    rival.acquire("job")
    with pytest.raises(tslock.LockUnavailable, match='"job" is held by rival') as raised:
        client.acquire("job")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.holder, str(copy)) == (raised.type, "rival", str(raised.value))


@pytest.mark.parametrize("kind", [tslock.LockUnavailable, tslock.LockLost, tslock.StoreError])
def test_every_error_is_a_lock_error_that_pickles(kind):
    copy = pickle.loads(pickle.dumps(kind("why")))
    assert isinstance(copy, tslock.LockError)
    assert (type(copy), str(copy)) == (kind, "why")


def test_leaving_a_with_unlocks_and_lets_the_error_through(client):
    with pytest.raises(ZeroDivisionError), client.acquire("job"):
        _ = 1 / 0
    assert client.status("job") is None


def test_a_failed_release_is_logged_by_a_with_and_raised_by_unlock(client, server, caplog):
    by_hand = client.acquire("by hand")
    with pytest.raises(ZeroDivisionError), client.acquire("job"):
        server.kill()
        _ = 1 / 0
    [record] = caplog.records
    assert (record.name, record.levelname) == ("tslock", "WARNING")
    assert 'releasing lock "job" failed' in record.getMessage()
    with pytest.raises(tslock.StoreError):
        by_hand.unlock()


def test_status_has_aware_times(connect):
    client = connect("memory:", holder="me")
    assert client.status("job") is None
    before = datetime.now(timezone.utc) - timedelta(milliseconds=1)
    client.acquire("job", lock_at_most_for="1h")
    status = client.status("job")
    assert (status.name, status.holder) == ("job", "me")
    assert before <= status.acquired_at <= datetime.now(timezone.utc)
    assert abs(status.expires_at - before - timedelta(hours=1)) < timedelta(seconds=PATIENCE)


def test_force_unlock_frees_anothers_lock(client, rival):
    rival.acquire("job")
    assert client.force_unlock("job") is True
    assert client.force_unlock("job") is False
    assert client.try_lock("job")


def test_extend_fails_once_the_lock_is_gone_and_renew_takes_it_again(client, rival):
    lock = client.acquire("job", lock_at_most_for="1m")
    lock.extend("2m")
    rival.force_unlock("job")
    with pytest.raises(tslock.LockLost):
        lock.extend("2m")
    with rival.acquire("job"), pytest.raises(tslock.LockUnavailable, match="rival"):
        lock.renew("1m")
    lock.renew("1m")
    assert (lock.is_held, lock.lost, rival.status("job").holder) == (True, True, "me")
    assert lock.unlock() is False


def test_auto_renew_keeps_a_lock_past_its_limit(connect):
    lock = connect("memory:").acquire("job", lock_at_most_for=1)
    with pytest.raises(ValueError, match="interval"):
        lock.auto_renew(1, "1m")
    lock.auto_renew(0.1, "1m")
    time.sleep(1.2)
    assert lock.unlock()


def test_a_wait_ends_when_the_holder_unlocks(client, rival):
    held = rival.acquire("job")
    assert client.try_lock("job", wait=0.1) is None
    waiting = in_thread(client.acquire, "job", wait=PATIENCE, retry_interval="20ms")
    time.sleep(0.1)
    held.unlock()
    assert waiting.result().is_held


def test_close_ends_waits_and_gives_up_locks(client, rival):
    rival.acquire("theirs")
    lock, waiting = client.acquire("job"), in_thread(client.acquire, "theirs", wait="1h")
    time.sleep(0.1)
    client.close()
    assert type(waiting.exception(PATIENCE)) is tslock.LockError
    assert (lock.lost, lock.unlock(), rival.status("job")) == (True, False, None)
    with pytest.raises(tslock.LockError, match="closed"):
        client.try_lock("job")


def test_close_with_a_drain_waits_for_the_holder_but_no_longer_than_that(server, connect, rival):
    client, slow = connect(server.url), connect(server.url)
    with client.acquire("job") as lock:
        closing = in_thread(client.close, drain="1h")
        with pytest.raises(tslock.LockError, match="closed"):
            client.acquire("job", wait="forever")
        time.sleep(0.2)
        assert (closing.done(), lock.lost, rival.try_lock("job")) == (False, False, None)
    closing.result(PATIENCE)
    assert not lock.lost

    lock = slow.acquire("job")
    slow.close(drain=0.1)
    assert (lock.lost, rival.status("job")) == (True, None)


def test_fences_rise_and_a_plain_lock_has_none(client, rival):
    with client.acquire("job") as plain:
        assert (plain.fence, plain.slot, plain.occurrence, plain.attempt) == (None, 0, None, None)
    fences = []
    for holder in (client, rival, client):
        with holder.acquire("job", fence=True) as lock:
            fences.append(lock.fence)
    assert fences[0] < fences[1] < fences[2]


def test_each_holder_of_slots_has_its_own(client):
    locks = [client.acquire("job", slots=3) for _ in range(3)]
    assert sorted(lock.slot for lock in locks) == [0, 1, 2]
    assert client.try_lock("job", slots=3) is None
    assert client.status("job").slots_held == 3


def test_an_endless_fair_wait_ends_with_the_lock(client, rival):
    held = rival.acquire("job", grace=timedelta(hours=1))
    waiting = in_thread(client.acquire, "job", wait=" Forever\n", fair=True)
    time.sleep(0.1)
    held.unlock()
    assert waiting.result(PATIENCE).is_held


def test_a_collected_lock_and_client_stay_held_and_only_an_endless_lease_warns(
    server, connect, rival, caplog
):
    assert connect(server.url).try_lock("limited", lock_at_most_for="1m")
    assert connect(server.url).try_lock("endless")
    gc.collect()
    eventually(lambda: '"endless" was dropped without an unlock' in caplog.text)
    assert "limited" not in caplog.text
    assert rival.try_lock("limited") is rival.try_lock("endless") is None


def test_options_can_be_reused(connect):
    client, options = connect("memory:"), tslock.Options(lock_at_least_for="1m")
    for name in ("first", "second"):
        client.acquire(name, **options).unlock()
        assert client.try_lock(name) is None
    assert options == {"lock_at_least_for": "1m"}


def test_reprs_tell_the_state_and_no_password(connect):
    with harness.start("memcached-text-login") as server:
        client = connect(server.url, env="prod")
        assert repr(client).endswith(f"memcached at 127.0.0.1:{server.addresses[0]}, env 'prod'>")
        assert "s3cr" not in repr(client)
        lock, other = client.acquire("job"), client.acquire("other")
        assert repr(lock).endswith(".Lock 'job' held>")
        lock.unlock()
        client.close()
        assert repr(lock).endswith("'job' not held>")
        assert repr(other).endswith("'other' lost>")
