"""Frequent items and frequent pairs."""

from collections.abc import Iterable, Iterator

import numpy as np

from arhide.mining.limits import Limits
from arhide.mining.occurrences import build_item_covers, estimate_pair_occurrences, is_dense
from arhide.model.arrays import Ints, map_in_threads, sort_indices
from arhide.model.database import Database
from arhide.model.transactions import Transactions

_MAX_TABLE = 1 << 23  # counters, of four bytes
_MAX_UINT16 = (1 << 16) - 1
_CELLS_PER_STEP = 1 << 16  # the arrays of one step stay in the processor's cache


def find_frequent_items(data: Transactions, min_count: int) -> Ints:
    """Return the frequent items, the rarest first. Groups are left out."""
    counts = data.counts[: data.item_count]
    order = np.argsort(counts, kind="stable")
    return order[counts[order] >= min_count]


def iter_frequent_pairs(
    partition: Database, items: Ints, min_count: int
) -> Iterator[tuple[Ints, Ints]]:
    """Yield batches of frequent pairs in order, with their counts.

    The pair of `items[i]` and `items[j]` is encoded as `i * len(items) + j`.
    """
    present = np.flatnonzero(partition.counts[items] >= min_count)
    if len(present) < 2:
        return
    codes = items[present].tolist()
    batches: Iterable[tuple[Ints, ...]]
    fills_table = len(codes) ** 2 < min(_MAX_TABLE, estimate_pair_occurrences(partition, codes))
    if fills_table and not is_dense(partition, codes):
        table = _count_pairs_in_table(partition, codes)
        batches = [(*np.nonzero(table >= min_count), table[table >= min_count])]
    else:
        covers = build_item_covers(partition, codes)
        batches = map_in_threads(
            lambda span: covers.count_pairs(span, min_count)[:3], covers.split_batches()
        )
    for firsts, seconds, counts in batches:
        yield present[firsts] * len(items) + present[seconds], counts


def count_partners(database: Database, min_count: int, limits: Limits) -> list[int]:
    """Count, for each frequent item, the later items with which it forms a frequent pair.

    Counting stops as soon as the pairs alone exceed `limits`.
    """
    items = find_frequent_items(database, min_count)
    partners, total = np.zeros(len(items), np.int64), 0
    for pairs, _ in iter_frequent_pairs(database, items, min_count):
        np.add.at(partners, pairs // len(items), 1)
        total += len(pairs)
        if limits.is_exceeded_by(*limits.compute_size([(2, total)])):
            break
    return partners.tolist()


def _count_pairs_in_table(partition: Database, items: list[int]) -> Ints:
    """Count all pairs in a square table, which is fastest for few items in many rows."""
    table = np.zeros((len(items), len(items)), np.int32)
    for row_items, lengths in partition.iter_row_blocks(items):
        order = sort_indices(lengths)[np.count_nonzero(lengths < 2) :]
        starts, lengths = (np.cumsum(lengths) - lengths)[order], lengths[order]
        for first in range(0, len(lengths), _MAX_UINT16):
            span = slice(first, first + _MAX_UINT16)
            table += _count_row_pairs(row_items, starts[span], lengths[span], len(items))
    return table


def _count_row_pairs(row_items: Ints, starts: Ints, lengths: Ints, item_count: int) -> Ints:
    """Count the pairs in rows of ascending `lengths`, which begin at `starts` in `row_items`.

    The counters have 16 bits, so that more of them stay in the processor's cache.
    """
    table = np.zeros(item_count**2, np.uint16)
    while len(lengths):
        # The longest remaining rows form a matrix, with a column for each of them.
        first = max(0, len(lengths) - 1 - _CELLS_PER_STEP // int(lengths[-1]))
        positions = np.arange(lengths[-1])
        matrix = row_items.take(positions[:, None] + starts[first:], mode="clip").astype(np.intp)
        offsets = matrix * item_count
        # The cells past the end of a shorter row are skipped.
        first_columns = np.searchsorted(lengths[first:], positions, "right")
        for position, column in enumerate(first_columns.tolist()):
            pairs = offsets[:position, column:] + matrix[position, column:]
            np.add.at(table, pairs.ravel(), np.uint16(1))
        starts, lengths = starts[:first], lengths[:first]
    return table.reshape(item_count, item_count)
