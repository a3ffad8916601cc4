import random
import re
from collections import Counter
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arhide import LimitError
from arhide.layouts.indexing import build_database
from arhide.mining import estimate, frequent, occurrences, screening
from arhide.mining.frequent import mine_frequent_itemsets
from arhide.mining.limits import Limits
from tests import oracle, strategies


def parse_suggested_length(error):
    return int(re.search(r"--max-length (\d+)", error.message)[1])


@pytest.mark.parametrize("by_rows", [False, True])
@given(strategies.databases(), st.integers(7, 64), st.none() | st.integers(1, 300), strategies.caps)
def test_limit_is_exact_and_suggested_length_fits(
    by_rows, baskets, max_itemsets, max_rules, max_consequent
):
    database, limits = build_database(baskets), Limits(max_itemsets, max_rules, max_consequent)
    support = f"1/{len(baskets)}"
    itemsets = 1 + len(oracle.mine_itemsets(baskets, support))  # with the empty one
    candidates = len(oracle.mine_rules(baskets, support, 0, None, max_consequent))
    with patch.object(occurrences, "_PAIR_COST", -1 if by_rows else 10**9):
        if itemsets <= max_itemsets and candidates <= (max_rules or candidates):
            assert len(mine_frequent_itemsets(database, 1, None, limits)) == itemsets
            return
        with pytest.raises(LimitError) as error:
            mine_frequent_itemsets(database, 1, None, limits)
        length = parse_suggested_length(error.value)
        within = mine_frequent_itemsets(database, 1, length, limits)
    assert len(within) == 1 + len(oracle.mine_itemsets(baskets, support, length))


def test_single_long_itemset_exceeds_limit():
    """Each row lacks one item, so no item can be set aside and the walk goes 1,100 deep."""
    names = list(map(str, range(1100)))
    database = build_database(
        names[:omitted] + names[omitted + 1 :] for omitted in range(len(names))
    )
    with pytest.raises(LimitError, match=r"10,000,000 frequent itemsets.*max_length=2\."):
        mine_frequent_itemsets(database, 1, None, Limits(rules=None))


def make_pattern_baskets(seed):
    """Short random baskets, of which one in fifty also contains most of one long pattern."""
    rng = random.Random(seed)
    baskets = [rng.sample(range(10, 60), 2) for _ in range(3000)]
    for basket in baskets[::50]:
        basket += rng.sample(range(10), 9)
    return [list(map(str, basket)) for basket in baskets]


def make_dense_baskets(seed):
    rng = random.Random(seed)
    return [[item for item in "abcdefghij" if rng.random() < 0.6] or ["a"] for _ in range(1500)]


JOBS = [
    (make_pattern_baskets(0), 2),
    (make_pattern_baskets(1), 5),
    (make_dense_baskets(0), 90),
    (make_dense_baskets(1), 3),
]


def count_by_length(baskets, min_count):
    counts = Counter(
        subset
        for basket in baskets
        for length in range(len(basket) + 1)
        for subset in combinations(sorted(basket), length)
    )
    return Counter(len(subset) for subset, count in counts.items() if count >= min_count)


@pytest.fixture(params=[False, True], ids=["all rows", "thinned"])
def force_estimate(monkeypatch, request):
    monkeypatch.setattr(screening, "_MIN_PAIR_OCCURRENCES", 0)
    monkeypatch.setattr(screening, "MAX_ITEMSETS", 0)
    if request.param:
        monkeypatch.setattr(estimate, "_MAX_CELLS", 4000)
        monkeypatch.setattr(estimate, "_MAX_GATHERED_CELLS", 30)


@pytest.mark.parametrize(("baskets", "min_count"), JOBS)
def test_estimates_approximate_exact_counts(baskets, min_count):
    expected, rng = count_by_length(baskets, min_count), np.random.default_rng(0)
    results = dict(
        enumerate(estimate.iter_itemset_estimates(build_database(baskets), min_count, 400, rng), 2)
    )
    for length in (length for length, count in expected.items() if count > 60):
        assert results[length].itemset_count == pytest.approx(expected[length], rel=0.25)


@pytest.mark.parametrize(("baskets", "min_count"), JOBS)
def test_large_data_is_mined_up_to_limit(force_estimate, baskets, min_count):
    itemsets = count_by_length(baskets, min_count).total()
    results = mine_frequent_itemsets(build_database(baskets), min_count, None, Limits(itemsets))
    assert len(results) == itemsets


@pytest.mark.parametrize(("baskets", "min_count"), JOBS)
def test_large_data_above_tolerance_is_rejected_without_mining(
    force_estimate, monkeypatch, baskets, min_count
):
    expected = count_by_length(baskets, min_count)
    max_itemsets = int(expected.total() / screening.TOLERANCE)
    monkeypatch.setattr(frequent, "_mine_all_rows", None)
    with pytest.raises(LimitError, match=f"{max_itemsets:,} frequent itemsets") as error:
        mine_frequent_itemsets(build_database(baskets), min_count, None, Limits(max_itemsets))
    suggested = parse_suggested_length(error.value)
    assert sum(count for length, count in expected.items() if length <= suggested) <= max_itemsets


@pytest.mark.parametrize(("multiple", "is_accepted"), [(2, True), (3, False)])
def test_underestimated_job_is_mined_up_to_tolerance(
    force_estimate, monkeypatch, multiple, is_accepted
):
    monkeypatch.setattr(screening, "iter_itemset_estimates", lambda *_: [])
    job = build_database([list("abcdefghi")] * 9), 9, None, Limits(512 // multiple)
    if is_accepted:
        assert len(mine_frequent_itemsets(*job)) == 512
    else:
        with pytest.raises(LimitError, match="170 frequent itemsets"):
            mine_frequent_itemsets(*job)


def test_itemset_frequent_only_in_sample_causes_no_error(force_estimate, monkeypatch):
    database = build_database([list("abcdefghijkl")] * 39 + [[item] for item in "abcdefghijkl"])
    monkeypatch.setattr(screening, "thin_rows", lambda data, count: (data, count - 1))
    assert len(mine_frequent_itemsets(database, 40, None, Limits(100))) == 13


def test_the_triples_to_count_are_estimated_from_the_pairs():
    baskets = make_pattern_baskets(0)
    pairs = Counter(pair for basket in baskets for pair in combinations(sorted(basket), 2))
    database = build_database(baskets)
    triples = combinations(sorted(database.labels), 3)
    expected = sum(all(pairs[pair] >= 3 for pair in combinations(triple, 2)) for triple in triples)
    assert estimate.estimate_candidate_triples(database, 3) == pytest.approx(expected, rel=0.1)


def test_too_many_pairs_are_not_counted_again(monkeypatch):
    monkeypatch.setattr(frequent, "count_partners", None)
    with pytest.raises(LimitError) as error:
        mine_frequent_itemsets(build_database(make_pattern_baskets(0)), 1, 2, Limits(100))
    assert parse_suggested_length(error.value) == 1
