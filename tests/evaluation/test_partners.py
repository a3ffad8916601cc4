"""Partner rankings, against a brute-force version."""

import random
from collections import Counter
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import arhide
from arhide.evaluation import partners
from arhide.layouts.indexing import build_database
from arhide.model.rule import NamedRule
from arhide.partitions import transactions
from tests.evaluation.brute_force_ranks import (
    compute_pair_ranks,
    compute_ranks,
    draw_correlated_baskets,
    select_ranked_items,
)


def rank_pairs(data, pairs, min_count, peer_groups=frozendict(), **options):
    rules = [data.encode_rule(NamedRule((item,), (partner,))) for item, partner in pairs]
    return [
        [(rank.rank, rank.bottom_rank, rank.tail) for rank in ranks]
        for ranks in partners.rank_rules(data, rules, min_count, peer_groups, **options)
    ]


def draw_pairs(seed, labels, count=6):
    rng = random.Random(seed)
    return [tuple(rng.sample(labels, 2)) for _ in range(count)]


def test_item_ranks_match_brute_force(monkeypatch):
    monkeypatch.setattr(partners, "_MAX_DIRECT_INVERSE_SIZE", 8)
    tails = Counter()
    for seed in range(40):
        rng = random.Random(seed)
        baskets = draw_correlated_baskets(seed, rng.randint(3, 90), rng.choice([8, 60, 250]))
        data, min_count = build_database(baskets), rng.randint(1, 12)
        pairs = draw_pairs(seed, data.labels)
        expected = compute_pair_ranks(baskets, min_count, pairs)
        assert rank_pairs(data, pairs, min_count) == expected, seed
        tails.update(tail for ranks in expected for *_, tail in ranks)
    assert min(tails["top"], tails["bottom"], tails[None]) >= 10


def move_items(seed, baskets, items):
    """Return `baskets` with some occurrences of `items` removed, and fewer inserted."""
    rng = random.Random(seed)
    return [
        sorted(
            {item for item in basket if item not in items or rng.random() < 0.6}
            | {item for item in items if rng.random() < 0.01}
        )
        or basket
        for basket in baskets
    ]


def test_ranks_derived_from_original_match_brute_force(monkeypatch):
    apply_edits = Mock(side_effect=partners.PartnerModel.apply_edits)
    monkeypatch.setattr(partners.PartnerModel, "apply_edits", lambda *args: apply_edits(*args))
    for seed in range(20):
        baskets = draw_correlated_baskets(seed, 80, 250)
        original = build_database(baskets)
        pairs = draw_pairs(seed, original.labels)
        released = move_items(seed, baskets, original.labels[: 2 * seed : 2])
        release = build_database(released).with_labels(original.labels)
        for _ in range(2):
            assert rank_pairs(original, pairs, 6) == compute_pair_ranks(baskets, 6, pairs)
        actual = rank_pairs(release, pairs, 6, original=original)
        assert actual == compute_pair_ranks(released, 6, pairs), seed
    assert 10 <= apply_edits.call_count < 20


def test_ranks_add_up_over_partitions(tmp_path, monkeypatch):
    monkeypatch.setattr(transactions, "MIN_PARTITION_ROWS", 40)
    baskets = draw_correlated_baskets(1, 70, 300)
    released = move_items(1, baskets, ["i00", "i03"])
    for name, rows in ("original", baskets), ("release", released):
        (tmp_path / name).mkdir()
        for start in range(0, 300, 100):
            lines = (" ".join(basket) + "\n" for basket in rows[start : start + 100])
            (tmp_path / name / f"{start:03}.dat").write_text("".join(lines))
    data, release = (arhide.read(tmp_path / name).database for name in ("original", "release"))
    assert len(data.partition_sizes) == 3
    pairs = draw_pairs(1, data.labels)
    assert rank_pairs(data, pairs, 10) == compute_pair_ranks(baskets, 10, pairs)
    assert data.is_aligned_with(release)
    assert rank_pairs(release, pairs, 10, original=data) == compute_pair_ranks(released, 10, pairs)


def build_grouped_data(seed):
    """Return baskets, their aisles, a database with the first two aisles, and all the aisles."""
    baskets = draw_correlated_baskets(seed, 90, 200)
    aisles = [{f"aisle={int(item[1:]) // 3:02}" for item in basket} for basket in baskets]
    data, groups = build_database(baskets), {}
    for code, item in enumerate(data.labels):
        groups.setdefault(f"aisle={int(item[1:]) // 3:02}", []).append(code)
    own_groups = {label: groups[label] for label in ("aisle=07", "aisle=02")}
    return baskets, aisles, data.with_groups(own_groups), groups


@pytest.mark.parametrize("seed", range(3))
def test_group_is_ranked_among_groups_of_its_column(seed):
    _, aisles, data, groups = build_grouped_data(seed)
    pairs = [("aisle=07", "aisle=02")]
    assert rank_pairs(data, pairs, 5, groups) == compute_pair_ranks(aisles, 5, pairs)


def test_item_and_group_are_each_ranked_among_their_own_level():
    baskets, aisles, data, groups = build_grouped_data(0)
    rows = [{*basket, *labels} for basket, labels in zip(baskets, aisles, strict=True)]
    other_aisles = [label for label in groups if label != "aisle=00"]
    items = set(select_ranked_items(baskets, 5, ["i01"])) - {"i06", "i07", "i08"}
    expected = compute_ranks(rows, [*other_aisles, "i01"], "i01", "aisle=02")
    expected += compute_ranks(rows, [*items, "aisle=02"], "aisle=02", "i01")
    assert rank_pairs(data, [("i01", "aisle=02")], 5, groups) == [expected]


def test_ranking_is_limited_to_most_frequent_and_sensitive_items():
    baskets = draw_correlated_baskets(2, 60, 300)
    data = build_database(baskets)
    by_count = [data.labels[code] for code in np.argsort(-data.counts, kind="stable")]
    pair = tuple(by_count[-2:])
    items = [*by_count[:18], *pair]
    expected = compute_ranks(baskets, items, *pair) + compute_ranks(baskets, items, *pair[::-1])
    assert rank_pairs(data, [pair], 1, max_items=20) == [expected]

    rules = [data.encode_rule(NamedRule((by_count[0],), (item,))) for item in by_count[1:]]
    all_ranks = partners.rank_rules(data, rules, 1, max_items=20)
    assert [[rank.partner_count for rank in ranks] for ranks in all_ranks] == [[19] * 4] * len(
        rules
    )


def test_only_variable_pairs_in_basket_data_are_ranked():
    data = build_database([["a", "b", "c", "z"], ["a", "z"], ["b", "z"], ["c", "z"]])
    sides = [("a", "b"), ("", "ab"), ("ab", "c"), ("", "abc"), ("a", "z")]
    rules = [data.encode_rule(NamedRule(*map(tuple, rule))) for rule in sides]
    assert list(map(len, partners.rank_rules(data, rules, 1))) == [4, 4, 0, 0, 0]
    assert not any(partners.rank_rules(replace(data, attributes=[[3]]), rules, 1))
