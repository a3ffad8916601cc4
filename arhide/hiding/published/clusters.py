"""Steps common to DSRRC and its successors: item sensitivities, and clusters of rules."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from pyroaring import BitMap

from arhide.hiding.draft import Draft
from arhide.model.arrays import Ints, to_rows
from arhide.model.rule import Rule


def count_sensitivities(rules: Iterable[Rule]) -> Counter[int]:
    """Return each item's sensitivity: the number of `rules` that contain it."""
    return Counter(item for rule in rules for item in rule.items)


def sort_by_sensitivity(draft: Draft, rules: Sequence[Rule]) -> Ints:
    """Order all rows by the descending sum of their items' sensitivities, then by length."""
    scores = draft.scores(BitMap(range(draft.transaction_count)), count_sensitivities(rules))
    return np.lexsort((draft.lengths, -scores))


def select_in_order(order: Ints, rows: BitMap) -> Ints:
    """Return `rows`, in the order in which they appear in `order`."""
    return order[np.isin(order, to_rows(rows), kind="table")]


def cluster_by_consequent(rules: Iterable[Rule]) -> list[list[Rule]]:
    """Group rules by consequent, in descending order of their total sensitivity."""
    groups: dict[tuple[int, ...], list[Rule]] = {}
    for rule in rules:
        groups.setdefault(rule.consequent, []).append(rule)
    return sorted(groups.values(), key=lambda group: -count_sensitivities(group).total())


def hide_cluster(draft: Draft, cluster: Sequence[Rule], order: Ints) -> None:
    """Remove the consequent from each row, in `order`, that supports a rule that is still strong.

    No rule of the cluster can become strong again, so each needs a prefix of its supporting rows.
    """
    (victim,) = cluster[0].consequent
    rows_by_rule = [
        select_in_order(order, draft.supporting(rule))[: draft.removals_to_hide(rule, victim)]
        for rule in cluster
    ]
    draft.remove(victim, np.concatenate(rows_by_rule))
