"""The draft of partitioned data. Each partition weights its own rows, and returns the lowest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from pyroaring import BitMap

from arhide.hiding.draft import BaseDraft, select_smallest_columns
from arhide.hiding.problem import Problem
from arhide.mining.counting import count_itemsets
from arhide.mining.incidence import count_in_rows, sum_row_weights
from arhide.model.arrays import Ints, to_bitmap, to_rows
from arhide.model.database import Database
from arhide.model.itemsets import pad_itemsets
from arhide.model.rule import Rule
from arhide.model.transactions import Transactions


class PartitionedDraft(BaseDraft):
    """Makes the same edits as `Draft` would make on the concatenated partitions.

    Only rows that support a sensitive rule can be edited, so passes use a copy with just those.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        data, sensitive_rules = problem.database, problem.sensitive
        self._editable = data.transform(
            partial(_restrict_to_supporting_rows, sensitive_rules=sensitive_rules)
        )
        self._counts = problem.frequent.counts.copy()
        # A sensitive rule need not be frequent, so its itemsets are counted separately.
        sides = {items for rule in sensitive_rules for items in (rule.items, rule.antecedent)}
        sides |= {(item,) for rule in sensitive_rules for item in rule.items}
        self._side_indices = {items: index for index, items in enumerate(sorted(sides))}
        self._sides = pad_itemsets(list(self._side_indices), len(data.labels))
        self._side_counts = count_itemsets(data, self._sides)

    def to_transactions(self) -> Transactions:
        merge_rows = partial(_merge_edited_rows, sensitive_rules=self.problem.sensitive)
        return self.problem.database.transform(merge_rows, self._editable)

    def support(self, *items: int) -> int:
        """Count the itemset, the antecedent or a single item of a sensitive rule."""
        return int(self._side_counts[self._side_indices[items]])

    def count_frequent_itemsets(self) -> Ints:
        return self._counts

    def remove_from_min_weight_rows(
        self, item: int, rule: Rule, removal_count: int, weights: Ints
    ) -> None:
        frequent, used = self.problem.frequent, weights.any(axis=0)
        find_candidates = partial(
            _find_min_weight_rows, rule, removal_count, frequent.items[used], weights[:, used]
        )
        best = np.empty((len(weights) + 1, 0), np.int64)
        for candidates in self._editable.map(find_candidates):
            best = np.concatenate([best, candidates], axis=1)
            if best.shape[1] > 2 * removal_count:
                best = best[:, select_smallest_columns(best, removal_count)]
        rows = to_bitmap(best[-1, select_smallest_columns(best, removal_count)])
        has_item, sides = frequent.count_overlap([item]) > 0, (self._sides == item).any(axis=1)
        count = partial(_count_in_removed_rows, rows, frequent.items[has_item], self._sides[sides])
        for frequent_decrements, side_decrements in self._editable.map(count):
            self._counts[has_item] -= frequent_decrements
            self._side_counts[sides] -= side_decrements
        self._editable = self._editable.transform(partial(_remove_item, item, rows))
        self.edit_count += len(rows)


def _find_supporting_rows(partition: Database, sensitive_rules: Sequence[Rule]) -> BitMap:
    return BitMap.union(
        BitMap(), *(partition.compute_cover(rule.items) for rule in sensitive_rules)
    )


def _restrict_to_supporting_rows(partition: Database, sensitive_rules: Sequence[Rule]) -> Database:
    rows = _find_supporting_rows(partition, sensitive_rules)
    return replace(partition, tidlists=[tidlist & rows for tidlist in partition.tidlists])


def _merge_edited_rows(
    partition: Database, edited: Database, sensitive_rules: Sequence[Rule]
) -> Database:
    rows = _find_supporting_rows(partition, sensitive_rules)
    items = {item for rule in sensitive_rules for item in rule.items}
    return partition.with_tidlists(
        {item: (partition.tidlists[item] - rows) | edited.tidlists[item] for item in items}
    )


def _find_min_weight_rows(
    rule: Rule, count: int, itemsets: Ints, weights: Ints, partition: Database
) -> Ints:
    """Return the `count` rows of lowest weight, as columns: totals, then global index."""
    rows = partition.compute_cover(rule.items)
    totals = sum_row_weights(partition.tidlists, itemsets, weights, rows)
    columns = np.vstack([totals, to_rows(rows) + np.int64(partition.first_row)])
    return columns[:, select_smallest_columns(columns, count)]


def _count_in_removed_rows(
    rows: BitMap, frequent_itemsets: Ints, side_itemsets: Ints, partition: Database
) -> tuple[Ints, Ints]:
    local_rows = partition.to_local_rows(rows)
    count = partial(count_in_rows, partition.tidlists, rows=local_rows)
    return count(frequent_itemsets), count(side_itemsets)


def _remove_item(item: int, rows: BitMap, partition: Database) -> Database:
    return partition.with_tidlists({item: partition.tidlists[item] - partition.to_local_rows(rows)})
