"""The exceptions. Bad input is not among them: that is `ValueError` or `TypeError`."""


class LockError(Exception):
    """The base of tslock's exceptions. A closed client raises it as it is."""

    __module__ = "tslock"


class LockUnavailable(LockError):
    """Another holder has the lock."""

    __module__ = "tslock"

    holder: str = "unknown"
    """Who has it."""


class LockLost(LockError):
    """The lock ran out, changed hands or was unlocked."""

    __module__ = "tslock"


class StoreError(LockError):
    """The store failed or did not answer in time. This never means that the lock is held."""

    __module__ = "tslock"
