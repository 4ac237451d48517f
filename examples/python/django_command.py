"""A Django management command that cron may start on every machine.

Save it as yourapp/management/commands/nightly_report.py, and set TSLOCK_URL.

python manage.py nightly_report                             # the latest 03:00, unless it is done
python manage.py nightly_report --due 2026-03-02            # a night that was missed
python manage.py nightly_report --due 2026-03-02 --again    # one that was done, once more
"""

from argparse import ArgumentParser

import tslock
from django.conf import settings
from django.core.management.base import BaseCommand, CommandError


class Command(BaseCommand):  # type: ignore[misc]  # Django has no types.
    help = "Builds the nightly report, once for each night"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--due", help="the night to build it for, such as 2026-03-02")
        parser.add_argument("--again", action="store_true", help="build it even if it is done")

    def handle(self, *, due: str | None, again: bool, **_: object) -> None:
        nightly = tslock.Options(schedule="0 3 * * *", timezone=settings.TIME_ZONE)
        try:
            with tslock.connect() as locks:
                options = nightly | tslock.Options(due=due, again=again)
                locks.locked("nightly-report", **options)(self.build)()
        except (tslock.LockError, ValueError) as error:
            raise CommandError(error) from error

    def build(self) -> None:
        lock = tslock.current_lock()
        assert lock and lock.due
        self.stdout.write(f"built the report for {lock.due.date()}")
