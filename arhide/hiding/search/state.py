"""The sample of rows that is being edited, with incrementally updated itemset counts."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from pyroaring import BitMap

from arhide.hiding.search.constraints import FIRST_EXTRA, ROUNDING_TOLERANCE
from arhide.hiding.search.objective import Objective
from arhide.hiding.search.penalties import RuleDistances
from arhide.hiding.search.sampling import Sample
from arhide.hiding.search.strata import Strata
from arhide.mining.incidence import RowIndex, build_item_matrix, compute_covers, pack_bits
from arhide.model.arrays import Bools, Floats, Ints, find_differing_rows, to_bitmap, to_rows
from arhide.model.database import Database

_CELLS_PER_BLOCK = 1 << 24  # itemsets * rows; bounds the memory of a recount


class Change(NamedTuple):
    """Edits to some rows, as item-by-row matrices before and after.

    `items` must include every item that shares an itemset with an edited item.
    """

    items: Ints
    rows: Ints
    before: Bools
    after: Bools


class SearchState:
    """The edited sample `data`, and the `counts` of the objective's itemsets. Only it changes them.

    The counts are those of the complete data, in which one edit of the sample represents `weight`
    edits. Distances and violations are divided by `weight`, so the search sees the same scale at
    every data size.
    """

    def __init__(self, sample: Sample, objective: Objective, counts: Floats) -> None:
        self.original, self.data, self.weight = sample.original, sample.current, sample.weight
        self.row_lengths = self.data.compute_lengths().astype(np.int32)
        self.strata: Strata | None = None  # set if moves must stay within strata
        self._original_by_row = RowIndex(self.original)
        self._edited_rows: dict[int, BitMap] = {}  # by item
        self._update_edited_rows(self.original.find_differing_items(self.data))
        self.set_objective(objective, counts)

    def set_objective(self, objective: Objective, counts: Floats) -> None:
        """Switch to `objective`, whose itemsets now have `counts`."""
        self.objective, self.counts = objective, counts.copy()

    def compute_rule_distances(self) -> RuleDistances:
        rules, thresholds = self.objective.rules, self.objective.thresholds
        min_confidence, counts = float(thresholds.min_confidence), self.counts / self.weight
        support_distances = (counts - (thresholds.min_count - 0.5) / self.weight).astype(np.float32)
        # The tolerance makes a rule that has exactly the minimum confidence strong.
        required_counts = counts * min_confidence - ROUNDING_TOLERANCE
        confidence_distances = counts.take(rules.itemset) - required_counts.take(rules.antecedent)
        return RuleDistances(
            rules.itemset,
            rules.antecedent,
            rules.sign,
            rules.weight,
            support_distances.take(rules.itemset),
            confidence_distances.astype(np.float32),
            np.float32(min_confidence),
        )

    def find_near_constraints(self, max_slack: float) -> tuple[Ints, Floats]:
        """Return the constraints with less slack than `max_slack`, and their conditions' values."""
        constraints, min_value = self.objective.constraints, -max_slack * self.weight
        # The first two conditions exclude most constraints, at a fraction of the cost.
        values = constraints.evaluate_conditions(self.counts, slice(None), FIRST_EXTRA)
        indices = np.flatnonzero(values.min(axis=0) > min_value)
        values = constraints.evaluate_conditions(self.counts, indices)
        is_near = values.min(axis=0) > min_value
        return indices[is_near], values[:, is_near] / self.weight

    def count_side_effects(self) -> float:
        """Return the weighted number of tracked rules that are lost or ghost."""
        rules = self.compute_rule_distances()
        return float(rules.weight[rules.violation > 0].sum(dtype=np.float64))

    def count_edits(self) -> int:
        return sum(map(len, self._edited_rows.values()))

    def count_unmatched_removals(self) -> int:
        """Count the removals that should be moves within strata, but have no insertion."""
        if self.strata is None:
            return 0
        current, initial = self.data.tidlists, self.strata.initial.tidlists
        return sum(len(initial[item]) - len(current[item]) for item in self._edited_rows)

    def find_edited_rows(self, items: Iterable[int]) -> BitMap:
        """Return the rows in which any of `items` is edited."""
        edited_rows = self._edited_rows
        return BitMap.union(BitMap(), *(edited_rows[item] for item in items if item in edited_rows))

    def build_item_matrix(self, items: Ints, rows: BitMap) -> Bools:
        """Return which of `rows` now contain each of `items`, which may be groups or padding."""
        matrix = self._original_by_row.build_item_matrix(items, to_rows(rows))
        edited = np.flatnonzero(np.isin(items, list(self._edited_rows)))
        edited_rows = [self._edited_rows[item] for item in items[edited].tolist()]
        matrix[edited] ^= build_item_matrix(edited_rows, range(len(edited_rows)), rows)
        derived = np.flatnonzero(items >= self.data.item_count)
        matrix[derived] = build_item_matrix(self.data.tidlists, items[derived].tolist(), rows)
        return matrix

    def apply_change(self, change: Change) -> None:
        is_edited, tidlists = change.before != change.after, self.data.tidlists
        indices = np.flatnonzero(is_edited.any(axis=1) & (change.items < self.data.item_count))
        new_tidlists = {
            item: tidlists[item] ^ to_bitmap(change.rows[is_edited[index]])
            for index, item in zip(indices, change.items[indices].tolist(), strict=True)
        }
        self._update_counts(change)
        self._replace_tidlists(new_tidlists)

    def restore_data(self, data: Database) -> None:
        """Switch to `data`, another edited copy of the same sample."""
        items = self.data.find_differing_items(data)
        self.set_tidlists({item: data.tidlists[item] for item in items})

    def set_tidlists(self, tidlists: Mapping[int, BitMap]) -> None:
        """Set the rows that contain each item of `tidlists`, and update the counts."""
        old = self.data
        self._replace_tidlists(tidlists)
        new = self.data
        groups = [group for group in old.groups if old.tidlists[group] is not new.tidlists[group]]
        items = self.append_related_items(np.array([*tidlists, *groups], np.intp))
        rows = find_differing_rows(old.tidlists, new.tidlists, tidlists)
        block_size = max(64, _CELLS_PER_BLOCK // len(self.counts))
        for start in range(0, len(rows), block_size):
            block = rows[start : start + block_size]
            before = build_item_matrix(old.tidlists, items.tolist(), block)
            after = build_item_matrix(new.tidlists, items.tolist(), block)
            self._update_counts(Change(items, to_rows(block), before, after))

    def append_related_items(self, items: Ints) -> Ints:
        """Return `items`, then the items that share an itemset with them, and then the padding."""
        objective = self.objective
        is_related = np.zeros(objective.padding + 1, bool)
        is_related[objective.itemsets[objective.find_overlapping(items)]] = is_related[-1] = True
        is_related[items] = False
        return np.append(items, np.flatnonzero(is_related))

    def _update_counts(self, change: Change) -> None:
        objective, (items, rows, before, after) = self.objective, change
        is_edited = (before != after).any(axis=1)
        affected = np.flatnonzero(objective.find_overlapping(items[is_edited]))
        index_of_item = np.zeros(objective.padding + 1, np.intp)
        index_of_item[items] = np.arange(len(items))
        itemsets = index_of_item.take(objective.itemsets.take(affected, axis=0))
        affects_length = is_edited & (items < self.data.item_count)
        for matrix, sign in ((after, 1), (before, -1)):
            word_counts = np.bitwise_count(compute_covers(pack_bits(matrix), itemsets))
            self.counts[affected] += sign * self.weight * word_counts.sum(axis=1, dtype=np.int64)
            self.row_lengths[rows] += sign * matrix[affects_length].sum(axis=0, dtype=np.int32)

    def _replace_tidlists(self, tidlists: Mapping[int, BitMap]) -> None:
        self.data = self.data.with_tidlists(tidlists)
        self._update_edited_rows(tidlists)

    def _update_edited_rows(self, items: Iterable[int]) -> None:
        current, original = self.data.tidlists, self.original.tidlists
        self._edited_rows |= {item: current[item] ^ original[item] for item in items}
