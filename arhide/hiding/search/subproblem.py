"""The subproblem of one neighbourhood, in which one matrix product gives the cost of every edit.

With the other items of a row fixed, every itemset count is linear in one item of that row. So
including item i in row t costs the sum of the marginal costs of the itemsets Z that contain i and
whose remainder Z - {i} is in t. That is the product of an item-by-remainder matrix of costs and a
remainder-by-row incidence matrix.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pyroaring import BitMap

from arhide.hiding.search.state import Change, SearchState
from arhide.hiding.search.strata import LocalStrata
from arhide.mining.incidence import build_item_matrix, compute_covers, pack_bits, transpose_bits
from arhide.model.arrays import Bools, Floats, Ints, sum_by_index, to_rows

FORBIDDEN_COST = np.float32(1e30)  # of an edit that is not allowed

_EXACT_BITS = 23  # float32 integers whose sum is below 2**24 add up exactly, in any order


class Neighbourhood(NamedTuple):
    """The items and rows that one iteration may edit."""

    items: Ints
    rows: BitMap
    edit_kind: str
    attributes: Ints  # the attribute index of each item, if `edit_kind` is "replace"
    tabu_items: Sequence[int] = ()  # may not be removed


class Batch(NamedTuple):
    """At most one edit in each of `rows`. `deltas` has -1, 0 or 1 for each item and each row."""

    rows: Ints
    deltas: Floats


class Subproblem:
    """A dense working copy of a neighbourhood.

    Items and rows are addressed by their indices in the neighbourhood. Only the itemsets in the
    mask `is_relevant` are followed, and they are addressed by their indices among those.
    """

    def __init__(
        self, state: SearchState, neighbourhood: Neighbourhood, is_relevant: Bools
    ) -> None:
        items, rows = neighbourhood.items, neighbourhood.rows
        self.edit_kind, self.rows = neighbourhood.edit_kind, to_rows(rows)
        self.itemset_count, self._editable_count = int(is_relevant.sum()), len(items)
        self._row_lengths = state.row_lengths[self.rows]

        # The matrix has the editable items, then the groups that they belong to, and then the
        # items that are only read. The first two kinds are variable.
        editable_items = set(items.tolist())
        groups = {
            group: members
            for group, members in state.data.groups.items()
            if editable_items.intersection(members)
        }
        self.variable_count = self._editable_count + len(groups)
        self.items = state.append_related_items(np.array([*items, *groups], np.intp))
        self._initial_matrix = state.build_item_matrix(self.items, rows)
        self._matrix = self._initial_matrix.copy()
        self._in_original = build_item_matrix(state.original.tidlists, items.tolist(), rows)
        self._edits_if_included = np.where(self._in_original, -1, 1).astype(np.float32)
        self._is_removable = np.array(
            [[item not in neighbourhood.tabu_items] for item in items.tolist()]
        )
        self._same_attribute: Floats | None = None
        if self.edit_kind == "replace":
            attributes = neighbourhood.attributes
            self._same_attribute = (attributes[:, None] == attributes).astype(np.float32)
        self._membership: Floats | None = None
        if groups:
            self._index_group_members(state, list(groups.values()), rows)

        self.strata: LocalStrata | None = None
        if state.strata:
            self.strata = state.strata.localize(state.data, items, self.rows)

        self._index_entries(state, is_relevant)
        self._incidence = self._compute_incidence(self._matrix).astype(np.float32)
        self.directions, self._barrier = self._classify_edits(slice(None))

    @property
    def cell_count(self) -> int:
        """The size of the incidence matrix of rows and remainders."""
        return self._incidence.size

    def compute_edit_costs(self, marginal_costs: Floats, edit_cost: float) -> Floats:
        """Return the cost of toggling each editable item in each row.

        `marginal_costs` is per transaction of each itemset, and `edit_cost` per difference from the
        original. The cost of a replacement is stored under the new value.
        """
        # With integer costs, the product does not depend on the order in which BLAS adds.
        scale = 2.0 ** (_EXACT_BITS - math.frexp(float(np.abs(marginal_costs).sum()) + 1e-9)[1])
        integer_costs = np.rint(marginal_costs * scale).astype(np.float32)
        cost_matrix = np.zeros((self.variable_count, len(self._remainders)), np.float32)
        np.add.at(cost_matrix.ravel(), self._entry_cell, integer_costs[self._entry_itemset])
        inclusion_costs = cost_matrix @ self._incidence.T
        inclusion_costs *= 1 / scale

        editable = slice(self._editable_count)
        if self._membership is not None:
            fractions = self._compute_group_fractions(slice(None))
            group_costs = inclusion_costs[self._editable_count :, None] * fractions
            inclusion_costs = inclusion_costs[editable] + group_costs.sum(axis=0)
        inclusion_costs += self._edits_if_included * edit_cost
        if self._same_attribute is not None:
            inclusion_costs -= self._same_attribute @ (inclusion_costs * self._matrix[editable])
        return inclusion_costs * self.directions + self._barrier

    def build_batch(self, items: Ints, rows: Ints) -> Batch:
        """Return the batch that toggles each of `items` in the corresponding one of `rows`."""
        deltas = np.zeros((self._editable_count, len(rows)), np.float32)
        deltas[items, np.arange(len(rows))] = self.directions[items, rows]
        if self._same_attribute is not None:
            deltas -= self._same_attribute[:, items] * self._matrix[: self._editable_count, rows]
        return Batch(rows, deltas)

    def evaluate_batch(self, batch: Batch) -> tuple[Floats, int]:
        """Return the change that `batch` makes to each itemset's count, and to the edit count."""
        rows, deltas = batch
        if self._membership is not None:
            group_deltas = (self._compute_group_fractions(rows) * deltas).sum(axis=1)
            deltas = np.concatenate([deltas, group_deltas])
        by_entry = (deltas @ self._incidence[rows]).ravel()[self._entry_cell]
        count_deltas = sum_by_index(self._entry_itemset, by_entry, self.itemset_count)
        edit_count_change = int((batch.deltas * self._edits_if_included[:, rows]).sum())
        return count_deltas.astype(np.float32), edit_count_change

    def apply_batch(self, batch: Batch) -> None:
        rows, deltas = batch
        self._matrix[: self._editable_count, rows] ^= deltas != 0
        if self._membership is not None:
            groups = slice(self._editable_count, self.variable_count)
            self._matrix[groups, rows] = self._count_group_members(rows) > 0
        if self.strata:
            np.subtract.at(self.strata.vacancies.T, self.strata.of_row[rows], deltas.T.astype(int))
        self._row_lengths[rows] += deltas.sum(axis=0).astype(np.int32)
        self._incidence[rows] = self._compute_incidence(self._matrix[:, rows])
        self.directions[:, rows], self._barrier[:, rows] = self._classify_edits(rows)

    def to_change(self) -> Change:
        """Return the net effect of the applied batches."""
        editable = slice(self._editable_count)
        is_edited = (self._matrix[editable] != self._initial_matrix[editable]).any(axis=0)
        rows = np.flatnonzero(is_edited)
        before, after = self._initial_matrix[:, rows], self._matrix[:, rows]
        return Change(self.items, self.rows[rows], before, after)

    def _index_entries(self, state: SearchState, is_relevant: Bools) -> None:
        """Map each (variable item, relevant itemset) entry to its cell of the cost matrix.

        Remainders that no row can contain, whatever is edited, are omitted.
        """
        objective = state.objective
        index_of_item = np.zeros(objective.padding + 1, np.intp)
        index_of_item[self.items] = np.arange(len(self.items))
        entries = objective.find_entries(self.items[: self.variable_count])
        entries = entries[is_relevant[objective.entry_itemset[entries]]]
        is_used = np.zeros(len(objective.remainders), bool)
        is_used[objective.entry_remainder[entries]] = True
        remainders = index_of_item.take(objective.remainders[is_used])

        can_contain = self._matrix.copy()
        can_contain[: self._editable_count] |= self._in_original | (self.edit_kind != "remove")
        can_contain[self._editable_count : self.variable_count] = True
        covers = compute_covers(pack_bits(can_contain), remainders)
        is_reachable = np.bitwise_or.reduce(covers, axis=1) > 0
        is_used[is_used] = is_reachable
        entries = entries[is_used[objective.entry_remainder[entries]]]

        self._remainders = remainders[is_reachable]
        self._entry_itemset = (np.cumsum(is_relevant) - 1)[objective.entry_itemset[entries]]
        self._entry_cell = index_of_item[objective.entry_item[entries]] * len(self._remainders)
        self._entry_cell += (np.cumsum(is_used) - 1)[objective.entry_remainder[entries]]

    def _compute_incidence(self, matrix: Bools) -> Bools:
        """Return, for each row of an item-by-row `matrix`, which remainders it contains."""
        return transpose_bits(compute_covers(pack_bits(matrix), self._remainders), matrix.shape[1])

    def _classify_edits(self, rows: Ints | slice) -> tuple[Floats, Floats]:
        """Return each edit's direction (1 inserts, -1 removes), and its cost if it is forbidden."""
        is_present = self._matrix[: self._editable_count, rows]
        is_removable = is_present & self._is_removable
        if self._same_attribute is not None:
            is_allowed = ~is_present & (self._same_attribute @ is_removable.astype(np.float32) > 0)
        else:
            is_insertable = ~is_present & (
                self._in_original[:, rows] | (self.edit_kind != "remove")
            )
            is_allowed = is_insertable | (is_removable & (self._row_lengths[rows] > 1))
        return 1 - 2 * is_present.astype(np.float32), ~is_allowed * FORBIDDEN_COST

    def _index_group_members(
        self, state: SearchState, groups: list[Sequence[int]], rows: BitMap
    ) -> None:
        """Record each group's editable members, and count its other members in each row."""
        items = self.items[: self._editable_count]
        self._membership = np.array([np.isin(items, members) for members in groups], np.float32)
        fixed_members = (np.setdiff1d(members, items).tolist() for members in groups)
        matrices = (build_item_matrix(state.data.tidlists, fixed, rows) for fixed in fixed_members)
        self._fixed_member_counts = np.array(
            [matrix.sum(axis=0) for matrix in matrices], np.float32
        )

    def _count_group_members(self, rows: Ints | slice) -> Floats:
        assert self._membership is not None
        editable_counts = self._membership @ self._matrix[: self._editable_count, rows]
        return self._fixed_member_counts[:, rows] + editable_counts

    def _compute_group_fractions(self, rows: Ints | slice) -> Floats:
        """Return the fraction of each group that each item's edit adds to or removes from each row.

        Removing one of n members counts as 1 / n, so that the first removal already is progress.
        """
        assert self._membership is not None
        member_counts = self._count_group_members(rows)[:, None]
        is_present = self._matrix[: self._editable_count, rows]
        has_effect = is_present | (member_counts == 0) | (self.edit_kind == "replace")
        return self._membership[:, :, None] * has_effect / np.maximum(member_counts, 1)


def find_most_negative(costs: Floats, max_count: int) -> Ints:
    """Return the indices of up to `max_count` negative costs, lowest first and ties by index."""
    indices = np.flatnonzero(costs < 0)
    if len(indices) > max_count:
        indices = indices[costs[indices] <= np.partition(costs[indices], max_count)[max_count]]
    return indices[np.argsort(costs[indices], kind="stable")[:max_count]]
