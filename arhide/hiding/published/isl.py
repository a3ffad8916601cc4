"""ISL: insert the antecedent into the shortest rows that lack the consequent.

After Wang and Jafari (2005), as docs/methods.md specifies it. It fails when such rows run out.
"""

from collections.abc import Sequence

from arhide.hiding.draft import Draft
from arhide.hiding.driver import Method
from arhide.model.rule import Rule


def run_isl(draft: Draft, sensitive: Sequence[Rule]) -> None:
    for rule in sensitive:
        rows = draft.lacking(rule.antecedent) & draft.lacking(rule.consequent)
        candidates = draft.shortest_first(rows)
        draft.complete(rule.antecedent, candidates[: draft.insertions_to_hide(rule)])


METHOD = Method("isl", run_isl, edits="any")
