"""The search through samples, its comparison with baselines, and its phases."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from arhide.errors import HidingError
from arhide.hiding.methods import generate_baselines, get_solver
from arhide.hiding.problem import Problem
from arhide.hiding.search import multilevel
from arhide.hiding.search.annealing import Annealer, CycleBudget, Iteration
from arhide.hiding.search.extrapolation import apply_edit_models, fit_coefficients, fit_edit_models
from arhide.hiding.search.penalties import RuleDistances
from arhide.hiding.search.phases import SampleSearch
from arhide.hiding.search.sampling import draw_uniform_sample
from arhide.hiding.search.solver import run_search
from arhide.model.arrays import to_bitmap, to_rows
from arhide.model.thresholds import Criteria
from tests import oracle
from tests.hiding.search.problems import (
    CRITERIA,
    SAMPLED,
    SHORT,
    create_state,
    draw_problem,
    list_itemsets,
    override,
    replace_requirements,
)


def solve_and_check(problem, tuning):
    release = run_search(problem, tuning, generate_baselines).release
    problem.requirements.check(problem.database, release)
    return release


def count_side_effects(problem, release):
    data = problem.database
    effects = oracle.compute_side_effects(
        data.to_baskets(),
        release.to_baskets(),
        oracle.to_rule_set(map(data.decode_rule, problem.sensitive)),
        min_support=CRITERIA.min_support,
        min_confidence=CRITERIA.min_confidence,
    )
    assert not effects.exposed
    return len(effects.lost) + len(effects.ghost)


@pytest.fixture
def samples(monkeypatch):
    """The row count and the weight of each sample that the search edits."""
    calls, state_class = [], multilevel.SearchState

    def record_sample(sample, *arguments):
        calls.append((sample.current.transaction_count, sample.weight))
        return state_class(sample, *arguments)

    monkeypatch.setattr(multilevel, "SearchState", record_sample)
    return calls


@pytest.mark.parametrize("max_rows", [600, 10_000])
@pytest.mark.parametrize(
    "options",
    [
        {"edits": "remove"},
        {"edits": "replace"},
        {"edits": "any", "has_groups": True},
        {"edits": "move", "max_lift": Fraction(6, 5)},
    ],
)
def test_extrapolated_edits_give_feasible_release(samples, options, max_rows):
    problem = draw_problem(0, 3000, protection="guarded", **options)
    solve_and_check(problem, override(SAMPLED, "multilevel", max_rows=max_rows))
    row_counts, weights = zip(*samples, strict=True)
    assert weights[0] > 1 and weights[-1] == 1
    assert max(row_counts) < 1.2 * max_rows
    assert (row_counts[-1] == 3000) == (max_rows > 3000)


def test_small_deficit_in_many_rows_uses_only_stratified_samples(samples):
    problem = draw_problem(0, 3000, protection="guarded")
    solve_and_check(problem, override(SHORT, "multilevel", max_rows=1500))
    assert all(row_count < 1500 and weight == 1 for row_count, weight in samples)


def test_infeasible_problem_terminates_on_samples():
    problem = draw_problem(0, 3000, protect=range(9))
    with pytest.raises(HidingError, match="none of its items may be edited"):
        solve_and_check(
            problem,
            override(
                override(SAMPLED, "multilevel", max_rows=600), "annealing", max_stall_iterations=2
            ),
        )


def test_extrapolation_reproduces_count_changes_of_sample():
    problem = draw_problem(1, 20_000, protection="guarded")
    data = problem.database
    state, rules, rng = create_state(problem, weight=10)
    sample = draw_uniform_sample(data, data, 1, rng)._replace(
        original=state.original, current=state.data
    )
    initial_counts = state.counts.copy()
    annealer = Annealer(state, rules, problem.requirements, SHORT, rng)
    annealer.reset_variables(edit_cost=0.01, mean_deficit=100)
    annealer.run_cycle(Iteration(20), CycleBudget.from_length(10))
    models = list(fit_edit_models(sample, state, np.arange(5), "remove", SHORT, rng))
    release = apply_edit_models(data, data, models, "remove")
    changes = [release.count(items) for items in list_itemsets(state.objective)] - initial_counts
    expected = state.counts - initial_counts
    assert np.abs(changes - expected).max() < 0.15 * np.abs(expected).max()
    assert release.compute_lengths().min() > 0


def test_fitted_edit_rate_is_unbiased_when_rows_sum_many_costs():
    rng = np.random.default_rng(0)
    densities = rng.random(3000)
    incidence = (rng.random((2000, 3000)) < densities).astype(np.float32)
    incidence[0] = 1
    labels, costs = rng.random(3000) < 0.6 * densities**3, np.append(0, -np.ones(1999))
    tuning = replace(SHORT.extrapolation, cost_terms_per_row=2000)
    coefficients = fit_coefficients(incidence, costs, labels, np.ones(3000), tuning)
    probabilities = 1 / (1 + np.exp(-coefficients @ incidence))
    assert probabilities.sum() == pytest.approx(labels.sum(), rel=0.05)


def repeat_rows(problem, factor):
    data = problem.database
    copies = (to_rows(rows)[:, None] * factor + np.arange(factor) for rows in data.tidlists)
    repeated = replace(
        data,
        transaction_count=factor * data.transaction_count,
        tidlists=[to_bitmap(rows.ravel()) for rows in copies],
    )
    frequent = problem.frequent.with_counts(problem.frequent.counts * factor)
    return Problem(repeated, frequent, problem.requirements)


def test_repeating_every_row_adds_no_side_effects():
    small_total = repeated_total = 0
    for problem in map(draw_problem, range(3)):
        small_total += count_side_effects(problem, solve_and_check(problem, SHORT))
        repeated = repeat_rows(problem, 20)
        repeated_total += count_side_effects(repeated, solve_and_check(repeated, SAMPLED))
    assert repeated_total <= small_total + 1


@pytest.mark.parametrize(
    ("tuning", "row_count"),
    [(SHORT, 150), (SAMPLED, 1500), (override(SHORT, "objective", max_rules=20), 150)],
)
def test_minimal_is_no_worse_than_brda_with_disabled_objective(monkeypatch, tuning, row_count):
    def compute_zero_penalty(rules, width):
        return 0.0, np.zeros(len(rules.itemset), np.float32)

    monkeypatch.setattr(RuleDistances, "compute_penalty", compute_zero_penalty)
    for seed in range(6):
        problem = draw_problem(seed, row_count)
        baseline = count_side_effects(problem, get_solver("brda").solve(problem).release)
        assert count_side_effects(problem, solve_and_check(problem, tuning)) <= baseline


def test_every_phase_runs_and_none_worsens_incumbent(monkeypatch):
    names = ["_construct_solution", "_try_baselines", "_anneal", "_iterate_perturbations"]
    is_no_worse = {}

    def wrap_phase(name):
        run_phase = getattr(SampleSearch, name)

        def record_phase(self, *arguments, **keywords):
            previous = self.incumbent
            run_phase(self, *arguments, **keywords)
            sort_key = self._compute_sort_key
            is_no_worse[name] = sort_key(self.incumbent) <= sort_key(previous)

        return record_phase

    for name in names:
        monkeypatch.setattr(SampleSearch, name, wrap_phase(name))
    problem = draw_problem(4, 200, hide_by="support")
    problem = replace_requirements(problem, criteria=Criteria("0.1", "0.3"))
    solve_and_check(problem, replace(SHORT, effort=5))
    assert is_no_worse == dict.fromkeys(names, True)
