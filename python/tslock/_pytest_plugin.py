"""pytest loads this by itself wherever tslock is installed."""

from __future__ import annotations

import pytest

from .testing import Store


@pytest.fixture
def tslock_store() -> Store:
    """A fresh `tslock.testing.Store`, whose clock starts at 2026-01-01T00:00:00Z."""
    return Store()
