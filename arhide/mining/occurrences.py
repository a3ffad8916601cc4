"""Covers for sparse data: only the pairs that occur in some transaction cost anything.

This is the occurrence deliver of Uno's LCM (2004), for thousands of nodes at a time.
"""

from collections.abc import Sequence

import numpy as np

from arhide.mining.bitsets import Bitsets, estimate_bitset_cost
from arhide.mining.incidence import build_item_bits, pack_bits
from arhide.mining.nodes import Covers, FrequentPairs
from arhide.model.arrays import (
    Ints,
    concatenate_ranges,
    count_later_in_run,
    sort_indices,
    split_into_batches,
)
from arhide.model.database import Database
from arhide.model.transactions import Transactions

_PAIRS_PER_BATCH = 1 << 18
_COUNTERS_PER_PAIR = 16  # with more counters than this for each pair that occurs, sort instead
_PAIR_COST = 12  # nanoseconds, for each time that a pair occurs


def estimate_pair_occurrences(data: Transactions, items: Sequence[int]) -> int:
    """Estimate the occurrences of all pairs of `items`, as if all rows had the same length."""
    return int(data.counts[items].sum()) ** 2 // max(1, 2 * data.transaction_count)


def is_dense(data: Transactions, items: Sequence[int]) -> bool:
    return _should_use_bitsets(
        np.arange(len(items)), data.transaction_count, estimate_pair_occurrences(data, items)
    )


def build_item_covers(database: Database, items: Sequence[int]) -> Covers:
    """Return the covers of single `items`, as bitsets or occurrence lists, whichever is faster."""
    counts, later_items = database.counts[items], np.arange(len(items))[::-1]
    if is_dense(database, items):
        tidlists = [database.tidlists[item] for item in items]
        return Bitsets(
            build_item_bits(tidlists, range(database.transaction_count)), counts, later_items
        )
    nodes, later = [], []
    for cells, lengths in database.iter_row_blocks(items):
        nodes.append(cells)
        later.append(concatenate_ranges(lengths - 1, lengths, -1).astype(cells.dtype))
    return Occurrences(np.concatenate(nodes), np.concatenate(later), counts, later_items)


def _should_use_bitsets(
    later_siblings: Ints, transaction_count: int, occurrence_count: int
) -> bool:
    build_cost = len(later_siblings) * transaction_count // 8
    return (
        build_cost + estimate_bitset_cost(later_siblings, transaction_count)
        <= _PAIR_COST * occurrence_count
    )


class Occurrences:
    """For each parent and each of its transactions, the list of its children in that transaction.

    `nodes` concatenates the lists, each ascending. `later` counts the entries after each one.
    """

    def __init__(self, nodes: Ints, later: Ints, counts: Ints, later_siblings: Ints) -> None:
        self._nodes, self._counts, self._later_siblings = nodes, counts, later_siblings
        self._by_node = sort_indices(nodes)
        self._starts = np.append(0, np.cumsum(counts))
        self._later = later[self._by_node]
        self._pair_counts = np.zeros(len(counts), np.int64)
        for span in split_into_batches(counts, _PAIRS_PER_BATCH):
            starts = self._starts[span] - self._starts[span.start]
            following = self._later[self._slice_occurrences(span)]
            self._pair_counts[span] = np.add.reduceat(following, starts, dtype=np.int64)

    def split_batches(self) -> list[slice]:
        return split_into_batches(self._pair_counts + self._counts, _PAIRS_PER_BATCH)

    def count_pairs(self, span: slice, min_count: int) -> FrequentPairs:
        nodes, siblings = np.arange(span.start, span.stop), self._later_siblings[span]
        occurrences = self._by_node[self._slice_occurrences(span)]
        later = self._later[self._slice_occurrences(span)].astype(np.intp)
        # Each node has a counter for each later sibling. A key is the index of a counter.
        ends = np.cumsum(siblings)
        shifts = ends - siblings - nodes - 1
        keys = np.repeat(shifts, self._pair_counts[span])
        keys += self._nodes.take(concatenate_ranges(occurrences + 1, later))
        used = None
        if ends[-1] > _COUNTERS_PER_PAIR * len(keys):
            used, keys = np.unique(keys, return_inverse=True)
        counts = np.bincount(keys)
        frequent = np.flatnonzero(counts >= min_count)
        counters = frequent if used is None else used[frequent]
        firsts = np.searchsorted(ends, counters, "right")

        def build_covers(selected: Ints, levels: int) -> Covers:
            is_selected, parents = np.zeros(len(counts), bool), nodes[firsts[selected]]
            is_selected[frequent[selected]] = True
            hits = np.flatnonzero(is_selected.take(keys))
            child_indices = np.empty(len(counts), np.int32)
            child_indices[frequent[selected]] = np.arange(len(selected))
            lists = concatenate_ranges(np.arange(len(later)), later, 0).take(hits)
            children = child_indices.take(keys.take(hits))
            return self._project(span, parents, counts[frequent[selected]], children, lists)

        return FrequentPairs(
            nodes[firsts], counters - shifts[firsts], counts[frequent], build_covers
        )

    def _slice_occurrences(self, span: slice) -> slice:
        return slice(self._starts[span.start], self._starts[span.stop])

    def _project(
        self, span: slice, parents: Ints, counts: Ints, children: Ints, lists: Ints
    ) -> Covers:
        """Return the covers of `children`. `lists` has the parent's occurrence for each."""
        siblings, width = count_later_in_run(parents), int(self._counts[parents].max())
        lengths = np.bincount(lists)
        if not _should_use_bitsets(siblings, width, int(lengths @ (lengths - 1)) // 2):
            return Occurrences(
                children, concatenate_ranges(lengths - 1, lengths, -1), counts, siblings
            )
        first_lists = self._starts[parents] - self._starts[span.start]
        matrix = np.zeros((len(parents), width), bool)
        matrix.ravel()[(np.arange(len(parents)) * width - first_lists).take(children) + lists] = (
            True
        )
        return Bitsets(pack_bits(matrix), counts, siblings)
