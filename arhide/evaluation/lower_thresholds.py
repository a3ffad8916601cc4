"""Mine a release below its thresholds, where hidden rules reappear among non-sensitive ones.

This follows section 4.3 of Cheng et al. (2015), the paper on BRDA. The work is limited in
proportion to that of the job itself, so some counts are lower bounds.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from arhide.errors import LimitError
from arhide.evaluation.candidates import compute_near_miss_min_count
from arhide.evaluation.formatting import BoundedCount
from arhide.mining.frequent import mine_frequent_itemsets
from arhide.mining.limits import MAX_ITEMSETS, Limits
from arhide.mining.rules import iter_rule_batches, mine_scope_itemsets
from arhide.model.arrays import Bools, Ints
from arhide.model.itemsets import Itemsets
from arhide.model.rule import Rule
from arhide.model.thresholds import Scope, Thresholds
from arhide.model.transactions import Transactions

# Data with more item occurrences than this is mined no lower than the near misses require.
_MAX_SMALL_DATA_SIZE = 50_000
# Each work limit is twice the job's own number of itemsets or strong rules, plus one of these.
_EXTRA_ITEMSETS = 20_000
_EXTRA_NEAR_MISS_ITEMSETS = 200_000
_EXTRA_RULES = 500_000

_CONFIDENCE_DENOMINATOR = 10_000  # four decimals, which a reader can type to get the same rules


def compute_reappearance_thresholds(
    rule: Rule, thresholds: Thresholds, itemset_count: int, antecedent_count: int
) -> Thresholds | None:
    """Return the highest thresholds, up to `thresholds`, at which `rule` is strong.

    Return None if no transaction contains the rule.
    """
    if not itemset_count:
        return None
    confidence = thresholds.min_confidence
    if rule.antecedent and itemset_count < confidence * antecedent_count:
        exact = Fraction(itemset_count, antecedent_count)
        rounded = Fraction(int(exact * _CONFIDENCE_DENOMINATOR), _CONFIDENCE_DENOMINATOR)
        confidence = rounded or exact
    return Thresholds(min(itemset_count, thresholds.min_count), confidence)


@dataclass(frozen=True, eq=False)
class ReleaseItemsets:
    """The itemsets of a release down to `min_count`, which can be below the scope's minimum."""

    itemsets: Itemsets
    min_count: int
    scope: Scope

    @classmethod
    def from_release(
        cls, release: Transactions, scope: Scope, original: Itemsets, min_rule_count: int | None
    ) -> Self:
        """Mine `release` low enough for the near misses and for a rule with `min_rule_count`.

        Use a higher count if that would give many more itemsets than `original`, the original's
        frequent itemsets. If `min_rule_count` is None, mine only the frequent itemsets.
        """
        frequent_count = scope.thresholds.min_count
        near_miss_count = compute_near_miss_min_count(scope.thresholds)
        is_small = release.counts.sum() <= _MAX_SMALL_DATA_SIZE
        trial_counts = set[int]()
        if min_rule_count is not None:
            lower_limit = 1 if is_small else near_miss_count
            target_count = min(frequent_count, max(min_rule_count, lower_limit))
            fallback_count = frequent_count - (frequent_count - target_count) // 4
            trial_counts = {min(target_count, near_miss_count), target_count, fallback_count}
        max_itemsets = min(2 * len(original) + _EXTRA_ITEMSETS, MAX_ITEMSETS)
        limits = Limits(max_itemsets, max_consequent=scope.max_consequent)
        for count in sorted(trial_counts - {frequent_count}):
            if is_small or _estimate_itemset_count(original, frequent_count, count) <= max_itemsets:
                with suppress(LimitError):
                    itemsets = mine_frequent_itemsets(release, count, scope.max_length, limits)
                    return cls(itemsets, count, scope)
        return cls(mine_scope_itemsets(release, scope), frequent_count, scope)

    @cached_property
    def frequent(self) -> Itemsets:
        """The itemsets that reach the scope's minimum count."""
        is_frequent = self.itemsets.counts >= self.scope.thresholds.min_count
        is_frequent[0] = True  # every `Itemsets` starts with the empty itemset
        return self.itemsets if is_frequent.all() else self.itemsets.select(is_frequent)

    def mine_near_miss_itemsets(self, release: Transactions, max_length: int) -> Itemsets | None:
        """Return itemsets with every near miss of up to `max_length` items; None if too many."""
        min_count = compute_near_miss_min_count(self.scope.thresholds)
        if self.min_count <= min_count and max_length <= (self.scope.max_length or max_length):
            return self.itemsets
        max_itemsets = min(2 * len(self.itemsets) + _EXTRA_NEAR_MISS_ITEMSETS, MAX_ITEMSETS)
        limits = Limits(max_itemsets, rules=None)
        with suppress(LimitError):
            return mine_frequent_itemsets(release, min_count, max_length, limits)
        return None

    def count_non_sensitive_rules(
        self,
        lower_thresholds: Sequence[Thresholds],
        sensitive_rules: Sequence[Rule],
        strong_rule_count: int,
    ) -> list[BoundedCount]:
        """Count the weak, non-sensitive rules that are strong at each of `lower_thresholds`.

        The job's `strong_rule_count` limits the number of rules that are examined.
        """
        if not lower_thresholds:
            return []
        histogram = _RuleHistogram(lower_thresholds)
        counts, required_counts, lowest_required_counts = (
            column.astype(np.int32)
            for column in (
                self.itemsets.counts,
                self.scope.thresholds.compute_required_count(self.itemsets.counts),
                histogram.lowest_thresholds.compute_required_count(self.itemsets.counts),
            )
        )

        def is_strong_at_lowest(itemsets: Ints, antecedents: Ints) -> Bools:
            return counts.take(itemsets) >= lowest_required_counts.take(antecedents)

        sensitive_keys = self.itemsets.find_rule_keys(sensitive_rules)
        rule_budget, is_complete = 2 * strong_rule_count + _EXTRA_RULES, True
        max_consequent = self.scope.max_consequent
        for batch in iter_rule_batches(self.itemsets, is_strong_at_lowest, max_consequent):
            if rule_budget <= 0:
                is_complete = False
                break
            rule_budget -= len(batch)
            is_weak = counts.take(batch.itemset_indices) < required_counts.take(batch.left)
            weak_rules = batch[np.flatnonzero(is_weak)]
            non_sensitive = weak_rules[~np.isin(weak_rules.keys, sensitive_keys)]
            histogram.add_rules(non_sensitive.count, non_sensitive.confidence)
        return [
            BoundedCount(count, is_complete and self.min_count <= thresholds.min_count)
            for thresholds, count in zip(lower_thresholds, histogram.count_strong(), strict=True)
        ]


def _estimate_itemset_count(frequent: Itemsets, frequent_count: int, lower_count: int) -> float:
    """Estimate the number of itemsets at `lower_count`, from those that reach `frequent_count`.

    This assumes that the number grows below `frequent_count` by the same factor as above it.
    """
    higher_count = frequent_count * frequent_count / lower_count
    return len(frequent) ** 2 / max(1, int(np.count_nonzero(frequent.counts >= higher_count)))


class _RuleHistogram:
    """Counts rules in bins whose edges are the counts and confidences of some thresholds."""

    def __init__(self, all_thresholds: Sequence[Thresholds]) -> None:
        confidences = [thresholds.min_confidence for thresholds in all_thresholds]
        self._min_counts = [thresholds.min_count for thresholds in all_thresholds]
        self._min_confidences = list(map(float, confidences))
        self.lowest_thresholds = Thresholds(min(self._min_counts), min(confidences))
        self._count_edges = np.array(sorted(set(self._min_counts)))
        self._confidence_edges = np.array(sorted(set(self._min_confidences)))
        shape = len(self._count_edges) + 1, len(self._confidence_edges) + 1
        self._bins = np.zeros(shape, np.int64)

    def add_rules(self, counts: Ints, confidences: ArrayLike) -> None:
        np.add.at(self._bins.reshape(-1), self._find_bins(counts, confidences), 1)

    def count_strong(self) -> list[int]:
        """Return the number of added rules that meet each of the thresholds."""
        cumulative = self._bins[::-1, ::-1].cumsum(0).cumsum(1)[::-1, ::-1]
        return cumulative.take(self._find_bins(self._min_counts, self._min_confidences)).tolist()

    def _find_bins(self, counts: ArrayLike, confidences: ArrayLike) -> Ints:
        """Return the flat index of each rule's bin."""
        rows = np.searchsorted(self._count_edges, counts, "right")
        columns = np.searchsorted(self._confidence_edges, confidences, "right")
        return rows * self._bins.shape[1] + columns
