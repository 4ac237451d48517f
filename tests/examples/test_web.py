"""The FastAPI example, under uvicorn."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest
import tslock
from programs import PATIENCE, until
from prometheus_client.parser import text_string_to_metric_families


class Site:
    def __init__(self, start, port):
        self.port = port
        self.program = start(sys.executable, "-m", "uvicorn", "fastapi_app:app", "--port", port)

    def ask(self, method, path):
        self.program.wait_for("Uvicorn running")
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, path)
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    def reindex(self, query=""):
        status, body = self.ask("POST", f"/reindex?{query}")
        return status, json.loads(body)

    def metric(self, name, kind):
        families = text_string_to_metric_families(self.ask("GET", "/metrics")[1])
        wanted = (name, {"name": "reindex", "kind": kind})
        return sum(s.value for f in families for s in f.samples if (s.name, s.labels) == wanted)

    def events(self, kind):
        return self.metric("tslock_events_total", kind)


@pytest.fixture
def new_site(start, memcached):
    return lambda: Site(start, memcached.free_port())


def test_a_second_server_is_refused_or_waits_while_the_first_renews(new_site):
    first, second = new_site(), new_site()
    assert second.events("attempt") == 0
    with ThreadPoolExecutor() as pool:
        holding = pool.submit(first.reindex, "seconds=6")
        until(lambda: first.events("acquired"))
        began = time.monotonic()

        status, body = second.reindex()
        assert status == 409
        assert body["holder"].endswith(f":{first.program.process.pid}")

        assert second.reindex("wait=60") == (200, {"exclusive": True})
        assert holding.result() == (200, {"exclusive": True})

    until(lambda: first.events("released") and second.events("released"))
    assert first.events("renewed") >= 2
    assert (second.events("skipped"), second.events("acquired")) == (1, 1)
    assert first.metric("tslock_elapsed_seconds_sum", "released") >= 6
    assert 0 < second.metric("tslock_elapsed_seconds_sum", "acquired") < time.monotonic() - began


def test_bad_input_a_lost_lock_and_a_dead_store_each_get_their_own_answer(new_site, memcached):
    site = new_site()
    for query in ("wait=-1", "wait=nan", "wait=soon"):
        assert site.reindex(query)[0] == 422

    with ThreadPoolExecutor() as pool, tslock.connect(memcached.url) as operator:
        holding = pool.submit(site.reindex, "seconds=3")
        until(lambda: operator.force_unlock("reindex"))
        assert holding.result() == (200, {"exclusive": False})
    assert until(lambda: site.events("lost")) == 1

    memcached.kill()
    status, body = site.reindex()
    assert status == 503
    assert "memcached" in body["detail"]
    assert until(lambda: site.events("error")) == 1
