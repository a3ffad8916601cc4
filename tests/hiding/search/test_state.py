"""The search's incremental counts, edit costs and constraints, compared with brute force."""

from fractions import Fraction

import numpy as np
import pytest
from pyroaring import BitMap

from arhide.hiding.search import objective
from arhide.hiding.search.annealing import Annealer, Iteration
from arhide.hiding.search.constraints import Tier
from arhide.hiding.search.neighbourhoods import NeighbourhoodSampler
from arhide.hiding.search.sampling import draw_uniform_sample
from arhide.hiding.search.state import SearchState
from arhide.hiding.search.subproblem import FORBIDDEN_COST, Subproblem
from arhide.model.thresholds import Criteria
from tests.hiding.search.problems import (
    SHORT,
    count_naively,
    create_state,
    create_tracker,
    draw_problem,
    override,
    replace_requirements,
    to_item_sets,
)


@pytest.mark.parametrize("weight", [1, 3])
@pytest.mark.parametrize(
    ("edits", "has_groups"),
    [("remove", False), ("any", False), ("replace", False), ("move", False), ("any", True)],
)
def test_incremental_counts_equal_recount(edits, has_groups, weight):
    problem = draw_problem(1, 150, edits, has_groups, protection="guarded")
    state, rules, rng = create_state(problem, weight)
    annealer = Annealer(state, rules, problem.requirements, SHORT, rng)
    annealer.reset_variables(edit_cost=0.01, mean_deficit=10)
    initial_counts = state.counts.copy()
    initial_sample_counts = count_naively(to_item_sets(state.data), state.objective)
    assert (initial_counts == count_naively(to_item_sets(problem.database), state.objective)).all()

    def check_counts():
        rows = to_item_sets(state.data)
        changes = count_naively(rows, state.objective) - initial_sample_counts
        assert (state.counts == initial_counts + weight * changes).all()
        assert state.row_lengths.tolist() == [len(row - {*state.data.groups}) for row in rows]

    snapshots = []
    for temperature in (8, 4, 2, 1):
        annealer.run_iteration(Iteration(temperature, is_repair=temperature == 1))
        snapshots.append(annealer.take_snapshot())
        check_counts()
    assert state.count_edits()
    for snapshot in snapshots:
        annealer.restore_snapshot(snapshot, edit_cost=0.01)
        check_counts()
        assert annealer.take_snapshot().score == snapshot.score


@pytest.mark.parametrize("edits", ["remove", "any", "replace"])
def test_edit_cost_equals_marginal_cost_of_count_changes(edits):
    problem = draw_problem(2, 120, edits)
    state, _, rng = create_state(problem)
    objective, rows = state.objective, to_item_sets(state.data)
    sampler = NeighbourhoodSampler(state, problem.requirements, SHORT.neighbourhood, rng)
    neighbourhood, _ = sampler.draw_neighbourhood([], [0, 1, 3], row_count=25)
    neighbourhood = neighbourhood._replace(rows=BitMap(range(25)))
    marginal_costs = rng.integers(-50, 50, len(state.counts)).astype(float)
    subproblem = Subproblem(state, neighbourhood, np.ones(len(marginal_costs), bool))
    costs = subproblem.compute_edit_costs(marginal_costs, edit_cost=0.5)

    for item_index, item in enumerate(neighbourhood.items.tolist()):
        for row_index, row in enumerate(rows[:25]):
            edited, is_allowed = row ^ {item}, len(row) > 1 if item in row else edits == "any"
            if edits == "replace":
                [values] = (set(values) for values in state.data.attributes if item in values)
                edited, is_allowed = row - values | {item}, item not in row
            cost = costs[item_index, row_index]
            assert is_allowed == (cost < FORBIDDEN_COST / 2)
            if is_allowed:
                expected = count_naively([edited], objective) - count_naively([row], objective)
                assert cost == marginal_costs @ expected + 0.5 * len(row ^ edited)
                batch = subproblem.build_batch(np.array([item_index]), np.array([row_index]))
                count_changes, _ = subproblem.evaluate_batch(batch)
                assert (count_changes == expected).all()


@pytest.mark.parametrize(
    "options",
    [
        {"protection": "guarded"},
        {"protection": "guarded", "hide_by": "either"},
        {"hide_extensions": True, "hide_by": "confidence"},
        {"max_lift": Fraction(3, 2)},
    ],
)
def test_constraints_are_equivalent_to_requirements(options):
    outcomes = set()
    for seed in range(4):
        problem = draw_problem(seed, 100, **options)
        rng, data, tracker = np.random.default_rng(seed), problem.database, create_tracker(problem)
        victims = {rule.consequent[0] for rule in problem.sensitive}
        supporting = BitMap.union(*(data.compute_cover(rule.items) for rule in problem.sensitive))
        for fraction in np.linspace(0, 1, 9):
            edited = BitMap(row for row in supporting if rng.random() < fraction)
            release = data.with_tidlists({item: data.tidlists[item] - edited for item in victims})
            tracker.track_release(release)
            tiers = tracker.objective.constraints.tier[tracker.find_violated_constraints()]
            has_failure = any(problem.requirements.iter_rule_failures(data, release))
            assert (tiers < Tier.HIDING_MARGIN).any() == has_failure
            outcomes.add(has_failure)
    assert outcomes == {True, False}


def test_weights_of_sampled_rules_sum_to_rule_count():
    problem = draw_problem(3, 300, edits="any")
    problem = replace_requirements(problem, sensitive_rules=problem.sensitive[:1])
    rule_count = len(create_tracker(problem).objective.rules.itemset)
    tuning = override(
        SHORT, "objective", max_rules=rule_count // 4, max_affected_rules=0, itemsets_per_length=12
    )
    samples = [create_tracker(problem, tuning, seed).objective.rules for seed in range(30)]
    assert all(rules.is_sampled and len(rules.itemset) < rule_count / 2 for rules in samples)
    assert np.mean([rules.weight.sum() for rules in samples]) == pytest.approx(rule_count, 0.15)


@pytest.mark.parametrize("seed", range(3))
def test_merging_rules_preserves_side_effects_under_removals(monkeypatch, seed):
    problem = replace_requirements(draw_problem(seed, 300), criteria=Criteria("0.1", "0.25"))
    rng, data = np.random.default_rng(seed), problem.database
    merged = create_tracker(problem)
    monkeypatch.setattr(objective, "_merge_support_bound_rules", lambda rules, *_: rules)
    unmerged = create_tracker(problem)
    assert len(merged.objective.rules.itemset) < len(unmerged.objective.rules.itemset)
    assert not merged.objective.rules.is_sampled
    sample, outcomes = draw_uniform_sample(data, data, 1, rng), set()
    for fraction in np.linspace(0, 0.6, 12):
        tidlists = [
            BitMap(row for row in rows if rng.random() >= fraction) for rows in data.tidlists
        ]
        states = [
            SearchState(sample, tracker.objective, tracker.counts) for tracker in (unmerged, merged)
        ]
        for state in states:
            state.set_tidlists(dict(enumerate(tidlists)))
        assert states[0].count_side_effects() == states[1].count_side_effects()
        outcomes.add(states[0].count_side_effects())
    assert len(outcomes) > 3
