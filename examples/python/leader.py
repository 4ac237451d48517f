"""One copy of this program leads, and the others stand by until it dies or loses the lock.

TSLOCK_URL=redis://localhost:6379 python leader.py
"""

import threading

import tslock

locks = tslock.connect()

while True:
    print("standing by", flush=True)
    # An endless wait outlasts a store that is down. If the leader can't renew, it is told after
    # 3 s, and then has 2 s to stop before a standby can start.
    with locks.acquire("leader", wait="forever", lease="3s", grace="2s") as lock:
        deposed = threading.Event()
        lock.on_lost(deposed.set)
        print("leading", flush=True)
        while not deposed.wait(0.5):
            print("working", flush=True)  # Each step must take less than the grace.
        print("stepped down", flush=True)
