"""FHSAR: from the row that supports most rules for its length, remove the item in most of them.

After Weng et al. (2008), as docs/methods.md specifies it.
"""

from collections.abc import Sequence
from functools import cache

from arhide.hiding.draft import Draft
from arhide.hiding.driver import Method
from arhide.hiding.published.clusters import count_sensitivities
from arhide.hiding.published.queues import LiveRules, QueueCache, Rank
from arhide.hiding.published.row_tracker import Mask, RowTracker
from arhide.model.rule import Rule


def run_fhsar(draft: Draft, _: Sequence[Rule]) -> None:
    tracker, find_victim = RowTracker(draft), cache(_find_victim)

    def make_weight_rank(live: LiveRules) -> Rank:
        def rank(row_mask: Mask, length: int) -> int | None:
            rules = tracker.find_supported_rules(row_mask) & live
            return _rank_weight(find_victim(rules)[1], length) if rules else None

        return rank

    queues = QueueCache(tracker, tracker.rules, make_weight_rank)
    while live := tracker.get_live_rules():
        queue = queues.get_queue(rules := frozenset(live))
        while tracker.get_live_rules() is live:
            row = queue.find_best_row()
            tracker.flip(
                find_victim(tracker.find_supported_rules(tracker.rows[row]) & rules)[0], row
            )
    tracker.commit()


def _find_victim(rules: LiveRules) -> tuple[int, int]:
    """Return the item that is in most of the rules, and in how many."""
    return max(sorted(count_sensitivities(rules).items()), key=lambda entry: entry[1])


def _rank_weight(rule_count: int, length: int) -> int:
    """Rank the weight rule_count / 2 ** (length - 1) exactly, as an exponent and a mantissa.

    >>> _rank_weight(3, 9) < _rank_weight(1, 8) == _rank_weight(2, 9) < _rank_weight(1, 9)
    True
    """
    digits = rule_count.bit_length()
    return ((length - digits) << 32) - (rule_count << (32 - digits))


METHOD = Method("fhsar", run_fhsar)
