"""DCMHAR: remove the consequents' items or insert the antecedents', whichever are fewer.

After Kiani Abari and Naderi Dehkordi (2015). Its disclosure threshold is the two margins.
docs/methods.md lists where this departs from the paper.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pyroaring import BitMap

from arhide.hiding.draft import Draft
from arhide.hiding.driver import Method
from arhide.model.arrays import to_rows
from arhide.model.rule import Rule

_FALLBACK_NOTE = "dcmhar found too few transactions to insert into, and removed items instead."


def run_dcmhar(draft: Draft, sensitive: Sequence[Rule]) -> None:
    antecedent_items = Counter(item for rule in sensitive for item in rule.antecedent)
    consequent_items = Counter(item for rule in sensitive for item in rule.consequent)
    items, hide = (
        (consequent_items, _remove_consequent_item)
        if len(consequent_items) <= len(antecedent_items)
        else (antecedent_items, _insert_antecedent)
    )
    for item in sorted(items, key=lambda item: (-items[item], item)):
        hide(draft, item, sensitive)


def _remove_consequent_item(draft: Draft, item: int, sensitive: Sequence[Rule]) -> None:
    """Remove `item` from the rows that support the most rules with it in their consequent."""
    if cluster := draft.live(rule for rule in sensitive if item in rule.consequent):
        supporting_rows = to_rows(*map(draft.supporting, cluster))
        rows, weights = np.unique(supporting_rows, return_counts=True)
        sorted_rows = rows[np.lexsort((draft.lengths[rows], -weights))]
        leader = max(cluster, key=draft.confidence)
        draft.remove(item, sorted_rows[: draft.removals_to_hide(leader, item)])


def _insert_antecedent(draft: Draft, item: int, sensitive: Sequence[Rule]) -> None:
    """Insert an antecedent that has `item`, first into the rows that lack only `item`."""
    if cluster := draft.live(rule for rule in sensitive if item in rule.antecedent):
        leader = max(cluster, key=draft.confidence)
        destination_rows = _find_destination_rows(draft, leader.antecedent)
        insertion_count = draft.insertions_to_hide(leader)
        if len(destination_rows) < insertion_count:
            draft.notes.add(_FALLBACK_NOTE)
            _remove_consequent_item(draft, draft.most_frequent(leader.consequent), sensitive)
        else:
            nearly_complete = destination_rows & draft.holding(set(leader.antecedent) - {item})
            rows = np.concatenate(
                [
                    draft.shortest_first(nearly_complete),
                    draft.shortest_first(destination_rows - nearly_complete),
                ]
            )
            draft.complete(leader.antecedent, rows[:insertion_count])


def _find_destination_rows(draft: Draft, items: Sequence[int]) -> BitMap:
    """Return the paper's "light" rows: they lack `items`, and gain no sensitive rule with them."""
    rows = draft.lacking(items)
    for rule in draft.problem.sensitive:
        if (other_items := set(rule.items) - set(items)) != set(rule.items):
            rows -= draft.holding(other_items) - draft.supporting(rule)
    return rows


METHOD = Method("dcmhar", run_dcmhar, edits="any")
