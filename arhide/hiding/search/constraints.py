"""The representation of the search's constraints.

Every constraint is a disjunction: at least one of its conditions must be false. For example, a
sensitive rule must not be both frequent and confident. A condition is true where its value is
positive, and with N transactions that value is

    sign * (count(itemset) - factor * count(antecedent) * count(consequent) / N + offset)

The count of the empty itemset is N, so this form covers bounds on support, confidence and lift.
A constraint on a sensitive pair can also subtract one of the `predictions` from count(itemset).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from arhide.hiding.search.predictions import Prediction, Predictions
from arhide.model.arrays import Bools, Floats, Ints
from arhide.model.itemset_rows import deduplicate_rows, stack_itemsets

# In a constraint that hides a rule, the indices of its support and confidence conditions, and the
# index at which any other conditions start.
SUPPORT, CONFIDENCE, FIRST_EXTRA = 0, 1, 2

ROUNDING_TOLERANCE = 1e-6  # exceeds the floating-point error of a condition's value
_ALWAYS_TRUE = np.inf  # as an offset; pads a constraint that has fewer conditions than the others

type Coefficient = float | Floats | Ints  # one value for all constraints, or one for each


class Tier(IntEnum):
    """The purpose of a constraint. Those of the last two tiers may be relaxed or dropped."""

    HIDING = 0  # a sensitive rule is weak, or a rule to keep is strong
    DISCLOSURE = 1  # no other rule discloses a sensitive rule
    UNLINKING = 2  # a sensitive pair is no outlier in its items' partner rankings
    HIDING_MARGIN = 3  # a sensitive rule is not among the rules that are almost strong


class Condition(NamedTuple):
    """One condition for each constraint of a group, in the form of the module's docstring.

    Itemsets are padded rows of a matrix, and None stands for the empty itemset.
    """

    itemset: Ints
    antecedent: Ints | None = None
    consequent: Ints | None = None
    factor: Coefficient = 0.0
    offset: Coefficient = 0.0
    sign: Coefficient = 1.0
    is_passive: bool = False  # it satisfies the constraint if false, but no edit aims at that

    def negate(self) -> Self:
        return self._replace(sign=-self.sign)

    def restrict_to(self, mask: Bools) -> Self:
        """Return a copy that is always true for the constraints outside `mask`."""
        return self._replace(offset=np.where(mask, self.offset, self.sign * _ALWAYS_TRUE))


def make_support_condition(itemsets: Ints, min_count: Coefficient) -> Condition:
    """Return the condition count(itemset) >= min_count."""
    return Condition(itemsets, offset=0.5 - np.asarray(min_count))


def make_confidence_condition(
    itemsets: Ints,
    antecedents: Ints,
    min_confidence: Fraction | Coefficient,
    slack: Coefficient = 0,
) -> Condition:
    """Return the condition count(itemset) + slack >= min_confidence * count(antecedent)."""
    resolution = 1 / min_confidence.denominator if isinstance(min_confidence, Fraction) else 0
    offset = max(resolution / 2, ROUNDING_TOLERANCE) + slack
    return Condition(itemsets, antecedents, None, np.asarray(min_confidence, np.float64), offset)


def make_lift_condition(
    itemsets: Ints, antecedents: Ints, consequents: Ints, lift: Coefficient
) -> Condition:
    """Return the condition that a rule's lift exceeds `lift`."""
    factor = np.asarray(lift, np.float64)
    return Condition(itemsets, antecedents, consequents, factor, -ROUNDING_TOLERANCE / 1000)


class ConstraintGroup(NamedTuple):
    """Constraints that have the same form of conditions."""

    rule_index: Ints  # for each constraint, the index of the constrained rule that it belongs to
    tier: Tier
    conditions: Sequence[Condition]
    view: int = 0  # the data in which itemsets are counted: an index of `Requirements.list_views`
    hides_rule: bool = False  # if true, `conditions` starts with SUPPORT and CONFIDENCE
    prediction: Prediction | None = None
    is_predicted: Bools | None = None  # the constraints whose only condition has `prediction`
    reserve: Coefficient = 0.0  # the slack that annealing aims at, although feasibility needs none


@dataclass(frozen=True, eq=False)
class Constraints:
    """All constraints as arrays, with the fields of `ConstraintGroup` and `Condition`.

    The arrays of the conditions have a row for each condition and a column for each constraint.
    `itemset`, `antecedent` and `consequent` contain indices of `itemsets`.
    """

    itemsets: Ints
    view_of_itemset: Ints
    rule_index: Ints
    tier: Ints
    hides_rule: Bools
    itemset: Ints
    antecedent: Ints
    consequent: Ints
    factor: Floats  # already divided by N
    offset: Floats
    sign: Floats
    is_passive: Bools
    reserve: Floats
    predictions: Predictions
    prediction_index: Ints  # for each constraint, or -1 if it has none

    @classmethod
    def from_groups(
        cls, groups: Sequence[ConstraintGroup], view_sizes: Sequence[int], padding: int
    ) -> Self:
        """Concatenate `groups`. `view_sizes` has the transaction count of each view."""
        lengths = [len(group.rule_index) for group in groups]
        shape = max(FIRST_EXTRA, *(len(group.conditions) for group in groups)), sum(lengths)
        factor, offset, sign = np.zeros(shape), np.full(shape, _ALWAYS_TRUE), np.ones(shape)
        is_passive = np.zeros(shape, bool)

        # The first itemsets are the empty itemset of each view.
        itemset_count = len(view_sizes)
        matrices, views = [np.full((itemset_count, 1), padding)], [np.arange(itemset_count)]
        indices = np.zeros((3, *shape), np.intp)
        predictions, prediction_itemsets = list[Prediction](), list[Ints]()
        prediction_index = np.full(shape[1], -1)

        def append_itemsets(itemsets: Ints, view: int) -> Ints:
            nonlocal itemset_count
            matrices.append(itemsets)
            views.append(np.full(len(itemsets), view))
            itemset_count += len(itemsets)
            return np.arange(itemset_count - len(itemsets), itemset_count)

        start = 0
        for group, length in zip(groups, lengths, strict=True):
            span, start = slice(start, start + length), start + length
            indices[:, :, span] = group.view
            for row, condition in enumerate(group.conditions):
                factor[row, span] = condition.factor / view_sizes[group.view]
                offset[row, span], sign[row, span] = condition.offset, condition.sign
                is_passive[row, span] = condition.is_passive
                operands = condition.itemset, condition.antecedent, condition.consequent
                for operand_index, itemsets in enumerate(operands):
                    if itemsets is not None:
                        indices[operand_index, row, span] = append_itemsets(itemsets, group.view)
            if group.prediction is not None:
                prediction_index[span][group.is_predicted] = len(predictions)
                predictions.append(group.prediction)
                itemsets = group.prediction.list_itemsets(padding)
                prediction_itemsets.append(append_itemsets(itemsets, group.view))

        keys = np.column_stack([np.concatenate(views), stack_itemsets(matrices, padding)])
        distinct_keys, distinct_indices = deduplicate_rows(keys)
        itemset, antecedent, consequent = distinct_indices[indices]
        return cls(
            itemsets=distinct_keys[:, 1:],
            view_of_itemset=distinct_keys[:, 0],
            rule_index=np.concatenate([group.rule_index for group in groups]).astype(np.intp),
            tier=np.repeat([group.tier for group in groups], lengths),
            hides_rule=np.repeat([group.hides_rule for group in groups], lengths),
            itemset=itemset,
            antecedent=antecedent,
            consequent=consequent,
            factor=factor,
            offset=offset,
            sign=sign,
            is_passive=is_passive,
            reserve=np.concatenate(
                [np.broadcast_to(group.reserve, len(group.rule_index)) for group in groups]
            ),
            predictions=Predictions.from_list(
                predictions, [distinct_indices[itemsets] for itemsets in prediction_itemsets]
            ),
            prediction_index=prediction_index,
        )

    def __len__(self) -> int:
        return len(self.rule_index)

    def evaluate_conditions(
        self, counts: Floats, indices: Ints | slice, condition_count: int | None = None
    ) -> Floats:
        """Return the values of the conditions of the constraints at `indices`.

        `counts` has the count of each itemset. `condition_count` limits the result to the first
        conditions.
        """
        cells = slice(condition_count), indices
        scaled_antecedent = self.factor[cells] * counts.take(self.antecedent[cells])
        expected = scaled_antecedent * counts.take(self.consequent[cells])
        if len(self.predictions.itemsets):
            prediction_index = self.prediction_index[indices]
            predicted = np.flatnonzero(prediction_index >= 0)
            expected[0, predicted] += self.predictions.evaluate(
                counts, prediction_index[predicted]
            )[0]
        return self.sign[cells] * (counts.take(self.itemset[cells]) - expected + self.offset[cells])

    def compute_violations(self, counts: Floats) -> Floats:
        """Return each constraint's smallest condition value, which is positive if violated."""
        return self.evaluate_conditions(counts, slice(None)).min(axis=0)

    def rank_within_rules(self, indices: Ints, violations: Floats) -> tuple[Ints, Ints]:
        """Sort the constraints at `indices` by constrained rule, and then most violated first.

        Return the sort order, and in that order each constraint's rank within its rule.
        """
        order = np.lexsort((-violations, self.rule_index[indices]))
        rule_indices = self.rule_index[indices[order]]
        return order, np.arange(len(order)) - np.searchsorted(rule_indices, rule_indices)


class LinearConstraints(NamedTuple):
    """Constraints that are each reduced to one target condition, linearised at the present counts.

    The target condition is the one that the search tries to make false.
    """

    indices: Ints  # of the constraints in `Constraints`
    condition: Ints  # the index of the target condition
    violation: Floats  # the value of the target condition
    itemsets: Ints  # by row: its itemset, antecedent and consequent, then those of a prediction
    slopes: Floats  # the derivative of `violation` by the count of each of `itemsets`

    @classmethod
    def from_constraints(
        cls,
        constraints: Constraints,
        indices: Ints,
        counts: Floats,
        values: Floats,
        condition_weights: Floats,
        min_progress: float,
    ) -> Self:
        """Linearise the constraints at `indices`, whose conditions have `values`.

        The target is the condition of the smallest value, after the positive values have been
        multiplied by `condition_weights`. A constraint that a passive condition satisfies is
        omitted.
        """
        is_passive = constraints.is_passive[:, indices]
        is_active = ~(is_passive & (values <= 0)).any(axis=0)
        values = np.where(is_passive, np.inf, values)[:, is_active]
        indices, condition_weights = indices[is_active], condition_weights[:, is_active]
        condition = np.where(values > 0, values * condition_weights, values).argmin(axis=0)
        violation = values[condition, np.arange(len(indices))]

        cells = condition, indices
        antecedent, consequent = constraints.antecedent[cells], constraints.consequent[cells]
        antecedent_slope = constraints.factor[cells] * counts[consequent]
        consequent_slope = constraints.factor[cells] * counts[antecedent]

        targets_confidence = constraints.hides_rule[indices] & (condition == CONFIDENCE)
        allows_support = condition_weights[SUPPORT] <= condition_weights[CONFIDENCE]
        max_slope = _compute_max_antecedent_slope(violation, values[SUPPORT], min_progress)
        antecedent_slope = np.where(
            targets_confidence & allows_support,
            np.minimum(antecedent_slope, max_slope),
            antecedent_slope,
        )

        slopes = np.stack([np.ones(len(indices)), -antecedent_slope, -consequent_slope])
        itemsets = np.stack([constraints.itemset[cells], antecedent, consequent])
        return cls(indices, condition, violation, itemsets, constraints.sign[cells] * slopes)

    def add_predictions(self, constraints: Constraints, counts: Floats) -> Self:
        """Return a copy that has the itemsets and slopes of the predictions too. They are many."""
        prediction_index = constraints.prediction_index[self.indices]
        if not len(predicted := np.flatnonzero(prediction_index >= 0)):
            return self
        prediction_index, predictions = prediction_index[predicted], constraints.predictions
        shape = predictions.itemsets[0].size, len(self.indices)
        itemsets, slopes = np.zeros(shape, np.intp), np.zeros(shape)
        _, derivatives = predictions.evaluate(counts, prediction_index)
        itemsets[:, predicted] = predictions.itemsets[prediction_index].reshape(-1, shape[0]).T
        slopes[:, predicted] = -self.slopes[0, predicted] * derivatives.reshape(-1, shape[0]).T
        return self._replace(
            itemsets=np.vstack([self.itemsets, itemsets]), slopes=np.vstack([self.slopes, slopes])
        )

    def select(self, selection: Ints | Bools) -> Self:
        return type(self)._make(field[..., selection] for field in self)

    def compute_violation_changes(self, count_deltas: Floats) -> Floats:
        """Return the change of each violation, given the change of each itemset's count."""
        return (self.slopes * count_deltas.take(self.itemsets)).sum(axis=0)


def _compute_max_antecedent_slope(
    confidence_value: Floats, support_value: Floats, min_progress: float
) -> Floats:
    """Return the largest fraction of an edit's progress that a lower antecedent count may cancel.

    Removing an antecedent item hardly lowers the confidence, but repeating it falsifies the
    support condition. With condition values of 30 and 40, forty such edits satisfy the constraint,
    so each is worth 0.75 of a transaction. Less than `min_progress` is not credited, because the
    descent would overshoot.

    >>> _compute_max_antecedent_slope(np.array([30.0, -2.0]), np.array([40.0, 40.0]), 0.1).tolist()
    [0.25, 1.0]
    """
    is_limited = (
        (confidence_value > 0)
        & (confidence_value < support_value)
        & (confidence_value > min_progress * support_value)
    )
    return np.where(is_limited, 1 - confidence_value / np.where(is_limited, support_value, 1), 1)
