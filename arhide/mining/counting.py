"""Counting a batch of itemsets or rules in one pass over the data."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from pyroaring import BitMap

from arhide.mining.incidence import (
    build_item_bits,
    build_item_matrix,
    count_covers,
    pack_bits,
    reindex_items,
)
from arhide.model.arrays import Ints, find_run_starts, map_in_threads, sort_indices, to_rows
from arhide.model.database import Database
from arhide.model.itemsets import pad_itemsets
from arhide.model.rule import Rule
from arhide.model.transactions import Transactions

# Approximate costs, in ANDs of one word. They select between two strategies: scan one bit per row
# of the partition, or scan for each itemset only the rows of its rarest item.
_WORDS_TO_PACK = 30  # for 64 rows of one item
_WORDS_PER_CALL = 100_000  # for the itemsets of one rarest item
_ROWS_PER_WORD = 8  # of that item, for each of its itemsets
_MIN_ITEMSETS_FOR_MATRIX = 4  # itemsets with one rarest item
# For a common item in many itemsets, looking up bits is faster than intersecting tidlists.
_MIN_USES_FOR_BITS = 8  # itemsets that contain the item
_MAX_BITS_PER_ROW = 1000  # bits allocated per row that contains the item
_MIN_ITEMSETS_FOR_THREADS = 20_000  # fewer are counted by roaring, under the interpreter lock
_WINDOW_ROWS, _MAX_PACKED_ITEMS = 1 << 20, 768  # which take 100 MB


class RuleCounts(NamedTuple):
    """The counts of each rule's itemset, antecedent and consequent."""

    itemset: Ints
    antecedent: Ints
    consequent: Ints


def count_itemsets(data: Transactions, itemsets: Ints) -> Ints:
    """Count the transactions that contain each row of `itemsets`, padded with `len(labels)`."""
    if not len(itemsets):
        return np.zeros(0, np.int64)
    return data.sum_partitions(partial(_count_in_partition, itemsets=itemsets))


def count_rules(data: Transactions, rules: Sequence[Rule]) -> RuleCounts:
    itemsets = [items for rule in rules for items in (rule.items, *rule)]
    return RuleCounts(
        *count_itemsets(data, pad_itemsets(itemsets, len(data.labels))).reshape(-1, 3).T
    )


def _count_in_partition(partition: Database, itemsets: Ints) -> Ints:
    # Items are recoded by frequency rank: the rarest first, and the padding code last.
    item_counts = np.append(partition.counts, partition.transaction_count)
    order = np.argsort(item_counts, kind="stable")
    ranks = np.empty(len(order), np.min_scalar_type(len(order)))
    ranks[order] = np.arange(len(order))
    itemsets, item_counts, padding = (
        np.sort(ranks.take(itemsets), axis=1),
        item_counts[order],
        len(order) - 1,
    )
    lengths = np.count_nonzero(itemsets != padding, axis=1)
    counts = item_counts.take(itemsets[:, 0])
    pending = np.flatnonzero((lengths > 1) & (counts > 0))
    if not len(pending):
        return counts
    uses, words = (
        np.bincount(itemsets[pending].ravel(), minlength=padding)[:padding],
        partition.transaction_count // 64,
    )
    items = np.flatnonzero(uses)
    tidlists = [BitMap()] * padding  # a partition loads only the tidlists that are accessed
    for rank, item in zip(items.tolist(), order[items].tolist(), strict=True):
        tidlists[rank] = partition.tidlists[item]
    full_scan_cost = (int(uses.sum()) + len(items) * _WORDS_TO_PACK) * words
    rarest_item_cost = _WORDS_PER_CALL * len(find_run_starts(np.sort(itemsets[pending, 0])))
    if full_scan_cost < rarest_item_cost + counts[pending].sum() // _ROWS_PER_WORD:
        pending = pending[sort_indices(lengths[pending])]
        bits = np.full((len(items) + 1, -(-partition.transaction_count // 64)), ~np.uint64(0))
        bits[:-1] = build_item_bits(
            [tidlists[item] for item in items.tolist()], range(partition.transaction_count)
        )
        counts[pending] = count_covers(bits, np.searchsorted(items, itemsets[pending]), len(items))
        return counts
    firsts = itemsets[pending, 0].astype(np.int64)
    pending = pending[sort_indices(firsts * (itemsets.shape[1] + 1) + lengths[pending])]
    index_groups = np.split(pending, find_run_starts(itemsets[pending, 0])[1:])
    batches = [itemsets[indices, : lengths[indices[-1]]] for indices in index_groups]
    common = (uses >= _MIN_USES_FOR_BITS) & (
        item_counts[:padding] * _MAX_BITS_PER_ROW > partition.transaction_count
    )
    packed_items = np.flatnonzero(common)[-_MAX_PACKED_ITEMS:].tolist()
    counts[pending] = 0
    for start in range(0, partition.transaction_count, _WINDOW_ROWS):
        window = _Window(
            tidlists,
            range(start, min(start + _WINDOW_ROWS, partition.transaction_count)),
            packed_items,
        )
        map_batches = map_in_threads if len(pending) >= _MIN_ITEMSETS_FOR_THREADS else map
        counts[pending] += np.concatenate(list(map_batches(window.count_itemsets, batches)))
        del window
    return counts


class _Window:
    """A range of rows, in which the common items have a bit for each row."""

    def __init__(self, tidlists: list[BitMap], rows: range, common: list[int]) -> None:
        self._tidlists, self._start, self._rows = tidlists, rows.start, BitMap(rows)
        bits = build_item_bits([tidlists[item] for item in common], rows)
        self._bytes = dict(zip(common, bits.view(np.uint8), strict=True))

    def count_itemsets(self, itemsets: Ints) -> Ints:
        """Count `itemsets`, which share their first item, among the rows of that item."""
        tidlists = self._tidlists
        rows = tidlists[itemsets[0, 0]] & self._rows
        if len(itemsets) < _MIN_ITEMSETS_FOR_MATRIX or itemsets.shape[1] == 2 or not rows:
            other_tidlists = (
                [tidlists[item] for item in itemset[1:] if item < len(tidlists)]
                for itemset in itemsets.tolist()
            )
            return np.array(
                [len(rows.intersection(*itemset)) for itemset in other_tidlists], np.int64
            )
        items, indexed_itemsets = reindex_items(itemsets[:, 1:], len(tidlists))
        row_offsets = to_rows(rows) - np.intp(self._start)
        byte_offsets, matrix = row_offsets >> 3, np.empty((len(items), len(row_offsets)), np.uint8)
        unpacked_positions = []
        for position, item in enumerate(items[:-1]):
            if item in self._bytes:
                self._bytes[item].take(byte_offsets, out=matrix[position], mode="clip")
            else:
                unpacked_positions.append(position)
        matrix &= np.uint8(1) << (row_offsets & 7).astype(np.uint8)
        matrix[-1] = 1
        if unpacked_positions:
            matrix[unpacked_positions] = build_item_matrix(
                tidlists, [items[position] for position in unpacked_positions], rows
            )
        return count_covers(pack_bits(matrix), indexed_itemsets, len(items) - 1)
