"""The search and its lower bound, compared with every release of tiny problems."""

from functools import cache
from itertools import product

import pytest

import arhide
from tests import exhaustive, oracle
from tests.exhaustive import draw_tiny_problem


def solve_problem(problem, edits="remove", **options):
    data = problem.baskets
    if edits == "replace":
        data = arhide.read(exhaustive.to_table(data), layout="table")
    options |= {"protection": "minimal", "edits": edits, **problem.thresholds}
    return arhide.sanitize(data, problem.sensitive_texts, **options)


@cache
def solve_quickly(seed, edits):
    """Return a tiny problem, and the report of a quick search on it."""
    problem = draw_tiny_problem(seed, (4, 5) if edits == "any" else (5, 8), edits == "replace")
    return problem, solve_problem(problem, edits, effort="quick").report


def compute_cost(problem, release):
    """Return lost + ghost and the edit count, or None if a sensitive rule is exposed."""
    effects = oracle.compute_side_effects(
        problem.baskets, release, problem.sensitive, **problem.thresholds
    )
    edits = oracle.count_edits(problem.baskets, release)
    cost = len(effects.lost) + len(effects.ghost), edits["removed"] + edits["inserted"]
    return None if effects.exposed else cost


@pytest.mark.parametrize("seed", range(4))
def test_vectorized_optimum_equals_naive_enumeration(seed):
    problem = draw_tiny_problem(seed, row_range=(4, 4))
    releases = product(*(oracle.iter_subsets(row) for row in problem.baskets))
    costs = (compute_cost(problem, release) for release in releases)
    assert exhaustive.find_optimum(problem) == min(filter(None, costs))


@pytest.mark.parametrize(
    ("edits", "row_range", "problem_count", "min_fraction"),
    [("remove", (6, 9), 20, 0.85), ("replace", (5, 8), 8, 0.5), ("any", (4, 5), 8, 0.4)],
)
def test_search_usually_reaches_optimum(edits, row_range, problem_count, min_fraction):
    pairs = []
    for seed in range(1000, 1000 + problem_count):
        problem = draw_tiny_problem(seed, row_range, is_table=edits == "replace")
        cost = compute_cost(problem, solve_problem(problem, edits).baskets())
        pairs.append((cost, exhaustive.find_optimum(problem, edits)))
    assert all(cost >= optimum for cost, optimum in pairs)
    assert sum(cost[0] == optimum[0] for cost, optimum in pairs) >= min_fraction * problem_count
    assert sum(cost == optimum for cost, optimum in pairs) >= min_fraction * problem_count / 2


@pytest.mark.parametrize("edits", ["remove", "replace", "any"])
def test_no_release_loses_fewer_rules_than_lower_bound(edits):
    lower_bounds = []
    for seed in range(15):
        problem, report = solve_quickly(seed, edits)
        lost, _, _ = exhaustive.evaluate_feasible_releases(problem, edits)
        lower_bounds.append(report.method_metrics["floor"])
        assert lower_bounds[-1] <= lost.min()
    assert any(lower_bounds)


def test_report_states_lower_bound(run_cli, write_file):
    """`a ==> b c` and `b ==> a c` cannot be stronger than the sensitive rule."""
    write_file("data.dat", "a b c x4 / c x6")
    write_file("rules.txt", "a b ==> c")
    command = "sanitize data.dat --sensitive rules.txt --min-count 2 -c 0.8 --protection minimal"
    assert "Any release must lose at least 2 rules" in " ".join(run_cli(command).stderr.split())


def test_report_claims_optimality_only_at_lower_bound():
    outcomes = set()
    for seed in range(15):
        _, report = solve_quickly(seed, "remove")
        is_at_bound = report.lost + report.ghost == report.method_metrics["floor"]
        claims_optimality = "no other side effect" in " ".join(map(str, report.notes))
        assert claims_optimality == (is_at_bound and report.lost > 0)
        outcomes.add(is_at_bound)
    assert outcomes == {True, False}
