"""An endpoint that only one request at a time may be in, across all workers and machines.

TSLOCK_URL=memcached://localhost:11211 uvicorn fastapi_app:app
curl -X POST 'localhost:8000/reindex?seconds=20'    # holds the lock
curl -X POST 'localhost:8000/reindex'               # 409, with the holder
curl -X POST 'localhost:8000/reindex?wait=30'       # waits its turn
curl localhost:8000/metrics
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import tslock
from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, Counter, Histogram, generate_latest

# Each name is a time series: leave that label out if names are made from ids.
EVENTS = Counter("tslock_events", "Steps in the life of a lock.", ["name", "kind"])
SECONDS = Histogram(
    "tslock_elapsed_seconds",
    "Time spent trying (acquired, skipped) or holding (released).",
    ["name", "kind"],
)


def measure(event: tslock.Event) -> None:
    EVENTS.labels(event.name, event.kind).inc()
    if event.elapsed is not None:
        SECONDS.labels(event.name, event.kind).observe(event.elapsed)


locks = tslock.aio.connect(on_event=measure)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with locks:
        yield


app = FastAPI(lifespan=lifespan)
Seconds = Annotated[float, Query(ge=0, le=60)]


@app.post("/reindex")
async def reindex(seconds: Seconds = 0, wait: Seconds = 0) -> dict[str, bool]:
    # The lease is renewed in the background, up to the limit. A crash frees the lock in seconds.
    async with locks.acquire("reindex", lease="3s", lock_at_most_for="10m", wait=wait) as lock:
        await asyncio.sleep(seconds)  # The work.
    return {"exclusive": not lock.lost}


@app.get("/metrics")
def metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


@app.exception_handler(tslock.LockUnavailable)
def taken(_: Request, error: tslock.LockUnavailable) -> Response:
    return JSONResponse({"detail": "already running", "holder": error.holder}, 409)


@app.exception_handler(tslock.StoreError)
def store_failed(_: Request, error: tslock.StoreError) -> Response:
    return JSONResponse({"detail": str(error)}, 503)
