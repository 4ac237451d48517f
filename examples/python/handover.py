"""A worker that finishes its batch on SIGTERM and hands the lock over, as a rolling deploy needs.

TSLOCK_URL=redis://localhost:6379 python handover.py
"""

import asyncio
import signal

import tslock


async def send_batches(locks: tslock.aio.Client) -> None:
    while True:
        async with locks.acquire("outbox", wait="forever") as lock:
            print("batch started", flush=True)
            await asyncio.sleep(2)  # The work.
            print("batch overran" if lock.lost else "batch finished", flush=True)


async def main() -> None:
    locks = tslock.aio.connect()
    closing: list[asyncio.Task[None]] = []

    def close() -> None:
        # Less than the time until SIGKILL, which is 30 s in Kubernetes.
        closing.append(asyncio.create_task(locks.close(drain="20s")))

    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, close)
    print("ready", flush=True)
    try:
        await send_batches(locks)
    except tslock.LockError:  # A closing client refuses the next lock, or ends the wait for it.
        if not closing:
            raise
    await asyncio.gather(*closing)


if __name__ == "__main__":
    asyncio.run(main())
