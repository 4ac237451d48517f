"""Runs as spans, in the real OpenTelemetry SDK."""

import asyncio

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode
from tslock.otel import instrument


@pytest.fixture
def traced(tslock_store):
    client, provider, exporter = tslock_store.connect(), TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    instrument(client, tracer_provider=provider)
    return client, provider.get_tracer("app"), exporter.get_finished_spans


@pytest.mark.parametrize("is_async", [False, True])
def test_a_run_is_a_span_between_its_callers_and_its_own(traced, is_async):
    client, tracer, spans = traced

    def query():
        tracer.start_span("query").end()

    async def later():
        await asyncio.sleep(0)
        query()

    job = client.locked("job", once="v1")(later if is_async else query)
    with tracer.start_as_current_span("request"):
        for _ in range(2):
            asyncio.run(job()) if is_async else job()
    inner, run, outer = spans()
    assert (inner.parent, run.parent, run.name) == (run.context, outer.context, "job")
    fields = {"name": "job", "occurrence": "v1", "attempt": 1, "result": "succeeded"}
    assert run.attributes == {f"tslock.{field}": value for field, value in fields.items()}
    assert run.status.is_ok


def test_a_failure_and_a_loss_are_errors(traced, tslock_store):
    client, _, spans = traced
    with pytest.raises(ZeroDivisionError):
        client.execute_with_lock("job", lambda: 1 / 0, once="v1")
    client.execute_with_lock("plain", lambda: tslock_store.lose("plain"))
    failed, lost = spans()
    assert [it.attributes["tslock.result"] for it in spans()] == ["failed", "lost"]
    assert failed.status.status_code == lost.status.status_code == StatusCode.ERROR
    assert failed.events[0].attributes["exception.type"] == "ZeroDivisionError"
