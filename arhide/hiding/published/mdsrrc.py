"""MDSRRC: remove the item that is in the most consequents from the most sensitive rows.

After Domadiya and Rao (2013), as docs/methods.md specifies it.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from statistics import multimode

from arhide.hiding.draft import Draft
from arhide.hiding.driver import Method
from arhide.hiding.published.clusters import count_sensitivities
from arhide.hiding.published.queues import LiveRules, QueueCache, Rank
from arhide.hiding.published.row_tracker import Mask, RowTracker
from arhide.model.rule import Rule


def run_mdsrrc(draft: Draft, _: Sequence[Rule]) -> None:
    tracker = RowTracker(draft)

    @lru_cache(16)
    def get_queue_cache(victim: int) -> QueueCache:
        victim_rules = frozenset(rule for rule in tracker.rules if victim in rule.consequent)
        return QueueCache(
            tracker, victim_rules, partial(_make_sensitivity_rank, tracker, victim_rules)
        )

    while live := tracker.get_live_rules():
        candidates = multimode(item for rule in live for item in rule.consequent)
        victim = tracker.find_most_frequent(candidates)
        queue = get_queue_cache(victim).get_queue(frozenset(live))
        while tracker.get_live_rules() is live:
            tracker.flip(victim, queue.find_best_row())
    tracker.commit()


def _make_sensitivity_rank(tracker: RowTracker, victim_rules: LiveRules, live: LiveRules) -> Rank:
    live_victim_rules = victim_rules & live
    masks_by_sensitivity: Counter[int] = Counter()
    for item, sensitivity in count_sensitivities(live).items():
        masks_by_sensitivity[sensitivity] |= tracker.to_mask([item])

    def rank(row_mask: Mask, length: int) -> int | None:
        if live_victim_rules.isdisjoint(tracker.find_supported_rules(row_mask)):
            return None
        score = sum(
            sensitivity * (row_mask & items).bit_count()
            for sensitivity, items in masks_by_sensitivity.items()
        )
        return length - (score << 32)

    return rank


METHOD = Method("mdsrrc", run_mdsrrc)
