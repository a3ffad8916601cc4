"""BRDA: remove a consequent item from the rows that least affect the rules near a threshold.

After Cheng et al. (2015). docs/methods.md lists where this departs from the printed formulas.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arhide.hiding.draft import WEIGHT_SCALE, BaseDraft
from arhide.hiding.driver import Method
from arhide.model.arrays import Bools, Ints
from arhide.model.rule import Rule


def run_brda(draft: BaseDraft, sensitive: Sequence[Rule]) -> None:
    for rule in sensitive:
        victim = draft.most_frequent(rule.consequent)
        if removal_count := draft.removals_to_hide(rule, victim):
            draft.remove_from_min_weight_rows(
                victim, rule, removal_count, _compute_border_weights(draft, victim, removal_count)
            )


def _compute_border_weights(draft: BaseDraft, victim: int, removal_count: int) -> Ints:
    """Weight the border rules: those that the removals could make weak (positive) or strong.

    A rule's weight is 1 over the minimum number of removals that change its status. The result has
    these weights by itemset, in one row for the positive and one for the negative border.
    """
    frequent = draft.problem.frequent
    thresholds = draft.thresholds
    counts = draft.count_frequent_itemsets()
    has_victim = frequent.count_overlap([victim]) > 0
    by_confidence = replace(thresholds, min_count=1)
    required_after_removals = thresholds.compute_required_count(counts - removal_count)
    # From this count up, a rule is still confident after all the removals.
    safe_min_counts = removal_count + by_confidence.compute_required_count(
        counts - removal_count * has_victim
    )

    def is_reachable(itemset: Ints, antecedent: Ints) -> Bools:
        """Return whether a rule is strong, or would be if every removal lowered its antecedent."""
        return counts.take(itemset) >= required_after_removals.take(antecedent)

    weights = np.zeros((2, len(frequent)), np.int64)
    safe_counts = np.zeros(len(frequent), np.int64)
    for rules in draft.other_rules([victim], is_reachable):
        is_safe = counts.take(rules.itemset_indices) >= safe_min_counts.take(rules.left)
        np.add.at(safe_counts, rules.itemset_indices, is_safe.astype(np.int64))
        rules = rules[np.flatnonzero(~is_safe)]
        itemset, antecedent = counts[rules.itemset_indices], counts[rules.left]
        removals_to_lose = thresholds.count_edits_to_hide(
            itemset, antecedent, 1, -1 * has_victim[rules.left]
        )
        positive = (removals_to_lose > 0) & (removals_to_lose <= removal_count)
        np.add.at(
            weights[0], rules.itemset_indices[positive], WEIGHT_SCALE // removals_to_lose[positive]
        )

        # A row counts for a negative border rule if it contains the antecedent but not the itemset.
        negative = (removals_to_lose == 0) & has_victim[rules.left]
        weight = WEIGHT_SCALE // thresholds.compute_antecedent_excess(
            itemset[negative], antecedent[negative]
        )
        np.add.at(weights[1], rules.left[negative], weight)
        np.subtract.at(weights[1], rules.itemset_indices[negative], weight)

    # Most rules are safely confident, and are lost only if their itemset becomes infrequent.
    removals_to_lose = counts - thresholds.min_count + 1
    border = (removals_to_lose > 0) & (removals_to_lose <= removal_count)
    weights[0, border] += safe_counts[border] * (WEIGHT_SCALE // removals_to_lose[border])
    return weights


METHOD = Method("brda", run_brda)
