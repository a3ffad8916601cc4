"""Large-neighbourhood search under a falling temperature.

An *iteration* draws a neighbourhood and runs a descent on it. A *cycle* is a series of iterations
that lowers the temperature, and then repairs feasibility. This is deterministic annealing: the
temperature is the width over which the penalties are smoothed, and no step goes uphill.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from arhide.hiding.requirements import Requirements
from arhide.hiding.search.constraints import FIRST_EXTRA, LinearConstraints
from arhide.hiding.search.descent import Descent, DescentVariables, Lagrangian
from arhide.hiding.search.neighbourhoods import NeighbourhoodSampler
from arhide.hiding.search.penalties import RuleDistances
from arhide.hiding.search.state import SearchState
from arhide.hiding.search.subproblem import Neighbourhood, Subproblem
from arhide.hiding.search.tuning import Tuning
from arhide.model.arrays import Bools, Floats, Ints, find_run_starts, sum_by_index
from arhide.model.database import Database
from arhide.model.itemset_rows import unpad_itemsets
from arhide.model.rule import Rule

# Work estimates the processor time, in nanoseconds, from the sizes of arrays. A budget in work,
# unlike one in clock time, gives the same result on every machine.
_WORK_PER_STEP = 130_000
_WORK_PER_RULE = 12  # or per constraint
_WORK_PER_INCIDENCE_CELL = 0.4
_WORK_PER_ITEM_CELL = 4
_WORK_PER_MOVE_CELL = 30  # of pairing removals with insertions in their strata
_SETUP_STEPS = 4  # building a subproblem takes as long as this many steps on it

_MAX_CONDITION_WEIGHT = 1e12  # keeps the weights finite
_VIOLATED_PRIORITY, _FOCUS_PRIORITY = 2, 1  # added to a random priority below 1


class Iteration(NamedTuple):
    """The settings of one iteration."""

    temperature: float
    is_repair: bool = False  # satisfy the constraints at any cost
    is_conservative: bool = False  # insert nothing; choose other items only for side effects
    focus: int | None = None  # the constrained rule to select next after the violated ones
    tabu_items: Sequence[int] = ()  # may not be removed


class CycleBudget(NamedTuple):
    """A cycle ends when it has spent `work`, within bounds on its number of iterations."""

    min_iterations: int
    max_iterations: float
    work: float

    @classmethod
    def from_length(cls, iteration_count: int) -> CycleBudget:
        return cls(iteration_count, iteration_count, math.inf)


class Score(NamedTuple):
    violation_count: int
    side_effects: float  # among the tracked rules
    edit_count: int
    unmatched_count: int  # of the removals that should be moves, but have no destination

    @property
    def loss_per_edit(self) -> float:
        return self.side_effects / max(1, self.edit_count)


class Snapshot(NamedTuple):
    """A solution, with the dual variables from which the search can continue."""

    score: Score
    data: Database
    multipliers: Floats
    condition_weights: Floats


class Annealer:
    """Runs iterations and cycles on a `SearchState`.

    It owns the multipliers and the condition weights. A constraint targets the condition that is
    nearest to false, and a weight above 1 makes a condition look that many times further.
    """

    def __init__(
        self,
        state: SearchState,
        constrained_rules: Sequence[Rule],
        requirements: Requirements,
        tuning: Tuning,
        rng: np.random.Generator,
    ) -> None:
        self.state, self.constrained_rules = state, constrained_rules
        self._tuning, self._rng = tuning.annealing, rng
        self._descent_tuning, self._max_selected = tuning.descent, tuning.neighbourhood.item_count
        self._base_iterations = tuning.budget.base_iterations
        self.sampler = NeighbourhoodSampler(state, requirements, tuning.neighbourhood, rng)
        self.work = 0.0  # spent so far
        self.initial_deficits: Floats = np.empty(0)  # of each constrained rule
        self._condition_weights: Floats = np.ones((0, 0))
        self._variables = DescentVariables(tuning.edit_cost.base, np.empty(0), batch_size=1)
        self.extend_variables()

    def reset_variables(self, edit_cost: float, mean_deficit: float) -> None:
        """Set the cost of an edit, and start the multipliers and the batch size afresh."""
        multipliers = np.full(len(self._variables.multipliers), edit_cost)
        batch_size = max(1, mean_deficit / self._descent_tuning.max_steps)
        self._variables = DescentVariables(edit_cost, multipliers, batch_size)

    def extend_variables(self) -> None:
        """Add multipliers, condition weights and deficits for the objective's new constraints."""
        constraints, variables = self.state.objective.constraints, self._variables
        new_count = len(constraints) - len(variables.multipliers)
        new_multipliers = np.full(new_count, variables.edit_cost)
        variables.multipliers = np.append(variables.multipliers, new_multipliers)
        old_weights, weights = self._condition_weights, np.ones(constraints.sign.shape)
        weights[FIRST_EXTRA:] = self._tuning.extra_condition_weight
        weights[: len(old_weights), : old_weights.shape[1]] = old_weights
        self._condition_weights = weights
        if (known_count := len(self.initial_deficits)) < len(self.constrained_rules):
            new_deficits = self.compute_deficits()[known_count:]
            self.initial_deficits = np.append(self.initial_deficits, new_deficits)

    def prefer_condition(self, mask: Bools, condition: int) -> None:
        """Make the constraints in `mask` target `condition`, unless it is far harder to reach."""
        weight = self._tuning.avoided_condition_weight
        weights = self._condition_weights = self._condition_weights.copy()  # snapshots share it
        weights[:FIRST_EXTRA, mask] = weight
        weights[FIRST_EXTRA:, mask] = weight * self._tuning.extra_condition_weight
        weights[condition, mask] = 1

    def compute_deficits(self) -> Floats:
        """Return each constrained rule's largest violation, in rows, or 0 if it has none."""
        violated, deficits = self.find_violated_constraints(), np.zeros(len(self.constrained_rules))
        rule_indices = self.state.objective.constraints.rule_index[violated.indices]
        np.maximum.at(deficits, rule_indices, violated.violation)
        return deficits

    def find_violated_constraints(self) -> LinearConstraints:
        return self._linearize_constraints(max_slack=0)

    def select_active_constraints(
        self, temperature: float, *, with_reserves: bool = True
    ) -> LinearConstraints:
        """Return the tightest constraints of each constrained rule, by rule and tightest first."""
        tuning, constraints = self._tuning, self.state.objective.constraints
        self.work += _WORK_PER_RULE * len(constraints)
        max_change = max(
            float(self.initial_deficits.max()),
            self._variables.batch_size * self._descent_tuning.max_steps,
        )
        near = self._linearize_constraints(max_change + temperature + tuning.rule_radius)
        if with_reserves:
            reserves = constraints.reserve[near.indices] / self.state.weight
            near = near._replace(violation=near.violation + reserves)
        order, ranks = constraints.rank_within_rules(near.indices, near.violation)
        return near.select(order[ranks < tuning.constraints_per_rule])

    def take_snapshot(self) -> Snapshot:
        state = self.state
        violation_count = len(self.find_violated_constraints().indices)
        if state.row_lengths.min() < 1:  # undoing an insertion can empty a row
            violation_count = len(state.objective.constraints) + 1
        counts = state.count_side_effects(), state.count_edits(), state.count_unmatched_removals()
        score = Score(violation_count, *counts)
        return Snapshot(score, state.data, self._variables.multipliers, self._condition_weights)

    def restore_snapshot(self, snapshot: Snapshot, edit_cost: float) -> None:
        self.state.restore_data(snapshot.data)
        self._variables.edit_cost, self._variables.multipliers = edit_cost, snapshot.multipliers
        self._condition_weights = snapshot.condition_weights
        self.extend_variables()

    def run_cycle(self, first: Iteration, budget: CycleBudget) -> None:
        """Cool from the temperature of `first`, slowly at the start, then repair feasibility."""
        ratio = self._tuning.min_temperature / first.temperature
        initial_work, iteration_count, progress = self.work, 0, 0.0
        while progress < 1:
            # Rounded, because processors differ in the last bits of a power.
            temperature = float(f"{first.temperature * ratio ** (progress * progress):.3g}")
            self.run_iteration(first._replace(temperature=temperature))
            iteration_count += 1
            work_fraction = (self.work - initial_work) / budget.work
            progress = max(
                iteration_count / budget.max_iterations,
                min(work_fraction, iteration_count / budget.min_iterations),
            )
        self.repair_feasibility(first.focus)

    def repair_feasibility(self, focus: int | None = None) -> None:
        """Raise the multipliers of violated constraints until none is left or progress stalls."""
        tuning = self._tuning
        best_total = previous_total = math.inf  # of the violations
        # A cycle with a focus is one of many attempts, so it gives up sooner.
        max_stall_count = tuning.max_stall_iterations if focus is None else self._base_iterations
        stall_count, max_stall_count = 0, max_stall_count + len(self.constrained_rules)
        while previous_total and stall_count < max_stall_count:
            self.run_iteration(Iteration(tuning.min_temperature, is_repair=True, focus=focus))
            violated = self.find_violated_constraints()
            total = float(violated.violation.sum())
            if total >= previous_total:
                self._switch_conditions(violated)
            previous_total, stall_count = total, stall_count + 1
            if total < (1 - tuning.min_progress) * best_total:
                best_total, stall_count = total, 0

    def run_iteration(self, iteration: Iteration) -> None:
        """Descend on a neighbourhood of some constrained rules, violated ones first."""
        temperature = iteration.temperature
        rules = self._select_near_rules(temperature)
        constraints = self.select_active_constraints(
            temperature, with_reserves=not iteration.is_repair
        )
        rule_indices = self.state.objective.constraints.rule_index[constraints.indices]
        run_starts = find_run_starts(rule_indices)
        tightest = dict(zip(rule_indices[run_starts].tolist(), run_starts.tolist(), strict=True))

        priorities = self._rng.random(len(self.constrained_rules))
        tolerance = 0 if iteration.is_repair else temperature
        priorities[rule_indices[constraints.violation > tolerance]] += _VIOLATED_PRIORITY
        if iteration.focus is not None:
            priorities[iteration.focus] += _FOCUS_PRIORITY
        selected = np.argsort(-priorities, kind="stable")[: self._max_selected].tolist()

        targets = [self._find_target(index, constraints, tightest.get(index)) for index in selected]
        items, selected_count = self.sampler.draw_items(
            (target.items for target in targets), self._score_items(rules, iteration)
        )
        if not items:
            return
        selected, targets = selected[:selected_count], targets[:selected_count]
        deficits = np.maximum(self.initial_deficits, 1)
        np.maximum.at(deficits, rule_indices, constraints.violation)
        deficits = deficits[selected]
        neighbourhood, fractions = self.sampler.draw_neighbourhood(
            [target.row_itemset for target in targets],
            items,
            self.sampler.compute_row_count(items, float(deficits.max())),
        )
        neighbourhood = neighbourhood._replace(tabu_items=iteration.tabu_items)
        if iteration.is_conservative and neighbourhood.edit_kind == "any":
            neighbourhood = neighbourhood._replace(edit_kind="remove")

        # A fraction of a rule's rows should remove about that fraction of its deficit. Removing
        # all of it there would take expensive edits, while other rows have cheap ones.
        quotas = np.zeros(len(self.constrained_rules))
        quotas[selected] = np.where(fractions < 1, 1 + fractions * deficits, np.inf)
        self._run_descent(neighbourhood, rules, constraints, quotas, iteration)

    def _linearize_constraints(self, max_slack: float) -> LinearConstraints:
        """Return the constraints that are violated, or satisfied by less than `max_slack`."""
        state = self.state
        indices, values = state.find_near_constraints(max_slack)
        weights = self._condition_weights[:, indices]
        return LinearConstraints.from_constraints(
            state.objective.constraints,
            indices,
            state.counts,
            values,
            weights,
            self._tuning.min_progress,
        )

    def _switch_conditions(self, violated: LinearConstraints) -> None:
        """Retarget each of `violated` whose multiplier exceeds the total weight of all rules.

        No cost prevents such a constraint's edits, so its target condition is out of reach.
        """
        total_rule_weight = max(1.0, float(self.state.objective.rules.weight.sum()))
        stuck = violated.select(self._variables.multipliers[violated.indices] > total_rule_weight)
        weights, multipliers = self._condition_weights.copy(), self._variables.multipliers.copy()
        weights[stuck.condition, stuck.indices] *= self._tuning.avoided_condition_weight
        weights[:, stuck.indices] /= weights[:, stuck.indices].min(axis=0)
        multipliers[stuck.indices] = self._variables.edit_cost
        self._condition_weights = np.minimum(weights, _MAX_CONDITION_WEIGHT)
        self._variables.multipliers = multipliers

    def _select_near_rules(self, temperature: float) -> RuleDistances:
        """Return the tracked rules whose status one iteration could change."""
        tuning, rules = self._tuning, self.state.compute_rule_distances()
        self.work += _WORK_PER_STEP + _WORK_PER_RULE * len(rules.itemset)
        violation, radius = rules.violation, temperature + tuning.rule_radius
        is_near = (violation > -radius) & (violation < tuning.max_violation_factor * radius)
        return rules.select(np.flatnonzero(is_near))

    def _find_target(
        self, rule_index: int, constraints: LinearConstraints, tightest: int | None
    ) -> _Target:
        """Return where to edit for a constrained rule, given its `tightest` of `constraints`."""
        items, objective = self.constrained_rules[rule_index].items, self.state.objective
        if tightest is None:
            return _Target(items, items)
        padded = objective.itemsets[constraints.itemsets[:2, tightest]]
        itemset, antecedent = unpad_itemsets(padded, objective.padding)
        must_fall = constraints.slopes[0, tightest] > 0
        row_itemset = itemset if must_fall or not antecedent else antecedent
        return _Target(sorted({*items, *itemset}), row_itemset)

    def _score_items(self, rules: RuleDistances, iteration: Iteration) -> Floats:
        """Return, for each item, the sum of the penalty's slopes over the rules that contain it."""
        objective, (_, slopes) = self.state.objective, rules.compute_penalty(iteration.temperature)
        if iteration.is_conservative:
            slopes = slopes * (rules.violation > 0)
        by_itemset = sum_by_index(rules.itemset, slopes, len(objective.itemsets))
        by_entry = by_itemset[objective.entry_itemset]
        return sum_by_index(objective.entry_item, by_entry, objective.padding)

    def _run_descent(
        self,
        neighbourhood: Neighbourhood,
        rules: RuleDistances,
        constraints: LinearConstraints,
        quotas: Floats,
        iteration: Iteration,
    ) -> None:
        """`quotas` has the violation to remove for each selected constrained rule, and else 0."""
        if not neighbourhood.rows:
            return
        state = self.state
        is_affected = state.objective.find_overlapping([*neighbourhood.items, *state.data.groups])
        rules = rules.select(np.flatnonzero(is_affected[rules.itemset]))
        constraints = constraints.select(is_affected[constraints.itemsets].any(axis=0))
        constraints = constraints.add_predictions(state.objective.constraints, state.counts)
        is_relevant = np.zeros(len(is_affected), bool)
        for indices in (rules.itemset, rules.antecedent, constraints.itemsets):
            is_relevant[indices] = True
        subproblem = Subproblem(state, neighbourhood, is_relevant)
        new_indices = np.cumsum(is_relevant) - 1
        lagrangian = self._build_lagrangian(rules, constraints, new_indices, quotas, iteration)
        descent = Descent(
            subproblem,
            lagrangian,
            self._variables,
            self._descent_tuning,
            self._rng,
            is_repair=iteration.is_repair,
        )
        step_count = descent.run_steps()
        state.apply_change(subproblem.to_change())
        self.work += _estimate_work(subproblem, len(rules.itemset), step_count)

    def _build_lagrangian(
        self,
        rules: RuleDistances,
        constraints: LinearConstraints,
        new_indices: Ints,
        quotas: Floats,
        iteration: Iteration,
    ) -> Lagrangian:
        """Choose the smoothing widths, and renumber the itemsets by `new_indices`."""
        tuning, counts, temperature = self._tuning, self.state.counts, iteration.temperature
        rule_indices = self.state.objective.constraints.rule_index[constraints.indices]
        quotas = quotas[rule_indices]

        deferred = np.maximum(constraints.violation - quotas, 0) * (quotas > 0)

        # The count of a rule that is rarer than the constrained rules varies less, so it gets a
        # smaller width.
        mean_count = counts[constraints.itemsets[0]].sum() / max(1, len(quotas))
        relative_counts = np.minimum(1, np.maximum(counts[rules.itemset], 0) / max(1, mean_count))
        rule_widths = np.maximum(tuning.min_temperature, temperature * np.sqrt(relative_counts))
        return Lagrangian(
            rules._replace(
                itemset=new_indices[rules.itemset], antecedent=new_indices[rules.antecedent]
            ),
            rule_widths.astype(np.float32),
            constraints._replace(
                itemsets=new_indices[constraints.itemsets],
                violation=constraints.violation - deferred,
            ),
            max(1.0, temperature),
            is_selected=quotas > 0,
        )


class _Target(NamedTuple):
    """Edits for a constrained rule are made to `items`, in rows that contain `row_itemset`."""

    items: Sequence[int]
    row_itemset: Sequence[int]


def _estimate_work(subproblem: Subproblem, rule_count: int, step_count: int) -> float:
    """Return the work of building `subproblem` and of taking `step_count` steps on it."""
    row_count = len(subproblem.rows)
    item_cell_count = (len(subproblem.items) + step_count * subproblem.variable_count) * row_count
    step_work = _WORK_PER_STEP + _WORK_PER_INCIDENCE_CELL * subproblem.cell_count
    if subproblem.strata:
        step_work += _WORK_PER_MOVE_CELL * subproblem.directions.size
    return (
        (_SETUP_STEPS + step_count) * step_work
        + _WORK_PER_RULE * step_count * rule_count
        + _WORK_PER_ITEM_CELL * item_cell_count
    )
