import random
import tracemalloc
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arhide.layouts.indexing import build_database
from arhide.mining.frequent import mine_frequent_itemsets
from tests import oracle, strategies

# Small data would always take one path, so each is forced in turn.
PATHS = {
    "bits": {"occurrences._PAIR_COST": 10**9},
    "bits in small batches, narrowed": {
        "occurrences._PAIR_COST": 10**9,
        "bitsets._WORDS_PER_BATCH": 30,
        "bitsets._MIN_WORDS_PER_CALL": 2,
        "bitsets._WORDS_IN_CACHE": 2,
        "bitsets.Bitsets._should_narrow": lambda *_: True,
    },
    "occurrences": {"occurrences._PAIR_COST": -1},
    "occurrences in small batches, sorted": {
        "occurrences._PAIR_COST": -1,
        "occurrences._PAIRS_PER_BATCH": 9,
        "occurrences._COUNTERS_PER_PAIR": 0,
    },
    "occurrences, then bits": {
        "occurrences._PAIR_COST": 10**9,
        "occurrences.is_dense": lambda *_: False,
    },
    "a sample": {
        "occurrences._PAIR_COST": -1,
        "frequent._MIN_CELLS_FOR_SAMPLING": 0,
        "frequent._MAX_SAMPLE_FRACTION": 1,
        "sampling.SAMPLE_COUNT": 1,
    },
}


@contextmanager
def force_code_path(path):
    with ExitStack() as patches:
        for name, value in PATHS[path].items():
            patches.enter_context(patch(f"arhide.mining.{name}", value))
        yield


def mine_itemsets(baskets, min_count, max_length=None):
    family = mine_frequent_itemsets(build_database(baskets), min_count, max_length)
    assert (family[0], family.counts[0]) == ((), len(baskets))
    counts = {
        frozenset(family.labels[item] for item in family[index]): family.counts[index]
        for index in range(1, len(family))
    }
    assert len(counts) == len(family) - 1
    return counts


def mine_with_oracle(baskets, min_count, max_length=None):
    return oracle.mine_itemsets(baskets, Fraction(min_count, len(baskets)), max_length)


@pytest.mark.parametrize("path", PATHS)
@given(strategies.databases(), st.integers(1, 5), strategies.caps)
def test_every_code_path_matches_oracle(path, baskets, min_count, max_length):
    with force_code_path(path):
        assert mine_itemsets(baskets, min_count, max_length) == mine_with_oracle(
            baskets, min_count, max_length
        )


@pytest.mark.parametrize("items, rows", [(300, 70_000), (5_000, 8_000), (9_000, 15_000)])
def test_sparse_data_with_many_rows_or_items(items, rows):
    rng = random.Random(items)
    baskets = [[str(rng.randrange(items)) for _ in range(2)] for _ in range(rows)]
    baskets += [[str(item), str(item + 1), str(item + 2)] for item in range(0, items, 3)] * 2
    assert mine_itemsets(baskets, 2) == mine_with_oracle(baskets, 2)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("seed", range(4))
def test_items_that_are_perfect_extensions_deep_in_the_tree(path, seed):
    rng = random.Random(seed)
    baskets = [[item for item in "abcdefg" if rng.random() < 0.7] + ["z"] for _ in range(150)]
    for basket in baskets:
        basket += ["x"] * ({"a", "b"} <= set(basket) or rng.random() < 0.5)
        basket += ["y"] * ({"c", "d", "e"} <= set(basket) or rng.random() < 0.5)
    min_count, cap = rng.choice([8, 30, 60]), rng.choice([None, 3, 5])
    with force_code_path(path):
        assert mine_itemsets(baskets, min_count, cap) == mine_with_oracle(baskets, min_count, cap)


def test_groups_are_not_mined():
    database = build_database([["a", "b"], ["a"], ["b"]]).with_groups({"either": [0, 1]})
    family = mine_frequent_itemsets(database, 1)
    assert [family[index] for index in range(len(family))] == [(), (0,), (1,), (0, 1)]


def test_pairs_of_long_rows_use_bounded_memory():
    rng, names = random.Random(0), list(map(str, range(3000)))
    database = build_database(rng.sample(names, 200) for _ in range(1500))  # 30 million pairs
    tracemalloc.start()
    family = mine_frequent_itemsets(database, 22, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pairs = np.flatnonzero(family.lengths == 2)
    assert len(pairs) and all(database.count(family[row]) == family.counts[row] for row in pairs)
    assert peak < 50e6
