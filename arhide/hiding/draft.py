"""The working copy that a method edits."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np
from pyroaring import BitMap

from arhide.hiding.problem import Problem
from arhide.mining.incidence import count_changes, sum_row_weights
from arhide.mining.rules import RulePredicate, iter_rule_batches, make_strength_predicate
from arhide.model.arrays import Bools, Ints, find_differing_rows, to_bitmap, to_rows
from arhide.model.database import Database
from arhide.model.rule import Rule
from arhide.model.tables import RuleTable
from arhide.model.transactions import Transactions

type Rows = BitMap | Ints | Iterable[int]

WEIGHT_SCALE = 720_720 * 16  # represents a weight of 1, and is divisible by most small integers


class BaseDraft(ABC):
    """The methods of `Draft` that need no direct access to rows. Counts reflect all edits."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.thresholds = problem.scope.thresholds  # for the non-sensitive rules
        self.target = problem.target  # for the sensitive rules
        self.transaction_count = problem.database.transaction_count
        self.edit_count = 0
        self.notes: set[str] = set()  # for the report

    @abstractmethod
    def to_transactions(self) -> Transactions:
        """Return the data with all edits so far."""

    @abstractmethod
    def support(self, *items: int) -> int:
        """Return the number of transactions that contain all of `items`."""

    @abstractmethod
    def count_frequent_itemsets(self) -> Ints:
        """Return the current count of each itemset that was frequent in the original."""

    @abstractmethod
    def remove_from_min_weight_rows(
        self, item: int, rule: Rule, removal_count: int, weights: Ints
    ) -> None:
        """Remove `item` from the `removal_count` rows of `rule` with the lowest `row_totals`.

        Each row of `weights` breaks the ties of the previous one, and then the earlier row wins.
        """

    def rule_counts(self, rule: Rule) -> tuple[int, int]:
        """Return the counts of the rule's itemset and of its antecedent."""
        return self.support(*rule.items), self.support(*rule.antecedent)

    def is_live(self, rule: Rule) -> bool:
        """Return whether the sensitive `rule` is still strong."""
        return self.target.is_strong(*self.rule_counts(rule))

    def live(self, rules: Iterable[Rule]) -> list[Rule]:
        """Return those of `rules` that are still strong."""
        return list(filter(self.is_live, rules))

    def confidence(self, rule: Rule) -> Fraction:
        """Return the exact confidence of `rule`."""
        return Fraction(*self.rule_counts(rule))

    def insertions_to_hide(self, rule: Rule) -> int:
        """Return how many rows must gain the antecedent, but not the rule: 0 if it is hidden."""
        counts = self.rule_counts(rule)
        return int(
            self.target.count_edits_to_hide(*counts, itemset_decrement=0, antecedent_increment=1)
        )

    def removals_to_hide(self, rule: Rule, victim: int) -> int:
        """Return how many supporting rows must lose the item `victim`: 0 if `rule` is hidden."""
        increment = -1 if victim in rule.antecedent else 0
        return int(
            self.target.count_edits_to_hide(*self.rule_counts(rule), antecedent_increment=increment)
        )

    def most_frequent(self, items: Iterable[int]) -> int:
        """Return the item of highest support. Ties go to the lower item."""
        return max(sorted(items), key=self.support)

    def other_rules(
        self, items: Iterable[int], predicate: RulePredicate | None = None
    ) -> Iterator[RuleTable]:
        """Yield batches of the strong, non-sensitive rules that contain any of `items`.

        `predicate` replaces the test for a strong rule; see `iter_rule_batches`. Itemsets that were
        not frequent in the original are not considered.
        """
        counts = self.count_frequent_itemsets()
        frequent = self.problem.frequent
        itemset_mask: Bools = (frequent.count_overlap(items) > 0) & (
            counts >= self.thresholds.min_count
        )
        sensitive_keys = frequent.find_rule_keys(self.problem.sensitive)
        is_sensitive_itemset = np.zeros(len(frequent), bool)
        is_sensitive_itemset[sensitive_keys[sensitive_keys >= 0] >> 32] = True
        predicate = predicate or make_strength_predicate(counts, self.thresholds)
        for rules in iter_rule_batches(
            frequent, predicate, self.problem.scope.max_consequent, itemset_mask
        ):
            if is_sensitive_itemset.take(rules.itemset_indices).any():
                rules = rules[~np.isin(rules.keys, sensitive_keys)]
            yield replace(rules, itemsets=frequent.with_counts(counts))


class Draft(BaseDraft):
    """The data that a `Method` edits. Items and rows are integers, and counts are up to date."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert isinstance(problem.database, Database)
        self._tidlists = list(problem.database.tidlists)
        self._current = replace(problem.database, tidlists=self._tidlists)
        self._counts = problem.frequent.counts.copy()
        self._stale_tidlists: dict[int, BitMap] = {}  # of the edited items, at the last count

    def to_transactions(self) -> Database:
        return replace(self._current, tidlists=list(self._tidlists))

    def support(self, *items: int) -> int:
        return len(self._tidlists[items[0]]) if len(items) == 1 else self._current.count(items)

    def holding(self, items: Iterable[int]) -> BitMap:
        """Return the rows that contain all of `items`."""
        return self._current.compute_cover(items)

    def lacking(self, items: Iterable[int]) -> BitMap:
        """Return the rows that lack at least one of the items."""
        return self.holding(items).flip(0, self.transaction_count)

    def supporting(self, *rules: Rule) -> BitMap:
        """Return the rows that contain both sides of any of `rules`."""
        return BitMap.union(BitMap(), *(self.holding(rule.items) for rule in rules))

    @cached_property
    def lengths(self) -> Ints:
        """The number of items in each row."""
        return self._current.compute_lengths()

    def shortest_first(self, rows: BitMap) -> Ints:
        """Order rows by length. Ties go to the earlier row."""
        row_indices = to_rows(rows)
        return row_indices[np.argsort(self.lengths[row_indices], kind="stable")]

    def scores(self, rows: BitMap, points: Mapping[int, int]) -> Ints:
        """Return, for each of `rows`, the sum of the `points` of its items."""
        scores = np.zeros(self.transaction_count, np.int64)
        for item, item_points in points.items():
            scores[to_rows(self._tidlists[item] & rows)] += item_points
        return scores[to_rows(rows)]

    def count_frequent_itemsets(self) -> Ints:
        if self._stale_tidlists:
            frequent = self.problem.frequent
            is_affected = frequent.count_overlap(self._stale_tidlists) > 0
            old, new = list(self._tidlists), self._tidlists
            for item, tidlist in self._stale_tidlists.items():
                old[item] = tidlist
            rows = find_differing_rows(old, new, self._stale_tidlists)
            self._counts[is_affected] += count_changes(old, new, frequent.items[is_affected], rows)
            self._stale_tidlists.clear()
        return self._counts

    def row_totals(self, weights: Ints, rows: BitMap) -> Ints:
        """Add up, for each row, the weights of the frequent itemsets that it contains.

        `weights` has an integer for each itemset of `problem.frequent`, or several such rows.
        """
        weighted = np.atleast_2d(weights).any(axis=0)
        itemsets = self.problem.frequent.items[weighted]
        return sum_row_weights(self._tidlists, itemsets, weights[..., weighted], rows)

    def remove_from_min_weight_rows(
        self, item: int, rule: Rule, removal_count: int, weights: Ints
    ) -> None:
        rows = self.supporting(rule)
        indices = select_smallest_columns(self.row_totals(weights, rows), removal_count)
        self.remove(item, to_rows(rows)[indices])

    def remove(self, item: int, rows: Rows) -> None:
        """Remove `item` from those of `rows` that contain it."""
        self._flip(item, _coerce_to_bitmap(rows) & self._tidlists[item], -1)

    def insert(self, item: int, rows: Rows) -> None:
        """Insert `item` into those of `rows` that lack it."""
        self._flip(item, _coerce_to_bitmap(rows) - self._tidlists[item], +1)

    def complete(self, items: Iterable[int], rows: Rows) -> None:
        """Insert into each row those of the items that it lacks."""
        rows = _coerce_to_bitmap(rows)
        for item in items:
            self.insert(item, rows)

    def _flip(self, item: int, rows: BitMap, change: int) -> None:
        if not rows:
            return
        if "lengths" in vars(self):
            self.lengths[to_rows(rows)] += change
        self._stale_tidlists.setdefault(item, self._tidlists[item])
        self._tidlists[item] = self._tidlists[item] ^ rows
        self.edit_count += len(rows)


def select_smallest_columns(totals: Ints, count: int) -> Ints:
    """Return the ascending indices of the `count` lexicographically smallest columns.

    >>> select_smallest_columns(np.array([[5, 1, 1, 1], [0, 7, 2, 7]]), 2).tolist()
    [1, 2]
    """
    return np.sort(np.lexsort(totals[::-1])[:count])


def _coerce_to_bitmap(rows: Rows) -> BitMap:
    return to_bitmap(rows) if isinstance(rows, np.ndarray) else BitMap(rows)
