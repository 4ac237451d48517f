"""Monthly billing on Celery: each invoice is billed once, and up to 20 at a time.

export TSLOCK_URL=postgres://app@db/shop CELERY_BROKER_URL=redis://localhost:6379
LEDGER=/mnt/ledger.txt celery -A celery_invoices worker --beat --loglevel info
"""

import os
import time

import tslock
from celery import Celery
from celery.schedules import crontab
from tslock.celery import guard

app = Celery("billing")
app.conf.beat_schedule = {
    "billing": {
        "task": "celery_invoices.bill_everyone",
        "schedule": crontab(minute=0, hour=6, day_of_month=1),
    }
}
# Made before the pool forks. Each child gets its own connections and renewal threads.
locks = tslock.connect()
# Sending an invoice twice is harmless, so another worker may take over if this one dies half way.
guard(app, locks, attempts=3)


@app.task
def bill_everyone() -> None:
    lock = tslock.current_lock()
    assert lock and lock.due
    for customer in range(500):
        bill.delay(f"{lock.due:%Y-%m}/{customer}")


# If a worker dies, Celery delivers its message again. That call waits for the dead worker's lease
# to end, and then bills the invoice, unless it was recorded as done.
@app.task(acks_late=True, reject_on_worker_lost=True)
@locks.locked("bill", once=tslock.Template("{invoice}"), slots=20)
def bill(invoice: str) -> None:
    # A stand-in for the payment provider. Give a real one `invoice` as its idempotency key, since
    # a worker can die after the charge and before the record of it.
    time.sleep(0.01)
    with open(os.environ["LEDGER"], "a") as ledger:
        print(invoice, file=ledger)
