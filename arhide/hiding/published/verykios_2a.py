"""Algorithm 2.a: remove a rule's most frequent item, of either side, from the shortest rows.

After Verykios et al. (2004), as docs/methods.md specifies it.
"""

from collections.abc import Sequence

from arhide.hiding.draft import Draft
from arhide.hiding.driver import Method
from arhide.model.rule import Rule


def run_verykios_2a(draft: Draft, sensitive: Sequence[Rule]) -> None:
    for rule in sensitive:
        victim = draft.most_frequent(rule.items)
        candidates = draft.shortest_first(draft.supporting(rule))
        draft.remove(victim, candidates[: draft.removals_to_hide(rule, victim)])


METHOD = Method("2a", run_verykios_2a)
