"""Bit matrices that record which transactions contain which items or itemsets."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from arhide.model.arrays import Bools, Ints, concatenate_ranges, to_rows
from arhide.model.database import Database

type Bits = NDArray[np.uint64]

_CELLS_PER_BLOCK = 1 << 24
_WORDS_PER_STEP, _CELLS_PER_STEP = 1 << 16, 1 << 18  # which stay in the processor's cache
_MIN_ROWS_PER_SPARSE_BIT = 32  # in sparser tidlists, the bits are set individually
_ROWS_PER_SUM = 1 << 14
_MAX_SPAN = 1 << 21  # up to this range of values, a lookup table is faster than bisection
_BITS_OF_A_BYTE = (1 << np.arange(8)[:, None]).astype(np.uint8)


def pack_bits(matrix: Bools | NDArray[np.uint8]) -> Bits:
    """Pack each row of a matrix into 64-bit words."""
    words = np.zeros((len(matrix), -(-matrix.shape[1] // 64) * 8), np.uint8)
    words[:, : -(-matrix.shape[1] // 8)] = np.packbits(matrix, axis=1, bitorder="little")
    return words.view(np.uint64)


def unpack_bits(bits: Bits, width: int) -> NDArray[np.uint8]:
    return np.unpackbits(bits.view(np.uint8), axis=1, count=width, bitorder="little")


def transpose_bits(bits: Bits, width: int) -> Bools:
    """Return `unpack_bits(bits, width).T` in C order, transposing before unpacking for speed."""
    by_byte = np.ascontiguousarray(bits.view(np.uint8)[:, : -(-width // 8)].T)
    return (by_byte[:, None] & _BITS_OF_A_BYTE != 0).reshape(8 * len(by_byte), len(bits))[:width]


def count_bits(bits: Bits) -> Ints:
    """Count the bits of each row."""
    return np.einsum("ij->i", np.bitwise_count(bits), dtype=np.int32)


def build_item_bits(tidlists: Sequence[BitMap], rows: range) -> Bits:
    """Return, for each tidlist, a bit for each row of a range."""
    bits, window = np.zeros((len(tidlists), -(-len(rows) // 64)), np.uint64), BitMap(rows)
    for row_bytes, tidlist in zip(bits.view(np.uint8), tidlists, strict=True):
        row_indices = to_rows(tidlist & window) - np.intp(rows.start)
        if len(row_indices) * _MIN_ROWS_PER_SPARSE_BIT < len(rows):
            np.add.at(
                row_bytes, row_indices >> 3, np.uint8(1) << (row_indices.astype(np.uint8) & 7)
            )
        else:
            matrix = np.zeros(8 * len(row_bytes), bool)
            matrix[row_indices] = True
            row_bytes[:] = np.packbits(matrix, bitorder="little")
    return bits


def compute_covers(item_bits: Bits, itemsets: Ints) -> Bits:
    """Return the bits of the rows that contain each itemset, from the bits of each item."""
    bits = item_bits.take(itemsets[:, 0], axis=0)
    for column in itemsets.T[1:]:
        bits &= item_bits.take(column, axis=0)
    return bits


def build_item_matrix(tidlists: Sequence[BitMap], items: Iterable[int], rows: BitMap) -> Bools:
    """Return which `rows` contain each of `items`. The padding, `len(tidlists)`, is in all."""
    items, row_indices = list(items), to_rows(rows)
    selected_tidlists = [tidlists[item] & rows if item < len(tidlists) else rows for item in items]
    matrix = np.zeros((len(items), len(row_indices)), bool)
    starts = np.repeat(
        np.arange(len(items)) * len(row_indices), [len(tidlist) for tidlist in selected_tidlists]
    )
    matrix.ravel()[starts + find_indices(row_indices, to_rows(*selected_tidlists))] = True
    return matrix


class RowIndex:
    """The items of each transaction. For few rows and many items, this is faster than tidlists."""

    def __init__(self, data: Database) -> None:
        blocks = [items for items, _ in data.iter_row_blocks(range(data.item_count))]
        self._items, self._lengths = np.concatenate(blocks), data.compute_lengths()
        self._starts = np.cumsum(self._lengths, dtype=np.int64) - self._lengths
        self._code_count = len(data.labels) + 1

    def build_item_matrix(self, items: Ints, rows: Ints) -> Bools:
        """Return a matrix of which `rows` contain which `items`. Groups and padding are in none."""
        lengths, position_of = self._lengths[rows], np.full(self._code_count, len(items))
        position_of[items] = np.arange(len(items))
        positions = position_of.take(
            self._items.take(concatenate_ranges(self._starts[rows], lengths))
        )
        matrix = np.zeros((len(items) + 1, len(rows)), bool)  # the last is for all other items
        matrix[positions, np.repeat(np.arange(len(rows)), lengths)] = True
        return matrix[:-1]


def find_indices(row_indices: Ints, values: Ints) -> Ints:
    """Return the index of each of `values` in the sorted array `row_indices`."""
    if not len(row_indices) or row_indices[-1] - row_indices[0] > _MAX_SPAN:
        return np.searchsorted(row_indices, values)
    table = np.empty(row_indices[-1] - row_indices[0] + 1, np.min_scalar_type(len(row_indices)))
    table[row_indices - row_indices[0]] = np.arange(len(row_indices))
    return table.take(values - row_indices[0])


def count_in_rows(tidlists: Sequence[BitMap], itemsets: Ints, rows: BitMap) -> Ints:
    """Count, for each padded itemset, the `rows` that contain it."""
    counts = np.zeros(len(itemsets), np.int64)
    items, positions = reindex_items(itemsets, len(tidlists))
    for block in _iter_row_blocks(rows, len(items)):
        counts += count_covers(
            pack_bits(build_item_matrix(tidlists, items, block)), positions, len(items) - 1
        )
    return counts


def count_covers(item_bits: Bits, itemsets: Ints, padding: int) -> Ints:
    """Count the rows that contain each itemset. Itemsets sorted by length are counted fastest."""
    counts = np.empty(len(itemsets), np.int64)
    step = 1 + _WORDS_PER_STEP // max(1, item_bits.shape[1])
    for start in range(0, len(itemsets), step):
        batch = itemsets[start : start + step]
        in_use = (batch != padding).any(axis=0)
        in_use[0] = True
        counts[start : start + step] = count_bits(compute_covers(item_bits, batch[:, in_use]))
    return counts


def count_changes(
    old: Sequence[BitMap], new: Sequence[BitMap], itemsets: Ints, rows: BitMap
) -> Ints:
    """Return the change of each padded itemset's count, where only `rows` differ in `new`."""
    return count_in_rows(new, itemsets, rows) - count_in_rows(old, itemsets, rows)


def sum_row_weights(
    tidlists: Sequence[BitMap], itemsets: Ints, weights: Ints, rows: BitMap
) -> Ints:
    """Add up, for each of the rows, the weights of the itemsets that it contains.

    `weights` has one number for each itemset, or several such rows. The sums are exact while
    they stay under 2**53, so the order of a matrix product cannot change them.
    """
    items, positions = reindex_items(itemsets, len(tidlists))
    totals = [np.empty((*weights.shape[:-1], 0))]
    factors = weights.astype(np.float64)
    for block in _iter_row_blocks(rows, max(len(items), _CELLS_PER_BLOCK // _ROWS_PER_SUM)):
        item_bits = pack_bits(build_item_matrix(tidlists, items, block))
        totals.append(np.zeros((*weights.shape[:-1], len(block))))
        step = 1 + _CELLS_PER_STEP // len(block)
        for start in range(0, len(itemsets), step):
            matrix = unpack_bits(
                compute_covers(item_bits, positions[start : start + step]), len(block)
            )
            totals[-1] += factors[..., start : start + step] @ matrix.astype(np.float64)
    return np.concatenate(totals, axis=-1).astype(np.int64)


def reindex_items(itemsets: Ints, padding: int) -> tuple[list[int], Ints]:
    """Return the distinct items followed by `padding`, and `itemsets` as indices into that list."""
    used = np.zeros(padding + 1, bool)
    used[itemsets] = used[padding] = True
    items = np.flatnonzero(used)
    positions = np.empty(padding + 1, np.min_scalar_type(len(items)))
    positions[items] = np.arange(len(items))
    return items.tolist(), positions.take(itemsets)


def _iter_row_blocks(rows: BitMap, cells_per_row: int) -> Iterator[BitMap]:
    step = max(64, _CELLS_PER_BLOCK // cells_per_row)
    for start in range(0, len(rows), step):
        yield rows[start : start + step] if len(rows) > step else rows
