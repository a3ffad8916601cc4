"""Primal-dual descent on one subproblem: batches of edits alternate with multiplier updates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from arhide.hiding.search.constraints import LinearConstraints
from arhide.hiding.search.moves import select_moves, select_stratified_moves
from arhide.hiding.search.penalties import RuleDistances, compute_constraint_penalty
from arhide.hiding.search.subproblem import Batch, Subproblem, find_most_negative
from arhide.hiding.search.tuning import DescentTuning
from arhide.model.arrays import Bools, Floats, Ints, sum_by_index

_MAX_MULTIPLIER = 1e12  # keeps the multiplier of an unsatisfiable constraint finite


@dataclass
class DescentVariables:
    """The variables that persist from one subproblem to the next."""

    edit_cost: float  # in side effects
    multipliers: Floats  # of each constraint, in side effects per transaction of violation
    batch_size: float  # the number of edits to try at once


class Lagrangian(NamedTuple):
    """The function that a descent minimises, over the itemsets of its subproblem."""

    rules: RuleDistances
    rule_widths: Floats  # the smoothing width of each rule's penalty
    constraints: LinearConstraints
    constraint_width: float
    is_selected: Bools  # the constraints for which the neighbourhood was drawn


class Descent:
    """Applies the cheapest edits in batches, and accepts a batch only if the Lagrangian falls.

    After each step, the multiplier of a violated constraint rises, and that of a constraint with
    slack falls. If `is_repair`, feasibility comes first: they rise at the full rate and never fall.
    """

    def __init__(
        self,
        subproblem: Subproblem,
        lagrangian: Lagrangian,
        variables: DescentVariables,
        tuning: DescentTuning,
        rng: np.random.Generator,
        *,
        is_repair: bool,
    ) -> None:
        self._subproblem, self._lagrangian, self._variables = subproblem, lagrangian, variables
        self._tuning, self._is_repair = tuning, is_repair
        self._violation = lagrangian.constraints.violation
        self._multipliers = variables.multipliers[lagrangian.constraints.indices]
        # Random factors on the costs break ties between rows, and 0 excludes a row.
        noise = tuning.cost_noise * rng.random(len(subproblem.rows))
        self._row_factors = (1 + noise).astype(np.float32)
        self._set_rules(lagrangian.rules, *lagrangian.rules.compute_penalty(lagrangian.rule_widths))

    def run_steps(self) -> int:
        """Descend until the step limit, or until stalled and feasible. Return the step count."""
        lagrangian, step_count, stall_count = self._lagrangian, 0, 0
        tolerance = 0 if self._is_repair else lagrangian.constraint_width
        while step_count < self._tuning.max_steps:
            if stall_count > 1 and not (self._violation > tolerance)[lagrangian.is_selected].any():
                break
            stall_count = 0 if self._take_step() else stall_count + 1
            step_count += 1
            self._update_multipliers()
        multipliers = self._variables.multipliers.copy()  # snapshots share the old array
        multipliers[lagrangian.constraints.indices] = self._multipliers
        self._variables.multipliers = multipliers
        return step_count

    def _take_step(self) -> bool:
        """Apply one batch of edits, with a backtracking search on its size. Return success."""
        subproblem, variables, tuning = self._subproblem, self._variables, self._tuning
        constraints = self._lagrangian.constraints
        constraint_penalty, slopes = self._compute_constraint_penalty(self._violation)
        constraint_costs = sum_by_index(
            constraints.itemsets.ravel(),
            (constraints.slopes * slopes).ravel(),
            subproblem.itemset_count,
        )
        marginal_costs = self._rule_costs + constraint_costs
        costs = subproblem.compute_edit_costs(marginal_costs, variables.edit_cost)
        costs *= self._row_factors
        max_count = int(variables.batch_size) + tuning.max_batch_trials
        if subproblem.strata:
            unmatched_cost = tuning.unmatched_cost * variables.edit_cost
            items, rows = select_stratified_moves(
                costs, subproblem.directions, subproblem.strata, unmatched_cost, max_count
            )
        elif subproblem.edit_kind == "move":
            items, rows = select_moves(costs, subproblem.directions, max_count)
        else:
            items, rows = _select_edits(costs, max_count)

        for _ in range(tuning.max_batch_trials):
            if not (size := min(len(rows), int(variables.batch_size))):
                break
            is_edit = items[:size] >= 0
            batch = subproblem.build_batch(items[:size][is_edit], rows[:size][is_edit])
            if self._try_batch(batch, constraint_penalty):
                if size == int(variables.batch_size):
                    variables.batch_size *= tuning.batch_growth
                return True
            variables.batch_size = max(1, size / tuning.batch_growth**2)
            if size == 1:  # an edit that is rejected on its own is not tried again
                self._row_factors[rows[0]], items, rows = 0, items[1:], rows[1:]
        return False

    def _try_batch(self, batch: Batch, constraint_penalty: float) -> bool:
        """Apply `batch` if it lowers the Lagrangian, and return whether it did."""
        lagrangian = self._lagrangian
        count_deltas, edit_count_change = self._subproblem.evaluate_batch(batch)
        if self._subproblem.strata:
            edit_count_change -= int(self._tuning.unmatched_cost * batch.deltas.sum())
        rules = self._rules.apply_count_changes(count_deltas)
        rule_penalty, slopes = rules.compute_penalty(lagrangian.rule_widths)
        violation = self._violation + lagrangian.constraints.compute_violation_changes(count_deltas)
        new_constraint_penalty, _ = self._compute_constraint_penalty(violation)
        gain = self._rule_penalty - rule_penalty + constraint_penalty - new_constraint_penalty
        if gain <= self._variables.edit_cost * edit_count_change:
            return False
        self._subproblem.apply_batch(batch)
        self._violation = violation
        self._set_rules(rules, rule_penalty, slopes)
        return True

    def _set_rules(self, rules: RuleDistances, penalty: float, slopes: Floats) -> None:
        self._rules, self._rule_penalty = rules, penalty
        self._rule_costs = rules.compute_marginal_costs(slopes, self._subproblem.itemset_count)

    def _compute_constraint_penalty(self, violation: Floats) -> tuple[float, Floats]:
        width, max_slope_factor = self._lagrangian.constraint_width, self._tuning.max_slope_factor
        return compute_constraint_penalty(violation, self._multipliers, width, max_slope_factor)

    def _update_multipliers(self) -> None:
        """Take a multiplicative subgradient step on the selected constraints' multipliers."""
        lagrangian, tuning, violation = self._lagrangian, self._tuning, self._violation
        if self._is_repair:
            rates = np.where(violation > 0, 1.0, 0.0)
        else:
            rates = np.maximum(np.minimum((violation + 0.5) / lagrangian.constraint_width, 1), -1)
        rates *= tuning.multiplier_step * lagrangian.is_selected
        multipliers = self._multipliers * (1 + np.maximum(rates, 0)) / (1 - np.minimum(rates, 0))
        min_multiplier = self._variables.edit_cost / 2
        self._multipliers = np.minimum(np.maximum(multipliers, min_multiplier), _MAX_MULTIPLIER)


def _select_edits(costs: Floats, max_count: int) -> tuple[Ints, Ints]:
    """Return the items and rows of up to `max_count` edits of negative cost, one in each row."""
    rows = find_most_negative(costs.min(axis=0), max_count)
    return costs[:, rows].argmin(axis=0), rows
