"""The rules of a family of itemsets."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from arhide.errors import InputError, Option
from arhide.mining.counting import count_itemsets
from arhide.mining.frequent import mine_frequent_itemsets
from arhide.mining.limits import Limits
from arhide.model.arrays import Bools, Ints, map_in_threads
from arhide.model.itemsets import Itemsets
from arhide.model.rule import Rule
from arhide.model.tables import RuleTable
from arhide.model.thresholds import Scope, Thresholds
from arhide.model.transactions import Transactions

# Takes the indices of some rules' itemsets and antecedents.
type RulePredicate = Callable[[Ints, Ints], Bools]

_CANDIDATES_PER_BATCH = 1 << 18
_MAX_RULE_LENGTH = 18
_MIN_ITEMSETS_FOR_THREADS = 10_000


def mine_scope_itemsets(data: Transactions, scope: Scope) -> Itemsets:
    """Return the frequent itemsets from which the rules of `scope` come, or raise LimitError."""
    limits = Limits(max_consequent=scope.max_consequent)
    return mine_frequent_itemsets(data, scope.thresholds.min_count, scope.max_length, limits)


def make_strength_predicate(counts: Ints, thresholds: Thresholds) -> RulePredicate:
    """Return the predicate of a strong rule, where the itemsets have `counts`."""
    required_counts, counts = (
        thresholds.compute_required_count(counts).astype(np.int32),
        counts.astype(np.int32),
    )
    return lambda itemset, antecedent: counts.take(itemset) >= required_counts.take(antecedent)


def generate_strong_rules(
    itemsets: Itemsets, scope: Scope, narrow: Callable[[RuleTable], RuleTable] = lambda batch: batch
) -> RuleTable:
    """Return the strong rules, in the order of their itemsets. `narrow` filters each batch."""
    predicate = make_strength_predicate(itemsets.counts, scope.thresholds)
    batches = iter_rule_batches(itemsets, predicate, scope.max_consequent)
    ordered = (batch[batch.itemset_indices.argsort(kind="stable")] for batch in batches)
    return RuleTable.concatenate(itemsets, list(map(narrow, ordered)))


def build_rule_table(rules: Sequence[Rule], database: Transactions) -> RuleTable:
    """Return `rules` as a table, with their measures in `database`."""
    for rule in rules:
        if not rule.antecedent or len(rule.items) > _MAX_RULE_LENGTH:
            raise InputError(
                t"{Option('rules')}: {database.decode_rule(rule)} needs an arrow and at most "
                t"{_MAX_RULE_LENGTH} items.",
                t"Write it directly in the file for {Option('sensitive')}.",
            )
    levels = []
    for length in range(max(len(rule.items) for rule in rules) + 1):
        subsets = sorted({items for rule in rules for items in combinations(rule.items, length)})
        levels.append((np.array(subsets, np.int64), np.zeros(len(subsets), np.int64)))
    family = Itemsets.from_levels(database.labels, levels)
    family = family.with_counts(count_itemsets(database, family.items))
    return RuleTable(
        family,
        family.find_tuples([rule.items for rule in rules]),
        family.find_tuples([rule.antecedent for rule in rules]),
        np.array([sum(1 << rule.items.index(item) for item in rule.consequent) for rule in rules]),
    )


def iter_rule_batches(
    itemsets: Itemsets,
    predicate: RulePredicate,
    max_consequent: int | None,
    itemset_mask: Bools | None = None,
) -> Iterator[RuleTable]:
    """Yield batches of the rules that satisfy `predicate`, from the itemsets in `itemset_mask`.

    The predicate must be anti-monotone, as confidence is: if it rejects a rule, it also rejects
    the rules that move more items from the antecedent to the consequent.
    """
    subset_indices = itemsets.subset_indices

    def split_itemsets(task: tuple[int, Ints]) -> RuleTable:
        length, itemset_indices = task
        longest = min(length - 1, max_consequent or length)
        itemset, antecedent, consequent_positions = (
            itemset_indices,
            itemset_indices,
            np.zeros(len(itemset_indices), np.int32),
        )
        # From the last position down, so that a move does not shift the positions yet to come.
        for position in reversed(range(length)):
            shorter = subset_indices[position].take(antecedent)
            passed = predicate(itemset, shorter)
            if length - position > longest:
                passed &= np.bitwise_count(consequent_positions) < longest
            new = np.flatnonzero(passed)
            itemset = np.concatenate([itemset, itemset.take(new)])
            antecedent = np.concatenate([antecedent, shorter.take(new)])
            consequent_positions = np.concatenate(
                [consequent_positions, consequent_positions.take(new) | 1 << position]
            )
        return RuleTable(itemsets, itemset, antecedent, consequent_positions)[
            len(itemset_indices) :
        ]

    def iter_tasks() -> Iterator[tuple[int, Ints]]:
        limits = Limits(max_consequent=max_consequent)
        for length, span in itemsets.iter_levels(2):
            itemset_indices = np.arange(span.start, span.stop, dtype=np.int32)
            itemset_indices = (
                itemset_indices if itemset_mask is None else itemset_indices[itemset_mask[span]]
            )
            step = 1 + _CANDIDATES_PER_BATCH // limits.compute_size([(length, 1)])[1]
            yield from (
                (length, itemset_indices[start : start + step])
                for start in range(0, len(itemset_indices), step)
            )

    return (
        map_in_threads(split_itemsets, iter_tasks())
        if len(itemsets) > _MIN_ITEMSETS_FOR_THREADS
        else map(split_itemsets, iter_tasks())
    )
