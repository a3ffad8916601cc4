"""FHA: merge rules with the same victim (item to remove), and pair removals with insertions.

After Fouladfar and Naderi Dehkordi (2015), whose formulas docs/methods.md reconstructs.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, lru_cache, partial
from typing import NamedTuple

from arhide.hiding.draft import Draft
from arhide.hiding.driver import Method
from arhide.hiding.published.clusters import count_sensitivities
from arhide.hiding.published.row_tracker import Mask, RowTracker
from arhide.model.rule import Rule


class Leader(NamedTuple):
    """The paper's leading rule: a union of rules with one victim, and their maximum edit count."""

    victim: int
    is_in_antecedent: bool
    itemset: Mask
    antecedent: Mask
    edit_count: int


def run_fha(draft: Draft, _: Sequence[Rule]) -> None:
    tracker = RowTracker(draft)
    select_victims = lru_cache(32)(
        partial(_select_victims, _count_non_sensitive_rules(draft, tracker.items))
    )
    get_sources = cache(partial(_iter_source_rows, tracker))
    get_destinations = cache(partial(_iter_destination_rows, tracker))
    while live := tracker.get_live_rules():
        leaders = _build_leaders(tracker, live, select_victims(live))
        for leader in sorted(leaders, key=lambda leader: not leader.is_in_antecedent):
            _apply_leader(
                tracker, leader, get_sources(leader.itemset), get_destinations(leader.antecedent)
            )
    tracker.commit()


def _count_non_sensitive_rules(draft: Draft, items: Sequence[int]) -> Counter[int]:
    """Count the strong rules, other than the sensitive ones, that each item is in."""
    counts: Counter[int] = Counter()
    contains = {item: draft.problem.frequent.count_overlap([item]) for item in items}
    for rules in draft.other_rules(items):
        counts.update({item: int(contains[item][rules.itemset_indices].sum()) for item in items})
    return counts


def _select_victims(other_counts: Mapping[int, int], live: Sequence[Rule]) -> list[list[int]]:
    """Return each rule's items with the lowest ratio of non-sensitive to live sensitive rules."""
    cost = {
        item: Fraction(other_counts[item], count)
        for item, count in count_sensitivities(live).items()
    }
    min_costs = [min(cost[item] for item in rule.items) for rule in live]
    return [
        [item for item in rule.items if cost[item] == min_cost]
        for rule, min_cost in zip(live, min_costs, strict=True)
    ]


def _build_leaders(
    tracker: RowTracker, live: Sequence[Rule], victims: Sequence[list[int]]
) -> list[Leader]:
    leaders: list[Leader] = []
    for rule, tied_items in zip(live, victims, strict=True):
        victim = tied_items[0] if len(tied_items) == 1 else tracker.find_most_frequent(tied_items)
        is_in_antecedent = victim in rule.antecedent
        single_leader = Leader(
            victim,
            is_in_antecedent,
            *tracker.masks[rule],
            _count_edits(tracker, rule, is_in_antecedent),
        )
        for index, leader in enumerate(leaders):
            if leader.victim == victim and (
                merged := _merge_leaders(tracker, leader, single_leader)
            ):
                leaders[index] = merged
                break
        else:
            leaders.append(single_leader)
    return leaders


def _count_edits(tracker: RowTracker, rule: Rule, is_in_antecedent: bool) -> int:
    """Return the edits that hide `rule`, at least 1: the paper's N2, or N1 in the consequent."""
    itemset, antecedent = tracker.count_rule(rule)
    numerator, denominator = tracker.draft.target.min_confidence.as_integer_ratio()
    surplus = itemset - antecedent * numerator // denominator
    return max(
        1, surplus if is_in_antecedent else -(-surplus * denominator // (denominator + numerator))
    )


def _merge_leaders(tracker: RowTracker, first: Leader, second: Leader) -> Leader | None:
    """Merge two leaders, if no item would be on both sides and enough rows support the union."""
    antecedent = first.antecedent | second.antecedent
    consequent = (first.itemset ^ first.antecedent) | (second.itemset ^ second.antecedent)
    itemset, edit_count = antecedent | consequent, max(first.edit_count, second.edit_count)
    if antecedent & consequent or tracker.count(itemset) < edit_count:
        return None
    return first._replace(itemset=itemset, antecedent=antecedent, edit_count=edit_count)


def _apply_leader(
    tracker: RowTracker,
    leader: Leader,
    sources: Iterator[int | None],
    destinations: Iterator[int | None],
) -> None:
    for _ in range(leader.edit_count):
        if (source := next(sources)) is None:
            return
        tracker.flip(leader.victim, source)
        if (destination := next(destinations)) is None:
            return
        for item in tracker.to_items(leader.antecedent & ~tracker.rows[destination]):
            tracker.flip(item, destination)


def _iter_source_rows(tracker: RowTracker, itemset: Mask) -> Iterator[int | None]:
    return tracker.iter_first_matches(lambda row_mask: row_mask & itemset == itemset)


def _iter_destination_rows(tracker: RowTracker, antecedent: Mask) -> Iterator[int | None]:
    """Find the rows that lack an antecedent, and would gain no sensitive rule with it."""
    at_risk = [itemset for itemset, _ in tracker.masks.values() if itemset & antecedent]

    def can_receive(row_mask: Mask) -> bool:
        after = row_mask | antecedent
        return after != row_mask and not any(
            after & itemset == itemset != row_mask & itemset for itemset in at_risk
        )

    return tracker.iter_first_matches(can_receive)


METHOD = Method("fha", run_fha, edits="any")
