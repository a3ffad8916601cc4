"""Unlinked releases, checked against partner ranks and stratum counts by brute force."""

import random
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import polars
import pytest
from pyroaring import BitMap

import arhide
from arhide.errors import HidingError
from arhide.hiding.methods import generate_baselines
from arhide.hiding.problem import Problem
from arhide.hiding.requirements import Requirements
from arhide.hiding.search.formulation import Formulation
from arhide.hiding.search.moves import select_stratified_moves
from arhide.hiding.search.solver import run_search
from arhide.hiding.search.strata import LocalStrata
from arhide.mining.counting import count_itemsets
from arhide.mining.rules import mine_scope_itemsets
from arhide.model.rule import NamedRule
from arhide.model.thresholds import Criteria
from tests import secrecy
from tests.evaluation.brute_force_ranks import compute_pair_ranks, draw_correlated_baskets
from tests.hiding.search.problems import SAMPLED, SHORT, override, replace_requirements

MIN_SUPPORT, MIN_CONFIDENCE = "0.01", "0.3"
CRITERIA = Criteria(MIN_SUPPORT, MIN_CONFIDENCE, max_length=3)


def select_pairs(baskets, pair_count=2):
    """Return the disjoint pairs of the highest similarity, each with its rarer item first."""
    counts = Counter(item for basket in baskets for item in basket)
    pair_counts = Counter(pair for basket in baskets for pair in combinations(basket, 2))
    selected = []
    for pair in sorted(pair_counts, key=lambda p: sum(map(counts.get, p)) / pair_counts[p]):
        if len(selected) < pair_count and not any(set(pair) & set(other) for other in selected):
            selected.append(tuple(sorted(pair, key=counts.get)))
    return selected


def build_problem(baskets, pairs, stratum_size=12, criteria=CRITERIA, **options):
    data = arhide.read(baskets).database
    data = replace(data, strata=np.arange(len(baskets)) % (len(baskets) // stratum_size))
    rules = [data.encode_rule(NamedRule((first,), (second,))) for first, second in pairs]
    options = {"protection": "unlinked", "edits": "move"} | options
    frequent = mine_scope_itemsets(data, criteria.to_scope(len(baskets)))
    return Problem(data, frequent, Requirements(rules, criteria, **options))


def draw_problem(seed, row_count=1500, **options):
    baskets = draw_correlated_baskets(seed, 40, row_count)
    pairs = select_pairs(baskets)
    return build_problem(baskets, pairs, **options), pairs


def solve_and_check(problem, tuning=SHORT):
    release = run_search(problem, tuning, generate_baselines).release
    problem.requirements.check(problem.database, release)
    return release.to_baskets()


def list_tails(baskets, pairs):
    all_ranks = compute_pair_ranks(baskets, len(baskets) * Fraction(MIN_SUPPORT), pairs)
    assert all(len(ranks) == 4 for ranks in all_ranks)
    return [tail for ranks in all_ranks for _, _, tail in ranks if tail]


def count_by_stratum(problem, baskets):
    rows = zip(problem.database.strata.tolist(), baskets, strict=True)
    return Counter((stratum, item) for stratum, basket in rows for item in basket)


def assert_unlinked_by_moves(problem, pairs, release):
    original = problem.database.to_baskets()
    assert "top" in list_tails(original, pairs)
    assert not list_tails(release, pairs)
    before, after = count_by_stratum(problem, original), count_by_stratum(problem, release)
    assert after <= before
    removal_count = sum(
        len(set(old) - set(new)) for old, new in zip(original, release, strict=True)
    )
    assert (before - after).total() <= 0.05 * removal_count


@pytest.mark.parametrize("max_lift", [None, Fraction(6, 5)])
@pytest.mark.parametrize("seed", range(2))
def test_moves_leave_no_outlier_and_stay_in_strata(seed, max_lift):
    problem, pairs = draw_problem(seed, max_lift=max_lift)
    release = solve_and_check(problem)
    assert_unlinked_by_moves(problem, pairs, release)
    for first, second in pairs:
        rule = frozenset([first]), frozenset([second])
        baskets = list(map(frozenset, release))
        assert not secrecy.find_disclosing_rules(baskets, rule, MIN_SUPPORT, MIN_CONFIDENCE, 3)
        assert not max_lift or secrecy.compute_lift(baskets, rule) <= max_lift


@pytest.mark.parametrize(
    "tuning",
    [
        SAMPLED,
        override(SAMPLED, "multilevel", max_rows=1500),
        override(SHORT, "multilevel", max_rows=2000),
    ],
    ids=["extrapolated", "extrapolated_and_partial", "partial"],
)
def test_sampled_search_stays_in_strata(tuning):
    problem, pairs = draw_problem(3, 4000)
    assert_unlinked_by_moves(problem, pairs, solve_and_check(problem, tuning))


def test_removals_release_only_true_purchases():
    problem, pairs = draw_problem(4, edits="remove")
    release = solve_and_check(problem)
    assert not list_tails(release, pairs)
    rows = zip(problem.database.to_baskets(), release, strict=True)
    assert all(set(new) <= set(old) for old, new in rows)


def test_strata_without_destinations_give_removals():
    problem, pairs = draw_problem(4, stratum_size=1)
    release = solve_and_check(problem)
    assert "top" not in list_tails(release, pairs)
    assert count_by_stratum(problem, release) < count_by_stratum(
        problem, problem.database.to_baskets()
    )


def test_weak_rule_is_still_unlinked():
    baskets = draw_correlated_baskets(5, 40, 1500)
    pairs = select_pairs(baskets)
    assert "top" in list_tails(baskets, pairs)
    result = arhide.sanitize(
        baskets,
        [f"{first} ==> {second}" for first, second in pairs],
        min_support="50%",
        min_confidence="90%",
        allow_weak=True,
        effort="quick",
    )
    assert not list_tails(result.baskets(), pairs)


@pytest.mark.parametrize("item_count", [3, 9, 10, 14])
def test_few_items_get_a_release(item_count):
    baskets = draw_correlated_baskets(6, item_count, 300)
    problem = build_problem(baskets, select_pairs(baskets, 1))
    assert solve_and_check(problem) != baskets


def test_rule_with_lift_near_one_is_hidden_in_bottom_tail():
    rng = random.Random(0)
    baskets = [
        basket + ["milk"] * (rng.random() < 0.7) for basket in draw_correlated_baskets(7, 40, 1000)
    ]
    pairs = [("i03", "milk")]
    assert set(list_tails(solve_and_check(build_problem(baskets, pairs)), pairs)) == {"bottom"}


@pytest.mark.parametrize("max_lift", [None, 1.2, 3])
def test_rare_members_do_not_make_groups_an_outlier(max_lift):
    rng, categories = random.Random(0), draw_correlated_baskets(8, 40, 600)
    pairs = select_pairs(categories)
    baskets = [[f"{category}_{rng.randrange(8)}" for category in row] for row in categories]
    items = sorted({item for basket in baskets for item in basket})
    result = arhide.sanitize(
        baskets,
        [f"category={first} ==> category={second}" for first, second in pairs],
        catalog=polars.DataFrame({"item": items, "category": [item[:3] for item in items]}),
        min_support=MIN_SUPPORT,
        min_confidence=MIN_CONFIDENCE,
        max_lift=max_lift,
        effort="quick",
    )
    release = [{item[:3] for item in basket} for basket in result.baskets()]
    assert not list_tails(release, pairs)
    assert all(any(set(pair) <= basket for basket in release) for pair in pairs)


def test_check_rejects_top_tail():
    problem, pairs = draw_problem(0)
    guarded = replace_requirements(problem, protection="guarded", edits="remove")
    release = run_search(guarded, SHORT, generate_baselines).release
    assert "top" in list_tails(release.to_baskets(), pairs)
    with pytest.raises(HidingError, match="top partners"):
        problem.requirements.check(problem.database, release)


def test_check_rejects_move_across_strata():
    problem, _ = draw_problem(0)
    data = problem.database
    item, lengths = 0, data.compute_lengths()
    source = next(row for row in data.tidlists[item] if lengths[row] > 1)

    def list_failures(is_same_stratum):
        rows = np.flatnonzero((data.strata == data.strata[source]) == is_same_stratum).tolist()
        destination = next(row for row in rows if row not in data.tidlists[item])
        release = data.with_tidlists({item: data.tidlists[item] ^ BitMap([source, destination])})
        return list(problem.requirements.iter_edit_failures(data, release))

    assert not list_failures(is_same_stratum=True)
    assert "rises in a stratum" in list_failures(is_same_stratum=False)[0]


def test_prediction_equals_ridge_regression_on_rows():
    problem, _ = draw_problem(0)
    data = problem.database
    formulation = Formulation(problem, (), SHORT, np.random.default_rng(0))
    constraints = formulation.build_constraints()
    counts = count_itemsets(data, constraints.itemsets).astype(float)
    values, slopes = constraints.predictions.evaluate(counts, np.arange(1))

    prediction = next(group.prediction for group in formulation._groups if group.prediction)
    matrix = np.array([[row in rows for rows in data.tidlists] for row in range(1500)], float)
    centered = matrix - matrix.mean(axis=0)
    predictors, (first, second) = centered[:, prediction.predictors], centered.T[prediction.pair]
    gram = predictors.T @ predictors
    coefficients = np.linalg.solve(gram + 0.05 * np.diag(gram.diagonal()), predictors.T @ second)
    assert values[0] == pytest.approx(first @ predictors @ coefficients, abs=1e-3)
    assert slopes[0, 0, 1:] == pytest.approx(coefficients, abs=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_selected_moves_pay_and_respect_vacancies(seed):
    rng, shape, unmatched_cost = np.random.default_rng(seed), (3, 40), 1.0
    costs, directions = rng.normal(size=shape).astype(np.float32), rng.choice([-1, 1], shape)
    strata = LocalStrata(
        rng.integers(12, size=shape[1]), rng.poisson(0.3, (shape[0], 12)), rng.random(12) < 0.5
    )
    items, rows = select_stratified_moves(costs, directions, strata, unmatched_cost, 10)
    assert len(items) and len(set(rows[items >= 0].tolist())) == (items >= 0).sum()
    vacancies = strata.vacancies.copy()
    for move_items, move_rows in zip(items, rows, strict=True):
        cells = move_items[move_items >= 0], move_rows[move_items >= 0]
        assert costs[cells].sum() - unmatched_cost * directions[cells].sum() < 0
        assert directions[cells].sum() >= 0 or strata.is_covered[strata.of_row[move_rows[0]]]
        np.subtract.at(vacancies, (cells[0], strata.of_row[cells[1]]), directions[cells])
        assert vacancies.min() >= 0  # the descent may apply any prefix


def test_original_decides_whether_data_has_attributes():
    problem, _ = draw_problem(0)
    baskets = problem.database
    table = replace(baskets, attributes=[[0, 1]])

    def has_top_outlier(original, release):
        failures = problem.requirements.iter_rule_failures(original, release)
        return any("top partners" in failure for failure, _ in failures)

    assert has_top_outlier(baskets, table)
    assert not has_top_outlier(table, baskets)
