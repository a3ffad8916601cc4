"""WSDA: remove a consequent item from the rows that support the fewest rules of low confidence.

After Verykios et al. (2007), as docs/methods.md specifies it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arhide.hiding.draft import WEIGHT_SCALE, Draft
from arhide.hiding.driver import Method
from arhide.model.arrays import Ints, to_rows
from arhide.model.rule import Rule


def run_wsda(draft: Draft, sensitive: Sequence[Rule]) -> None:
    by_confidence = replace(draft.target, min_count=1)  # WSDA edits until the confidence is low
    for rule in filter(draft.is_live, sensitive):
        candidates = draft.supporting(rule)
        priorities = draft.row_totals(_compute_weights(draft, rule), candidates)
        removal_count = by_confidence.count_edits_to_hide(*draft.rule_counts(rule))
        rows = to_rows(candidates)[np.argsort(priorities, kind="stable")[:removal_count]]
        draft.remove(draft.most_frequent(rule.consequent), rows)


def _compute_weights(draft: Draft, rule: Rule) -> Ints:
    """Weight each related rule by 1 - (confidence - min_confidence), and sum by itemset."""
    counts = draft.count_frequent_itemsets()
    max_weight = int(WEIGHT_SCALE * (1 + draft.thresholds.min_confidence))
    weights = np.zeros(len(counts), np.int64)
    for related in draft.other_rules(rule.consequent):
        confidences = WEIGHT_SCALE * counts[related.itemset_indices] // counts[related.left]
        np.add.at(weights, related.itemset_indices, max_weight - confidences)
    return weights


METHOD = Method("wsda", run_wsda)
