"""Find the rules that disclose a sensitive rule X ==> Y, whose itemset is Z.

A disclosing rule is one of:

1. The sensitive rule itself, if X is frequent and the rule is confident. Borgelt's programs and
   PyFIM print it then, because they apply the minimum support to the antecedent alone.
2. An equivalent rule: a strong rule with one item of Z as its consequent, and all other items of
   Z in its antecedent, possibly with additional items. It must depend on each of those items of
   Z: without any one of them, it is no longer confident.

A sensitive itemset is disclosed if it is frequent.

A restatement is a related notion: a rule with one item more or fewer than the sensitive rule, and
the same itemset count and antecedent count.

Every pass over the data serves all sensitive rules at once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from pyroaring import BitMap

from arhide.errors import LimitError, Option
from arhide.mining.counting import count_itemsets, count_rules
from arhide.model.arrays import Bools, Ints
from arhide.model.database import Database
from arhide.model.itemset_rows import deduplicate_rows, remove_items, stack_itemsets, unpad_itemsets
from arhide.model.itemsets import pad_itemsets
from arhide.model.rule import Rule
from arhide.model.thresholds import Thresholds
from arhide.model.transactions import Transactions

MAX_SUPERSETS = 5_000_000


def find_disclosing_rules(
    data: Transactions,
    sensitive_rules: Sequence[Rule],
    thresholds: Thresholds,
    max_length: int | None,
) -> list[list[Rule]]:
    """Return each sensitive rule's disclosing rules: itself first if it is one, then by length.

    `thresholds` must come from `Criteria.to_disclosure_thresholds`.

    >>> from fractions import Fraction
    >>> data = Database(["a", "b"], [BitMap(range(6)), BitMap(range(2))], 20)
    >>> thresholds = Thresholds(2, Fraction(1, 2))
    >>> [rules] = find_disclosing_rules(data, [Rule((0,), (1,))], thresholds, None)
    >>> [str(data.decode_rule(rule)) for rule in rules]
    ['b ==> a']
    """
    itemset_counts, antecedent_counts, _ = count_rules(data, sensitive_rules)
    has_antecedent = np.array([bool(rule.antecedent) for rule in sensitive_rules], bool)
    is_frequent = itemset_counts >= thresholds.min_count
    is_reported = antecedent_counts >= thresholds.min_count
    is_reported &= thresholds.is_confident(itemset_counts, antecedent_counts)
    discloses_itself = np.where(has_antecedent, is_reported, is_frequent)
    disclosing_rules = [
        [rule] if is_disclosing else []
        for rule, is_disclosing in zip(sensitive_rules, discloses_itself, strict=True)
    ]

    frequent_indices = np.flatnonzero(has_antecedent & is_frequent).tolist()
    frequent_rules = [sensitive_rules[index] for index in frequent_indices]
    supersets = mine_frequent_supersets(data, frequent_rules, thresholds.min_count, max_length)
    equivalents = EquivalentRules.from_supersets(frequent_rules, supersets)
    is_strong, depends_on_all = equivalents.evaluate_in(data, thresholds)
    for rule_index, rule in equivalents.to_rules(is_strong & depends_on_all):
        if rule != frequent_rules[rule_index]:
            disclosing_rules[frequent_indices[rule_index]].append(rule)
    return disclosing_rules


@dataclass(frozen=True, eq=False)
class Supersets:
    """Itemsets that contain all items of a sensitive rule, one in each row."""

    rule_index: Ints  # the index of that sensitive rule
    items: Ints
    padding: int  # the code that fills a row after its last item


def mine_frequent_supersets(
    data: Transactions, sensitive_rules: Sequence[Rule], min_count: int, max_length: int | None
) -> Supersets:
    """Return each sensitive rule's itemset and its frequent supersets, mined level by level.

    A superset has at most `max_length` items, except that one added item is always allowed.
    """
    padding = len(data.labels)
    itemsets = pad_itemsets([rule.items for rule in sensitive_rules], padding)
    max_added_counts = np.array(
        [(max_length or padding) - len(rule.items) for rule in sensitive_rules], np.int64
    )
    levels: list[tuple[Ints, Ints]] = [(np.arange(len(sensitive_rules)), itemsets)]

    def build_supersets(rule_indices: Ints, added_items: Ints) -> Ints:
        return np.sort(np.column_stack([itemsets[rule_indices], added_items]), axis=1)

    rule_indices, added_items = _find_frequent_additions(data, sensitive_rules, min_count)
    while len(rule_indices):
        levels.append((rule_indices, build_supersets(rule_indices, added_items)))
        can_grow = max_added_counts[rule_indices] > added_items.shape[1]
        remaining_count = MAX_SUPERSETS - sum(len(indices) for indices, _ in levels)
        rule_indices, added_items = _join_siblings(
            rule_indices[can_grow], added_items[can_grow], remaining_count
        )
        is_frequent = count_itemsets(data, build_supersets(rule_indices, added_items)) >= min_count
        rule_indices, added_items = rule_indices[is_frequent], added_items[is_frequent]
    level_indices, level_items = zip(*levels, strict=True)
    return Supersets(np.concatenate(level_indices), stack_itemsets(level_items, padding), padding)


def _find_frequent_additions(
    data: Transactions, sensitive_rules: Sequence[Rule], min_count: int
) -> tuple[Ints, Ints]:
    """Return the rule indices and, as a column, the items that are frequent with those rules."""
    items = np.flatnonzero(data.counts[: data.item_count] >= min_count)
    counts: Ints = np.zeros((len(sensitive_rules), len(items)), np.int64)
    if sensitive_rules:
        counts = data.sum_partitions(partial(_count_additions, rules=sensitive_rules, items=items))
    rule_indices, item_indices = np.nonzero(counts >= min_count)
    return rule_indices, items[item_indices, None]


def _count_additions(partition: Database, rules: Sequence[Rule], items: Ints) -> Ints:
    """Count the rows that contain each rule together with each item that is not in the rule."""
    covers = [partition.compute_cover(rule.items) for rule in rules]
    # The covers have few rows, so tidlists restricted to them are fast to intersect.
    covered_rows = BitMap.union(BitMap(), *covers)
    tidlists = [partition.tidlists[item] & covered_rows for item in items.tolist()]
    counts = np.zeros((len(rules), len(items)), np.int64)
    for rule_index, (rule, cover) in enumerate(zip(rules, covers, strict=True)):
        counts[rule_index] = list(map(cover.intersection_cardinality, tidlists))
        counts[rule_index, np.isin(items, rule.items)] = 0
    return counts


def _join_siblings(rule_indices: Ints, added_items: Ints, max_count: int) -> tuple[Ints, Ints]:
    """Join each pair of sorted rows that differ only in their last item, as Apriori does.

    Raise LimitError if there are more than `max_count` pairs.
    """
    prefixes = np.column_stack([rule_indices, added_items[:, :-1]])
    prefix_ids = np.cumsum(np.diff(prefixes, axis=0, prepend=-1).any(axis=1))
    rows = np.arange(len(prefix_ids))
    later_sibling_counts = np.searchsorted(prefix_ids, prefix_ids, "right") - rows - 1
    if later_sibling_counts.sum() > max_count:
        raise LimitError(
            t"the sensitive rules have more than {MAX_SUPERSETS:,} supersets that could disclose "
            t"them, which is the limit. Set a lower {Option('max_length')} or a smaller "
            t"{Option('support_margin')}."
        )
    first_rows = np.repeat(rows, later_sibling_counts)
    pair_starts = np.cumsum(later_sibling_counts) - later_sibling_counts
    second_rows = first_rows + 1 + np.arange(len(first_rows)) - pair_starts[first_rows]
    joined_items = np.column_stack([added_items[first_rows], added_items[second_rows, -1]])
    return rule_indices[first_rows], joined_items


@dataclass(frozen=True, eq=False)
class EquivalentRules:
    """Rules that contain all items of a sensitive rule, one of them as the consequent.

    Such a rule discloses the sensitive rule if both results of `evaluate_in` are true for it.
    """

    rule_index: Ints  # the index of the sensitive rule
    itemset: Ints
    consequent: Ints
    required_items: Ints  # the sensitive rule's other items, which are in the antecedent
    padding: int  # the code that fills a row after its last item

    @classmethod
    def from_supersets(cls, sensitive_rules: Sequence[Rule], supersets: Supersets) -> Self:
        """Return one rule for each superset and each item of its sensitive rule."""
        padding, rule_indices = supersets.padding, supersets.rule_index
        rule_items = pad_itemsets([rule.items for rule in sensitive_rules], padding)[rule_indices]
        rows, positions = np.nonzero(rule_items != padding)
        consequents = rule_items[rows, positions]
        linked_items = remove_items(rule_items[rows], consequents, padding)[:, :-1]
        return cls(rule_indices[rows], supersets.items[rows], consequents, linked_items, padding)

    def select(self, mask: Bools) -> EquivalentRules:
        return EquivalentRules(
            self.rule_index[mask],
            self.itemset[mask],
            self.consequent[mask],
            self.required_items[mask],
            self.padding,
        )

    @property
    def antecedent(self) -> Ints:
        return remove_items(self.itemset, self.consequent, self.padding)

    def shorten_antecedents(self) -> Iterator[tuple[Ints, Ints, Bools]]:
        """Yield the rules without one required item, for each column of `required_items`.

        Each result has the itemsets, the antecedents, and a mask of the rules that have an item
        in that column.
        """
        antecedents = self.antecedent
        for items in self.required_items.T:
            yield (
                remove_items(self.itemset, items, self.padding),
                remove_items(antecedents, items, self.padding),
                items != self.padding,
            )

    def evaluate_in(self, data: Transactions, thresholds: Thresholds) -> tuple[Bools, Bools]:
        """Return which rules are strong, and which are confident only with every required item."""
        shortened = list(self.shorten_antecedents())
        blocks = [self.itemset, self.antecedent]
        for itemsets, antecedents, _ in shortened:
            blocks += [itemsets, antecedents]
        distinct_itemsets, inverse = deduplicate_rows(np.concatenate(blocks))
        counts = count_itemsets(data, distinct_itemsets)[inverse]
        counts = counts.reshape(len(blocks), len(self.rule_index))
        depends_on_all = np.ones(len(self.rule_index), bool)
        for itemset_counts, antecedent_counts, (*_, has_item) in zip(
            counts[2::2], counts[3::2], shortened, strict=True
        ):
            is_confident = thresholds.is_confident(itemset_counts, antecedent_counts)
            depends_on_all &= ~(has_item & is_confident)
        return thresholds.is_strong(counts[0], counts[1]), depends_on_all

    def to_rules(self, mask: Bools) -> Iterator[tuple[int, Rule]]:
        """Yield the rules that `mask` selects, each after the index of its sensitive rule."""
        antecedents = unpad_itemsets(self.antecedent[mask], self.padding)
        rules = map(Rule, antecedents, zip(self.consequent[mask].tolist()))
        return zip(self.rule_index[mask].tolist(), rules, strict=True)


def find_restatements(data: Transactions, sensitive_rules: Sequence[Rule]) -> list[list[Rule]]:
    """Return each sensitive rule's restatements, in two passes over `data`.

    A rule that no transaction contains has none.

    >>> from arhide import read
    >>> data = read([["a", "b", "c"], ["a", "c"], ["b"], ["c"]]).database
    >>> [rules] = find_restatements(data, [Rule((0,), (1,))])
    >>> [str(data.decode_rule(rule)) for rule in rules]
    ['a c ==> b', 'a ==> b c']
    """
    implied_items: dict[int, set[int]] = {}
    for partition_items in data.map(partial(_find_implied_items, rules=sensitive_rules)):
        for index, items in partition_items.items():
            implied_items[index] = items & implied_items.get(index, items)
    neighbours = {
        index: _list_neighbours(sensitive_rules[index], sorted(items))
        for index, items in implied_items.items()
    }
    all_rules = [*sensitive_rules, *(rule for rules in neighbours.values() for rule in rules)]
    itemsets = list({items for rule in all_rules for items in (rule.items, rule.antecedent)})
    itemset_counts = count_itemsets(data, pad_itemsets(itemsets, len(data.labels)))
    counts = dict(zip(itemsets, itemset_counts.tolist(), strict=True))

    def get_counts(rule: Rule) -> tuple[int, int]:
        return counts[rule.items], counts[rule.antecedent]

    return [
        [other for other in neighbours.get(index, ()) if get_counts(other) == get_counts(rule)]
        for index, rule in enumerate(sensitive_rules)
    ]


def _find_implied_items(partition: Database, rules: Sequence[Rule]) -> dict[int, set[int]]:
    """Map the index of each rule that occurs to the other items in every row that contains it."""
    covers = {
        index: cover
        for index, rule in enumerate(rules)
        if (cover := partition.compute_cover(rule.items))
    }
    # Only the items of a cover's first row can be in all of its rows.
    first_rows, items_by_row = BitMap(map(BitMap.min, covers.values())), defaultdict(list)
    min_count = min(map(len, covers.values()), default=partition.transaction_count + 1)
    for item in np.flatnonzero(partition.counts[: partition.item_count] >= min_count).tolist():
        for row in partition.tidlists[item] & first_rows:
            items_by_row[row].append(item)
    return {
        index: {
            item
            for item in items_by_row[cover.min()]
            if item not in rules[index].items and cover.issubset(partition.tidlists[item])
        }
        for index, cover in covers.items()
    }


def _list_neighbours(rule: Rule, implied_items: Sequence[int]) -> list[Rule]:
    """Return `rule` with one implied item added to a side, or with one of its items removed."""
    antecedent, consequent = rule
    neighbours = []
    if antecedent:
        antecedents = (_flip_item(antecedent, item) for item in [*implied_items, *antecedent])
        neighbours += [Rule(items, consequent) for items in antecedents if items]
    consequents = (_flip_item(consequent, item) for item in [*implied_items, *consequent])
    return neighbours + [Rule(antecedent, items) for items in consequents if items]


def _flip_item(items: tuple[int, ...], item: int) -> tuple[int, ...]:
    """Remove `item` from the sorted `items` if it is there, and otherwise add it."""
    return tuple(sorted(set(items) ^ {item}))
