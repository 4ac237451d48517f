"""Faults that users of other locks have met, through Python's calls."""

import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import harness
import pytest
import tslock
from helpers import PATIENCE, eventually, output, program, unix_only


def test_an_overrun_holder_cannot_unlock_its_successor_of_the_same_name(connect, tmp_path):
    client = connect(tmp_path.as_uri(), holder="same")
    late = client.acquire("job", lock_at_most_for=0.5)
    successor = client.acquire("job", wait=PATIENCE, retry_interval="20ms")
    assert late.unlock() is False
    assert client.try_lock("job") is None
    assert successor.unlock() is True


def test_a_holder_from_before_a_restart_cannot_unlock_its_successor(client, rival, server):
    old = client.acquire("job")
    server.restart()
    rival.acquire("job")
    assert old.unlock() is False
    assert rival.status("job").holder == "rival"


def test_the_run_after_a_restart_works_at_the_first_try(client, server):
    assert client.execute_with_lock("job", int).executed
    server.restart()
    assert client.execute_with_lock("job", int).executed


@pytest.mark.parametrize("limit", ["30d", "31d"])
def test_a_month_long_lock_excludes(client, rival, limit):
    client.acquire("job", lock_at_most_for=limit)
    assert rival.try_lock("job") is None


def test_a_fraction_of_a_second_is_neither_early_nor_for_ever(server, rival):
    started = time.monotonic()
    tslock.connect(server.url).acquire("job", lock_at_most_for=0.9)
    rival.acquire("job", wait=PATIENCE, retry_interval="50ms")
    assert time.monotonic() - started >= 0.9


def test_odd_names_are_ordinary_distinct_locks(client, rival):
    names = ["nightly report", "tâche", "x" * 300, "x" * 1024, "../x", "a/b", "Job", "job", "%s"]
    for name in [*names, "'; drop table shedlock; --"]:
        assert client.acquire(name).name == name
        assert rival.try_lock(name) is None


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_a_store_that_is_down_is_an_error_and_the_task_does_not_run(connect, server, fault):
    client, ran = connect(server.url, timeout="100ms"), []
    getattr(server, fault)()
    with pytest.raises(tslock.StoreError, match=r"memcached at 127\.0\.0\.1"):
        client.try_lock("job", wait="1h")
    with pytest.raises(tslock.StoreError):
        client.execute_with_lock("job", lambda: ran.append(True))
    with pytest.raises(tslock.StoreError):
        client.status("job")
    assert not ran


def test_a_dead_server_among_several_is_an_error_and_no_second_holder(connect):
    with harness.start("memcached-three") as servers:
        tslock.connect(servers.url).acquire("report", lock_at_most_for="1h")
        servers.stores[0].kill()
        with pytest.raises(tslock.StoreError):
            connect(servers.url).try_lock("report")


def test_a_lost_reply_never_reads_as_held(connect, server):
    client = connect(server.relay.url)
    client.status("job")
    server.relay.lose_next_reply()
    assert client.acquire("job").unlock()


def test_a_lock_deleted_by_hand_can_be_taken(client, server):
    client.acquire("job")
    with socket.create_connection(("127.0.0.1", *server.addresses)) as connection:
        connection.sendall(b"delete shedlock:default:job\r\n")
        assert connection.recv(64) == b"DELETED\r\n"
    assert client.try_lock("job")


def test_a_lease_outlives_ten_of_itself_and_a_dropped_connection(server):
    renewals = []
    client = tslock.connect(server.relay.url, on_event=lambda event: renewals.append(event.kind))
    lock = client.acquire("job", lease="1500ms")
    eventually(lambda: "renewed" in renewals)
    server.relay.lose_next_request()
    eventually(lambda: renewals.count("renewed") > 30 or lock.lost)
    assert lock.unlock()


@unix_only
def test_a_holder_paused_past_its_lease_is_told(tmp_path):
    source = """
        import logging, threading, tslock
        logging.disable()
        lock, told = tslock.connect().acquire("job", lease=1), threading.Event()
        lock.on_lost(told.set)
        print("held")
        told.wait()
        print(lock.lost, lock.is_held, lock.unlock())
    """
    with program(source, tmp_path.as_uri()) as holder:
        assert holder.stdout.readline() == "held\n"
        holder.send_signal(signal.SIGSTOP)
        tslock.connect(tmp_path.as_uri()).acquire("job", wait=PATIENCE).unlock()
        holder.send_signal(signal.SIGCONT)
        assert output(holder) == "True False False\n"


def test_200_contenders_never_overlap(connect, server):
    client, inside, counts = connect(server.url, timeout=PATIENCE), [], []

    def contend(number):
        with client.acquire("job", wait="1m", retry_interval="200ms"):
            inside.append(number)
            time.sleep(0.001)
            counts.append(len(inside))
            inside.remove(number)

    with ThreadPoolExecutor(200) as pool:
        list(pool.map(contend, range(200)))
    assert counts == [1] * 200


@pytest.mark.parametrize(("option", "reason"), [("tick", "done"), ("lock_at_least_for", "held")])
def test_a_late_replica_skips_a_short_job(client, rival, option, reason):
    assert rival.execute_with_lock("job", int, **{option: "1h"}).executed
    assert client.execute_with_lock("job", int, **{option: "1h"}) == tslock.Outcome(
        executed=False, holder="rival", reason=reason
    )


def test_three_replicas_run_each_tick_once(server):
    replicas = [tslock.connect(server.url, holder=name) for name in "abc"]
    with ThreadPoolExecutor(3) as pool:
        for _ in range(3):
            fired = pool.map(lambda one: one.execute_with_lock("job", int, tick="1s"), replicas)
            assert sum(outcome.executed for outcome in fired) == 1
            time.sleep(0.6)
