"""Costs by catalogue column and by stratum, against brute force."""

import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import arhide
from arhide.evaluation import column_costs
from arhide.evaluation.result import StrataSummary
from arhide.evaluation.totals import Totals
from arhide.mining.limits import Limits
from tests import oracle
from tests.evaluation.brute_force_ranks import compute_pair_ranks, draw_correlated_baskets

THRESHOLDS = {"min_support": "0.04", "min_confidence": "0.3"}
ORIGINAL = draw_correlated_baskets(5, 36, 200)
AISLES = {f"i{index:02}": f"a{index // 3}" for index in range(36)}
CATALOG = pl.DataFrame({"item": list(AISLES), "aisle": list(AISLES.values()), "brand": "own"})
RULE = "aisle=a1 ==> aisle=a0"


def to_aisles(baskets):
    return [{f"aisle={AISLES[item]}" for item in basket} for basket in baskets]


def evaluate_removals(seed):
    """Return a release that lacks random items, and its report."""
    rng = random.Random(seed)
    release = [[item for item in basket if rng.random() < 0.85] or basket for basket in ORIGINAL]
    return release, arhide.evaluate(ORIGINAL, release, [RULE], catalog=CATALOG, **THRESHOLDS)


@pytest.mark.parametrize(("max_itemsets", "reduced_length"), [(10_000, None), (20, 2)])
def test_costs_of_named_column_match_brute_force(monkeypatch, max_itemsets, reduced_length):
    monkeypatch.setattr(column_costs, "_LIMITS", Limits(max_itemsets))
    release, report = evaluate_removals(0)
    before, after = to_aisles(ORIGINAL), to_aisles(release)
    old_rules, new_rules, _, lost, ghost = oracle.compute_side_effects(
        before, after, [oracle.parse_rule(RULE)], **THRESHOLDS, max_length=reduced_length
    )
    content = report.to_dict()
    [costs] = content["catalog_columns"]
    totals = costs.pop("totals")["items"]
    assert lost and ghost
    assert costs == {
        "column": "aisle",
        "rules_before": len(old_rules),
        "rules_after": len(new_rules),
        "lost": len(lost),
        "ghost": len(ghost),
        "reduced_length": reduced_length,
    }
    counts = {
        (label, oracle.count_support(before, [label]), oracle.count_support(after, [label]))
        for label in set().union(*before)
    }
    assert {tuple(change.values()) for change in totals} == {
        (label, old, new) for label, old, new in counts if old != new
    }
    [sentence] = (text for text in content["costs"] if text.startswith("By aisle"))
    assert sentence.endswith(f"{len(lost)} of {len(old_rules) - 1} lost, {len(ghost)} ghost.")
    assert report.key_metrics[f"of {len(old_rules) - 1} rules by aisle lost"] == str(len(lost))
    assert ("up to 2 groups" in sentence) == bool(reduced_length)


def test_group_rule_is_ranked_among_all_groups_of_its_column():
    release, report = evaluate_removals(1)
    actual = [(rank.rank, rank.bottom_rank, rank.tail) for rank in report.secrets[0].ranks_after]
    assert [actual] == compute_pair_ranks(to_aisles(release), 8, [("aisle=a1", "aisle=a0")])


def test_report_counts_member_rules_that_lost_omits():
    original, release = [["i03", "i00"]] * 4, [["i03", "i00"]] * 2 + [["i03"]] * 2
    report = arhide.evaluate(
        original, release, [RULE], catalog=CATALOG, min_count=2, min_confidence=0.7
    )
    content = report.to_dict()
    assert (content["lost"], content["hidden_member_rules"]) == (0, 1)
    assert "The lost rules omit 1 rule between members" in " ".join(content["costs"])


def test_costs_describe_strata_and_removals_without_destination():
    original, release = [["a", "b"]] * 3 + [["c"]], [["a"]] * 3 + [["c", "b"]]
    report = arhide.evaluate(original, release, ["a ==> b"], min_count=2, min_confidence=0.7)
    stores = Totals(["north", "south"], np.array([4, 3]), np.array([2, 3]), measure="store")
    weeks = Totals(["1"], np.array([7]), np.array([7]), measure="week")
    strata = StrataSummary(("store", "week"), 2, 2, (stores, weeks))
    content = replace(report, strata=strata).to_dict()
    assert content["costs"][2:7] == [
        "Moved rows are not true purchases: baskets gained 1 item that they did not contain.",
        "Moves stay within strata (2 in all): transactions with the same store and week.",
        "Removed for lack of a destination in their stratum: 2 of 3 edited rows.",
        "By store: the total changed for 1 of 2 values, most for north: from 4 to 2 (-50.0%).",
        "By week: no total changed, of 1 value.",
    ]
    assert content["strata"] == {
        "columns": ["store", "week"],
        "stratum_count": 2,
        "unmatched_removals": 2,
        "totals": {"store": [{"value": "north", "before": 4, "after": 2}], "week": []},
    }
