"""One round on every network store, side by side."""

import random
from concurrent.futures import ProcessPoolExecutor

import pytest

from .checker import QUICK_STORES
from .run import torture


@pytest.fixture(scope="module")
def runs():
    seed = random.randrange(10**9)
    with ProcessPoolExecutor(len(QUICK_STORES)) as pool:
        return seed, {store: pool.submit(torture, store, seed) for store in QUICK_STORES}


@pytest.mark.parametrize("store", QUICK_STORES)
def test_every_overlap_is_a_listed_one_and_every_lock_comes_free(runs, store):
    seed, futures = runs
    print(f"To deal the same faults: make soak-torture TORTURE='--store {store} --seed {seed}'")
    result = futures[store].result()
    assert result.violations == []
    assert result.gaps == []
