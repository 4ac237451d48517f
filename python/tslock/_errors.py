"""The exceptions. Bad input is not among them: that is `ValueError` or `TypeError`."""

from ._records import Reason


class LockError(Exception):
    """The base of tslock's exceptions. A closed client raises it as it is."""

    __module__ = "tslock"


class LockUnavailable(LockError):
    """Another holder has the lock, or a `locked` function was skipped and must say so."""

    __module__ = "tslock"

    holder: str = "unknown"
    """Who has it, or who made the last run."""
    reason: Reason = "held"
    """Why the call was refused."""


class LockLost(LockError):
    """The lock ran out, changed hands or was unlocked."""

    __module__ = "tslock"


class StoreError(LockError):
    """The store failed or did not answer in time. This never means that the lock is held."""

    __module__ = "tslock"
