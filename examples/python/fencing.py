"""A holder that was paused for longer than its lease can't overwrite its successor's work.

export TSLOCK_URL=redis://localhost:6379 DATABASE_URL=postgres://localhost/shop
python fencing.py    # Press Ctrl-Z at the prompt, run it to its end a second time, then `fg`.
"""

import os
import sys

import psycopg
import tslock

TABLE = "CREATE TABLE IF NOT EXISTS prices (item text PRIMARY KEY, cents int, fence bigint)"
# Checking `lock.lost` first would not do, since the pause can come between the check and the write.
WRITE = """
    INSERT INTO prices VALUES ('tea', %s, %s)
    ON CONFLICT (item) DO UPDATE SET cents = excluded.cents, fence = excluded.fence
    WHERE prices.fence <= excluded.fence
"""

with (
    psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as database,
    tslock.connect() as locks,
    locks.acquire("prices", fence=True, lease="2s", wait="1m") as lock,
):
    database.execute(TABLE)
    print(f"holding fence {lock.fence}; the new price in cents?", flush=True)
    cents = int(input())
    if database.execute(WRITE, [cents, lock.fence]).rowcount == 0:
        sys.exit("refused: a later holder has written")
    print("saved")
