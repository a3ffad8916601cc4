"""Dictionary encoding: a column as an integer code for each row, and its distinct values."""

from array import array
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from arhide.io.values import format_cells, format_labels, make_categorical
from arhide.model.arrays import Ints, find_run_starts

_BLOCK_LENGTH = 1 << 16  # an array of this length fits in the processor's cache
_CACHE_SLOTS_PER_CELL = 2  # of the first block of a column
_MIN_MEAN_RUN_LENGTH = 3  # for run-length encoding to be quicker than hashing every cell


def factorize(cells: pl.Series) -> tuple[Ints, pl.Series]:
    """Return the code of each cell, and the distinct values in order of first occurrence."""
    if isinstance(cells.dtype, pl.Categorical):
        keys = cells.to_physical()
    elif cells.dtype.is_integer() and cells.dtype != pl.Int128 and not cells.has_nulls():
        keys = cells
    else:
        keys = format_cells(cells).cast(make_categorical()).to_physical()
    if keys.has_nulls():
        keys = (keys + 1).fill_null(0)
    codes, first_indices = number_by_first_occurrence(keys.to_numpy())
    return codes, cells.gather(first_indices)


def number_by_first_occurrence(keys: Ints) -> tuple[Ints, Ints]:
    """Return a code for each of `keys`, and the index at which each code first occurs.

    >>> [array.tolist() for array in number_by_first_occurrence(np.array([7, 7, 2, 7, 4]))]
    [[0, 0, 1, 0, 2], [0, 2, 4]]
    """
    if not len(keys):
        return np.empty(0, np.uint32), np.empty(0, np.uint32)
    if keys.min() < 0 or keys.max() > 2 * len(keys):  # too sparse to index a lookup table
        starts = find_run_starts(keys)
        ranks = np.unique(keys[starts], return_inverse=True)[1].astype(np.uint32)
        keys = np.repeat(ranks, np.diff(starts, append=len(keys)))
    first_by_key = np.full(int(keys.max()) + 1, len(keys), np.uint32)
    for start in range(0, len(keys), _BLOCK_LENGTH):
        block = keys[start : start + _BLOCK_LENGTH]
        np.minimum.at(first_by_key, block, np.arange(start, start + len(block), dtype=np.uint32))
    first_indices = np.sort(first_by_key[first_by_key < len(keys)])
    code_by_key = np.zeros(len(first_by_key), np.uint32)
    code_by_key[keys[first_indices]] = np.arange(len(first_indices))
    return code_by_key[keys], first_indices


class EncodedColumn(NamedTuple):
    """A column in which cells with equal labels have one code, numbered by first occurrence."""

    codes: Ints
    labels: pl.Series
    values: pl.Series  # the most frequent cell of each code, in the column's own type

    @classmethod
    def from_series(cls, cells: pl.Series) -> Self:
        """Encode `cells`."""
        return cls.from_codes(*factorize(cells))

    @classmethod
    def from_codes(cls, codes: Ints, values: pl.Series) -> Self:
        """Merge the `codes` of those `values` that have equal labels."""
        texts = format_cells(values)
        labels = texts if values.dtype.is_numeric() else format_labels(texts)
        if (labels == texts).all() and (labels == "").sum() < 2:
            return cls(codes, labels, values)
        merged, distinct_labels = factorize(labels)
        # Ties are broken by the text, so that the choice does not depend on the row order.
        order = np.lexsort((texts.rank("dense").to_numpy(), -np.bincount(codes), merged))
        most_frequent = order[find_run_starts(merged[order])]
        return cls(merged[codes], distinct_labels, values.gather(most_frequent))

    def get_code(self, label: str) -> int:
        """Return the code of `label`, or `len(labels)` if no cell has it."""
        code = self.labels.index_of(label)
        return len(self.labels) if code is None else code

    @property
    def blank_code(self) -> int:
        """The code of empty cells, or `len(labels)` if there are none."""
        return self.get_code("")


class ColumnEncoder:
    """Encodes a column batch by batch, so that its text is never all in memory.

    Most cells repeat an earlier one, so only representatives are stored and factorized. Where
    equal cells come in runs, as ids do, they are the first cells of the runs. Otherwise they are
    the cells whose 64-bit hashes are not in a direct-mapped cache.
    """

    def __init__(self, first_batch: pl.Series) -> None:
        head = first_batch.head(_BLOCK_LENGTH)
        self._has_runs = _MIN_MEAN_RUN_LENGTH * len(head.rle()) < len(head)
        is_repetitive_text = head.dtype == pl.String and not self._has_runs
        self._dtype = make_categorical() if is_repetitive_text else head.dtype
        self._representatives = [head.clear().cast(self._dtype)]
        self._representative_count = 0
        # With runs, the length of each run; otherwise the index of each cell's representative.
        self._references = array("I")  # it grows in place, unlike a list of numpy arrays
        slots = np.arange(1 << (_CACHE_SLOTS_PER_CELL * len(head)).bit_length(), dtype=np.uint64)
        self._cached_hashes = ~slots  # a hash is only looked up in the slot of its low bits
        self._cached_indices = np.zeros(len(slots), np.uint32)

    def add_batch(self, cells: pl.Series) -> None:
        """Append `cells` to the column."""
        if self._has_runs:
            lengths, values = cells.rle().struct.unnest()
            self._representatives.append(values)
            self._references.frombytes(lengths.to_numpy().astype(np.uint32).tobytes())
            return
        for start in range(0, len(cells), _BLOCK_LENGTH):
            block = cells.slice(start, _BLOCK_LENGTH)
            hashes = block.hash().to_numpy()
            slots = hashes.view(np.int64) & (len(self._cached_hashes) - 1)
            misses = np.flatnonzero(self._cached_hashes.take(slots) != hashes)
            indices = self._cached_indices.take(slots)
            indices[misses] = self._representative_count + np.arange(len(misses))
            self._cached_hashes[slots[misses]] = hashes[misses]
            self._cached_indices[slots[misses]] = indices[misses]
            self._representative_count += len(misses)
            self._representatives.append(block.gather(misses).cast(self._dtype))
            self._references.frombytes(indices.tobytes())

    def finish(self) -> EncodedColumn:
        """Return the encoding of all the batches."""
        cells = pl.concat(self._representatives).rechunk()
        references = np.frombuffer(self._references, np.uint32)
        if not self._has_runs:
            codes, values = factorize(cells)
            for start in range(0, len(references), _BLOCK_LENGTH):  # in place, to save memory
                block = references[start : start + _BLOCK_LENGTH]
                block[:] = codes.take(block)
            return EncodedColumn.from_codes(references, values)
        is_new = cells.ne_missing(cells.shift()).scatter(0, True)  # a run may span two batches
        codes, values = is_new.cum_sum().to_numpy() - 1, cells.filter(is_new)
        hashes = np.sort(values.hash().to_numpy())
        if (hashes[1:] == hashes[:-1]).any():  # a value may have several runs
            codes, values = factorize(cells)
        return EncodedColumn.from_codes(np.repeat(codes, references), values)
