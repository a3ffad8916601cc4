"""DSR: remove a consequent item from the shortest supporting rows.

After Wang and Jafari (2005), as docs/methods.md specifies it.
"""

from collections.abc import Sequence

from arhide.hiding.draft import Draft
from arhide.hiding.driver import Method
from arhide.model.rule import Rule


def run_dsr(draft: Draft, sensitive: Sequence[Rule]) -> None:
    for rule in sensitive:
        victim = draft.most_frequent(rule.consequent)
        candidates = draft.shortest_first(draft.supporting(rule))
        draft.remove(victim, candidates[: draft.removals_to_hide(rule, victim)])


METHOD = Method("dsr", run_dsr)
