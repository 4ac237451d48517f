"""One round on every network store, side by side."""

import random
from concurrent.futures import ProcessPoolExecutor

import pytest

from .checker import QUICK_STORES, REDIS_TOPOLOGIES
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


def test_the_torture_catches_a_redis_failover_that_awaits_no_replica():
    def start(store):
        return pool.submit(torture, store, 0, label="torture/no-replicas", replicas=0)

    with ProcessPoolExecutor(len(REDIS_TOPOLOGIES)) as pool:
        for run in [start(store) for store in REDIS_TOPOLOGIES]:
            assert "two holders" in [violation.kind for violation in run.result().violations]
