"""Hide rules by swapping values within a column, which preserves every column's distribution.

A swap removes a row from a rule's cover by exchanging its value with that of a row outside the
rule. Random candidate swaps are scored by their effect on the support of all relevant rules, and
the best are applied: those that weaken every known variant of the sensitive rules, and do not
weaken non-sensitive rules that are close to the thresholds.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, reduce
from itertools import islice
from operator import and_
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arhide.intervals.fitness import FitnessCriteria, ScoredRule
from arhide.intervals.problem import HidingTargets, IntervalProblem, TableEditor
from arhide.intervals.rules import IntervalCondition, IntervalRule, match_conditions
from arhide.intervals.table import Floats, Integers, Mask, RankedTable

# A target is pushed below its thresholds by an overshoot, which also hides rules with nearby
# bounds. A rule of three or more columns has more such variants, so it overshoots further.
PAIR_FITNESS_OVERSHOOT = 0.01
MULTI_COLUMN_FITNESS_OVERSHOOT = 0.05
MULTI_COLUMN_COVERAGE_FACTOR = Fraction(9, 10)

MAX_PREVIOUS_TARGETS = 24  # these are still weighted, because they can become live again
MAX_BATCHES_PER_TARGET = 200
# A batch has half of the required swaps, after which the weights are recomputed. Its size has an
# absolute minimum, and one relative to the row count, since fewer swaps hardly change a weight.
MIN_BATCH_SIZE = 4
MIN_BATCH_FRACTION = 0.002
CANDIDATES_PER_SWAP = 12
MIN_CANDIDATE_COUNT = 400

SIDE_EFFECT_WEIGHT = 2.0  # of one non-sensitive rule at risk, relative to all targets together
BENEFIT_DISCOUNT = 0.25  # for a rule that is no target, a gain counts less than a loss
LIFT_SAFETY_FACTOR = 2  # a rule's lift is protected if this many times the swaps would make it 1
NEW_CELL_COST = 0.1  # favors cells that are already edited, since each is counted only once


class WeightedRule(NamedTuple):
    """A rule with the marginal value of one more supporting row. A target's is negative."""

    scored: ScoredRule
    weight: float
    is_target: bool


class SwapBatch(NamedTuple):
    """Pairs of rows that exchange their values in one column."""

    column: str
    first_rows: Integers
    second_rows: Integers
    mean_score: float


class SwapMethod:
    max_attempts: ClassVar[int] = 4
    supports_guarded_protection: ClassVar[bool] = True

    def __init__(self, editor: TableEditor, problem: IntervalProblem) -> None:
        self.editor, self.problem = editor, problem
        self.targets: HidingTargets = {}  # of this pass and of previous passes, newest first

    def hide_rules(self, targets: HidingTargets) -> None:
        current = {rule: _add_overshoot(rule, criteria) for rule, criteria in targets.items()}
        previous = (entry for entry in self.targets.items() if entry[0] not in current)
        self.targets = current | dict(islice(previous, MAX_PREVIOUS_TARGETS))
        for rule in targets:
            for _ in range(MAX_BATCHES_PER_TARGET):
                if not self._apply_batch(rule):
                    break

    def _apply_batch(self, target: IntervalRule) -> bool:
        """Apply some of the swaps that `target` requires, and return whether there were any."""
        table = self.editor.table
        scored = self.problem.criteria.score_rule(target, table)
        required_count = _estimate_swaps_to_hide(self.targets[target], scored)
        if required_count <= 0:
            return False
        min_size = max(MIN_BATCH_SIZE, int(MIN_BATCH_FRACTION * table.row_count))
        batch_size = min(required_count, max(required_count // 2, min_size))
        victims = [
            condition
            for condition in target.conditions
            if condition.column in self.problem.editable_columns
        ]
        weighted_rules = self._weight_rules(required_count, {victim.column for victim in victims})
        batches = (
            self._select_swaps(target, victim, batch_size, weighted_rules) for victim in victims
        )
        best = max(filter(None, batches), key=lambda batch: batch.mean_score, default=None)
        if best:
            self.editor.swap_values(best.column, best.first_rows, best.second_rows)
        return best is not None

    def _weight_rules(self, swap_count: int, columns: set[str]) -> list[WeightedRule]:
        """Weight each rule by the risk that `swap_count` swaps in `columns` change its status."""
        problem, table = self.problem, self.editor.table

        def weight_rule(
            rule: IntervalRule, criteria: FitnessCriteria, sign: int
        ) -> tuple[ScoredRule, float]:
            """`sign` is 1 if `rule` must be live under `criteria`, and -1 if it must not."""
            scored = problem.criteria.score_rule(rule, table)
            slack = max(sign * _estimate_swaps_to_hide(criteria, scored), 0)
            return scored, sign * swap_count**2 / (swap_count + slack) ** 2

        targets = [weight_rule(rule, criteria, -1) for rule, criteria in self.targets.items()]
        others = [
            weight_rule(rule, problem.criteria, sign)
            for rules, sign in ((problem.rules_to_keep, 1), (problem.rules_to_avoid, -1))
            for rule in rules
            if not columns.isdisjoint(rule.template.columns)
        ]
        # All variants of a sensitive rule share its central rows, so the best swaps would remove
        # exactly those, and take the rule's lift below 1.
        for rule in problem.sensitive_rules:
            scored = problem.criteria.score_rule(rule, table)
            expected_support = scored.antecedent_count * scored.consequent_count / scored.row_count
            if scored.support - expected_support < LIFT_SAFETY_FACTOR * swap_count:
                others.append((scored, 1.0))
        target_total = -sum(weight for _, weight in targets)
        return [
            *(WeightedRule(scored, weight / target_total, True) for scored, weight in targets),
            *(
                WeightedRule(scored, weight * SIDE_EFFECT_WEIGHT, False)
                for scored, weight in others
            ),
        ]

    def _select_swaps(
        self,
        target: IntervalRule,
        victim: IntervalCondition,
        batch_size: int,
        weighted_rules: Sequence[WeightedRule],
    ) -> SwapBatch | None:
        """Return the best of many random swaps in the column of `victim`, if any is possible."""
        table, column = self.editor.table, victim.column
        values = table[column].values
        other_conditions = [other for other in target.conditions if other is not victim]
        matches_others = match_conditions(table, other_conditions)
        inside = np.flatnonzero(matches_others & victim.contains(values))
        outside = np.flatnonzero(~matches_others & ((values < victim.low) | (values > victim.high)))
        if not len(outside):
            return None
        sample_size = max(batch_size * CANDIDATES_PER_SWAP, MIN_CANDIDATE_COUNT)
        pairs = np.stack([self.problem.rng.choice(rows, sample_size) for rows in (inside, outside)])
        is_unedited = values.take(pairs) == self.editor.original[column].values.take(pairs)
        scores = _score_swaps(table, column, pairs, weighted_rules)
        scores -= NEW_CELL_COST * is_unedited.sum(axis=0)
        best = np.argsort(-scores, kind="stable")
        for rows in pairs:  # each row is in at most one swap
            best = best[_mark_first_occurrences(rows[best], table.row_count)]
        best = best[:batch_size]
        return SwapBatch(column, pairs[0, best], pairs[1, best], float(scores[best].mean()))


def _add_overshoot(rule: IntervalRule, criteria: FitnessCriteria) -> FitnessCriteria:
    if rule.template.is_pair:
        return replace(criteria, min_fitness=criteria.min_fitness - PAIR_FITNESS_OVERSHOOT)
    return replace(
        criteria,
        min_fitness=criteria.min_fitness - MULTI_COLUMN_FITNESS_OVERSHOOT,
        min_coverage=criteria.min_coverage * MULTI_COLUMN_COVERAGE_FACTOR,
    )


def _estimate_swaps_to_hide(criteria: FitnessCriteria, scored: ScoredRule) -> int:
    """Estimate the number of swaps that take a rule below either threshold of `criteria`."""
    excess_fitness = scored.fitness - criteria.min_fitness
    excess_support = scored.support - criteria.compute_min_support(scored.row_count)
    return min(math.floor(excess_fitness / _compute_fitness_per_row(scored)), excess_support) + 1


def _compute_fitness_per_row(scored: ScoredRule) -> float:
    """Return the derivative of a rule's fitness with respect to its support."""
    return 1 / max(scored.antecedent_count, 1) + 1 / max(scored.consequent_count, 1)


def _score_swaps(
    table: RankedTable, column: str, pairs: Integers, weighted_rules: Sequence[WeightedRule]
) -> Floats:
    """Return, for each pair of rows, the weighted support that swapping `column` adds to rules."""
    get_pair_values = cache(lambda name: table[name].values.take(pairs))

    def compare_rows(conditions: Sequence[IntervalCondition]) -> NDArray[np.int8]:
        """Return 1 if only a pair's first row satisfies `conditions`, -1 if only its second."""
        masks = (condition.contains(get_pair_values(condition.column)) for condition in conditions)
        first, second = reduce(and_, masks).view(np.int8)
        return first - second

    scores = np.zeros(pairs.shape[1])
    for scored, weight, is_target in weighted_rules:
        rule = scored.rule
        swapped = [condition for condition in rule.conditions if condition.column == column]
        if not swapped:
            continue
        side, side_count = rule.antecedent, scored.antecedent_count
        if swapped[0] in rule.consequent:
            side, side_count = rule.consequent, scored.consequent_count
        direction = -compare_rows(swapped)  # 1 if the first row enters the interval
        unswapped = [condition for condition in rule.conditions if condition not in swapped]
        gain = weight * (direction * compare_rows(unswapped))
        if len(side) > 1:  # only then can the row count of the side change
            dilution = scored.support / max(side_count, 1) ** 2 / _compute_fitness_per_row(scored)
            rest_of_side = [condition for condition in side if condition not in swapped]
            gain -= weight * dilution * direction * compare_rows(rest_of_side)
        scores += gain if is_target else np.minimum(gain, gain * BENEFIT_DISCOUNT)
    return scores


def _mark_first_occurrences(rows: Integers, row_count: int) -> Mask:
    positions = np.arange(len(rows))
    first_positions = np.full(row_count, len(rows))
    np.minimum.at(first_positions, rows, positions)
    return first_positions[rows] == positions
