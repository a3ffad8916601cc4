"""RRLR: move the antecedent from supporting rows to rows that lack the consequent.

After Shah et al. (2012), as docs/methods.md specifies it.
"""

from collections.abc import Sequence

from arhide.hiding.draft import Draft
from arhide.hiding.driver import Method
from arhide.hiding.published.clusters import select_in_order, sort_by_sensitivity
from arhide.model.rule import Rule


def run_rrlr(draft: Draft, sensitive: Sequence[Rule]) -> None:
    order = sort_by_sensitivity(draft, sensitive)
    for rule in sorted(sensitive, key=draft.confidence, reverse=True):
        (item,) = rule.antecedent
        source_rows = select_in_order(order, draft.supporting(rule))
        destination_rows = select_in_order(
            order, draft.lacking([item]) & draft.lacking(rule.consequent)
        )
        move_count = min(
            len(destination_rows), draft.target.count_edits_to_hide(*draft.rule_counts(rule))
        )
        draft.remove(item, source_rows[:move_count])
        draft.insert(item, destination_rows[:move_count])
        # If there were too few destinations, removals alone hide the rule.
        draft.remove(item, source_rows[move_count:][: draft.removals_to_hide(rule, item)])


METHOD = Method("rrlr", run_rrlr, edits="any", one_item_in="antecedent")
