"""Python, Node and Rust programs ignore SIGPIPE, so only a C host would die of one."""

import signal

import harness
import pytest

from . import holders
from .holders import insist, wait_until

KINDS = [
    *("memcached", "memcached-tls", "memcached-unix"),
    *("redis", "redis-tls", "postgres", "postgres-tls", "couchbase", "couchbase-tls"),
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_server_that_hangs_up_raises_no_sigpipe_in_a_c_host(kind):
    # A host that dies fails the call that it was to answer.
    with harness.start(kind) as server, holders.start("c", server.relay.url, timeout=2) as host:
        relay = server.relay
        for hang_up in (relay.drop_connections, relay.lose_next_request, relay.lose_next_reply):
            insist(host, hang_up.__name__)
            hang_up()
            assert host.unlock() in ("unbroken", "failed")

        # Over TCP, those are seen by a read. This one is seen by a write.
        insist(host, "severed")
        assert host.child.ask("unlock severed") in ("unbroken", "failed")

        # This time the renewals meet it too, on connections of their own.
        insist(host, "renewed", lease=1)
        connections = relay.connections
        relay.drop_connections()
        assert wait_until(lambda: relay.connections > connections or host.check() == "lost")
        server.kill()
        assert wait_until(lambda: host.check() == "lost")
        assert host.unlock() == "failed"

        # The library has not got by through ignoring or blocking the signal for its host.
        host.child.process.send_signal(signal.SIGPIPE)
        assert host.child.process.wait(holders.PATIENCE) == -signal.SIGPIPE
