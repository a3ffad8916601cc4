"""The two terms of the Lagrangian: the smoothed side effects, and the constraint penalty.

They use only +, -, * and /, which every processor rounds in the same way.
"""

from typing import NamedTuple, Self

import numpy as np

from arhide.model.arrays import Floats, Ints, sum_by_index


class RuleDistances(NamedTuple):
    """Tracked rules with their signed distances from the two thresholds, in rows of the sample.

    A distance is positive where the rule reaches the threshold.
    """

    itemset: Ints  # the index of each rule's itemset
    antecedent: Ints
    sign: Floats  # 1 for a rule that should stay weak, and -1 for one that should stay strong
    weight: Floats  # the number of rules that each represents
    support_distance: Floats
    confidence_distance: Floats
    min_confidence: np.float32

    @property
    def violation(self) -> Floats:
        """Each rule's distance from changing status: positive for a lost or a ghost rule."""
        return self.sign * np.minimum(self.support_distance, self.confidence_distance)

    def select(self, indices: Ints) -> Self:
        return type(self)._make(
            [*(field.take(indices) for field in self[:-1]), self.min_confidence]
        )

    def apply_count_changes(self, count_deltas: Floats) -> Self:
        """Return the distances after each itemset's count has changed by `count_deltas`."""
        support_change = count_deltas.take(self.itemset)
        required_change = self.min_confidence * count_deltas.take(self.antecedent)
        return self._replace(
            support_distance=self.support_distance + support_change,
            confidence_distance=self.confidence_distance + (support_change - required_change),
        )

    def compute_penalty(self, width: float | Floats) -> tuple[float, Floats]:
        """Return the smoothed count of side effects, and its derivative by each violation.

        A rule's penalty is v / (v + width), where v is its violation with the corner at 0 rounded
        over `width`. It saturates at 1, so a rule that is far from recovery attracts no edits.
        """
        shifted = (self.violation + width / 2).clip(0, np.inf)  # faster than np.maximum
        ramp = np.minimum(shifted, width)
        rounded = ramp * (shifted - ramp / 2) / width
        inverse = 1 / (rounded + width)
        weighted_inverse = self.weight * inverse
        penalty = float((rounded * weighted_inverse).sum(dtype=np.float64))
        return penalty, ramp * inverse * weighted_inverse

    def compute_marginal_costs(self, slopes: Floats, itemset_count: int) -> Floats:
        """Return the penalty's derivative by each itemset's count, from that by each violation."""
        slopes = slopes * self.sign
        is_confidence_bound = self.confidence_distance < self.support_distance
        antecedent_slopes = slopes * is_confidence_bound * self.min_confidence
        by_itemset = sum_by_index(self.itemset, slopes, itemset_count)
        return by_itemset - sum_by_index(self.antecedent, antecedent_slopes, itemset_count)


def compute_constraint_penalty(
    violation: Floats, multipliers: Floats, width: float, max_slope_factor: float
) -> tuple[float, Floats]:
    """Return the total penalty of the constraints, and its derivative by each violation.

    As in an augmented Lagrangian, the penalty is quadratic around the boundary, where its slope
    equals the multiplier. It becomes linear where the slope reaches `max_slope_factor` times that.
    """
    excess = np.maximum((violation + 0.5) / width + 1, 0)
    slope_factors = np.minimum(excess, max_slope_factor)
    slopes = multipliers * slope_factors
    return float((slopes * (excess - slope_factors / 2) * width).sum()), slopes
