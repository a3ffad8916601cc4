"""Mining and BRDA give the same results on partitions as on the same rows in one database."""

import random
from fractions import Fraction
from itertools import pairwise
from operator import methodcaller

import numpy as np
import pytest
from pyroaring import BitMap

import arhide
from arhide.hiding.methods import get_solver
from arhide.hiding.problem import Problem
from arhide.hiding.requirements import Requirements
from arhide.layouts.indexing import build_database
from arhide.mining import frequent, sampling
from arhide.mining.counting import count_itemsets
from arhide.mining.frequent import mine_frequent_itemsets
from arhide.mining.limits import Limits
from arhide.mining.rules import generate_strong_rules, mine_scope_itemsets
from arhide.model.edits import Edits
from arhide.model.thresholds import Criteria
from arhide.partitions.transactions import merge_databases
from arhide.partitions.workers import InProcessWorkers
from tests import oracle

DENSE_FILES = [[list("abcdefgh")] * 30] * 2


def draw_skewed_files(seed):
    """Return baskets of two distributions, sorted by length, and a random split of them."""
    rng = random.Random(seed)
    baskets = []
    for _ in range(2):
        supports = {item: rng.choice([0, 0.05, 0.3, 0.8]) for item in "abcdefghij"}
        rows = ([item for item in supports if rng.random() < supports[item]] for _ in range(200))
        baskets += sorted(filter(None, rows), key=len)
    bounds = sorted({0, 1, len(baskets), *rng.sample(range(len(baskets)), rng.choice([2, 12]))})
    return baskets, [baskets[start:stop] for start, stop in pairwise(bounds)]


def build_partitions(files):
    databases = list(map(build_database, files))
    return merge_databases(InProcessWorkers(), databases, list(map(len, files)))


def decode_itemsets(itemsets):
    return {
        frozenset(itemsets.labels[item] for item in itemsets[index]): itemsets.counts[index]
        for index in range(1, len(itemsets))
    }


@pytest.mark.parametrize("seed", range(10))
def test_mining_is_exact_for_every_sample_size(seed, monkeypatch):
    monkeypatch.setattr(sampling, "_CANDIDATES_PER_BATCH", 5)
    baskets, files = draw_skewed_files(seed)
    min_count, max_length = [3, 15, 40][seed % 3], [None, 2, 3, None, 1][seed % 5]
    expected = oracle.mine_itemsets(baskets, Fraction(min_count, len(baskets)), max_length)
    for sample_count in 1, 10, 1000:  # a misleading sample, a fair one, and every row
        monkeypatch.setattr(sampling, "SAMPLE_COUNT", sample_count)
        itemsets = mine_frequent_itemsets(build_partitions(files), min_count, max_length)
        assert decode_itemsets(itemsets) == expected


def test_repeated_count_takes_no_pass_until_the_data_is_transformed(monkeypatch):
    data, itemsets = build_partitions([[["a", "b"]] * 50] * 2), np.array([[0, 1]])
    emptied = data.transform(methodcaller("with_tidlists", {1: BitMap()}))
    count_itemsets(data, itemsets)[:] = -1
    monkeypatch.setattr(data, "map", None)
    assert count_itemsets(data, itemsets).item() == 100
    assert count_itemsets(emptied, itemsets).item() == 0


def test_mining_with_a_fair_sample_takes_three_passes(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_COUNT", 30)
    data, passes = build_partitions(draw_skewed_files(0)[1]), []
    map_partitions = data.map
    monkeypatch.setattr(data, "map", lambda function: passes.append(1) or map_partitions(function))
    assert mine_frequent_itemsets(data, 40).lengths.max() > 2
    assert len(passes) == 3


@pytest.mark.parametrize("sample_count", [1, 10, 1000])
def test_itemset_limit_applies_to_partitions(sample_count, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_COUNT", sample_count)
    data = build_partitions(DENSE_FILES)
    assert len(mine_frequent_itemsets(data, 20, None, Limits(256))) == 256
    with pytest.raises(arhide.LimitError, match=r"255 frequent itemsets.*max.length.7"):
        mine_frequent_itemsets(data, 20, None, Limits(255))


def test_too_many_candidates_are_rejected(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_COUNT", 10)
    monkeypatch.setattr(frequent, "MAX_CANDIDATE_ITEMSETS", 60)
    with pytest.raises(arhide.LimitError, match=r"60 .*itemsets.*max.length.3"):
        mine_frequent_itemsets(build_partitions(DENSE_FILES), 20)


@pytest.mark.parametrize("seed", range(6))
def test_brda_makes_the_same_edits(seed):
    baskets, files = draw_skewed_files(seed)
    database, criteria = build_database(baskets), Criteria(min_count=20, min_confidence=0.5)
    scope = criteria.to_scope(database.transaction_count)
    itemsets = mine_scope_itemsets(database, scope)
    rules = random.Random(seed).sample(generate_strong_rules(itemsets, scope).to_coded_rules(), 4)
    requirements = Requirements(rules, criteria, {"support_margin": 0.01 * (seed % 2)})

    def compute_edits(data):
        release = get_solver("brda").solve(Problem(data, itemsets, requirements)).release
        return list(Edits.from_difference(data, release).iter_rows())

    assert compute_edits(build_partitions(files)) == compute_edits(database) != []
