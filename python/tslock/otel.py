"""Puts each run of a client's tasks in an OpenTelemetry span."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from opentelemetry import trace

from ._client import BaseClient
from ._native import VERSION
from ._tasks import Running

__all__ = ["instrument"]


def instrument(client: BaseClient, *, tracer_provider: trace.TracerProvider | None = None) -> None:
    """Gives each task that `client` runs a span, which is current inside it. A skip has none.

    Args:
        client: A blocking or an `aio` client.
        tracer_provider: The default is the global one, even if that is set later.
    """
    tracer = trace.get_tracer("tslock", VERSION, tracer_provider)

    @contextlib.contextmanager
    def observe(name: str, running: Running) -> Iterator[None]:
        with tracer.start_as_current_span(name, attributes={"tslock.name": name}) as span:
            try:
                yield
            finally:
                _describe(span, running)

    client._runner.observer = observe


def _describe(span: trace.Span, running: Running) -> None:
    for field in ("occurrence", "attempt"):
        if (value := getattr(running.lock, field, None)) is not None:
            span.set_attribute(f"tslock.{field}", value)
    result = "lost" if running.lock_lost else "failed" if running.is_failure else "succeeded"
    span.set_attribute("tslock.result", result)
    if result != "succeeded":
        span.set_status(trace.StatusCode.ERROR, result)
