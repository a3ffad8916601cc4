"""Pair the rows of a release with the original's. Only the count of changed cells needs this."""

from itertools import accumulate, chain

import numpy as np

from arhide.errors import InputError
from arhide.intervals.table import (
    RankedColumn,
    RankedTable,
    compute_correlation,
    find_changed_cells,
)
from arhide.model.arrays import Ints
from arhide.model.sampling import hash_indices
from arhide.release.pairing import pair_by_hashes

# Pairing by value can undercount, because edits can cancel out. So it is used only if it leaves
# less than this fraction of the changed cells that pairing by position leaves.
MAX_CHANGE_RATIO = 0.5
# Evidence that a table is derived from the original. A smaller table is accepted without any.
MIN_CORRELATION = 0.5  # between a column and its released version, by position
MIN_IDENTICAL_FRACTION = 0.25  # of the rows
MIN_CHECKED_ROW_COUNT = 20


def align_rows(original: RankedTable, release: RankedTable) -> tuple[RankedTable, bool]:
    """Return `release` in the row order of `original`, and whether it was paired by value.

    Raises InputError if the two tables are unrelated.
    """
    names = [name for name, column in original.columns.items() if not column.is_id]
    if not names:
        return release, False
    by_value = release.take_rows(np.argsort(_pair_by_value(original, release, names)))
    position_changes, value_changes = (
        np.sum([find_changed_cells(original[name], table[name]) for name in names], axis=0)
        for table in (release, by_value)
    )
    is_derived = (
        original.row_count < MIN_CHECKED_ROW_COUNT
        or np.mean(value_changes == 0) >= MIN_IDENTICAL_FRACTION
        or any(_is_derived(original[name], release[name]) for name in names)
    )
    if not is_derived:
        raise InputError(
            f"{release.name} is not a release of {original.name}: their rows are unrelated.",
            "Check the two files.",
        )
    is_reordered = bool(value_changes.sum() < MAX_CHANGE_RATIO * position_changes.sum())
    return by_value if is_reordered else release, is_reordered


def _is_derived(before: RankedColumn, after: RankedColumn) -> bool:
    """Return whether a measure has the same values in any order, or similar ones by position."""
    has_same_values = np.array_equal(before.sorted_values, after.sorted_values)
    is_informative = before.is_measure and len(before.levels) > 1
    return is_informative and (
        has_same_values or compute_correlation(before, after) >= MIN_CORRELATION
    )


def _pair_by_value(original: RankedTable, release: RankedTable, names: list[str]) -> Ints:
    """Return the original's row for each row of `release`, comparing the columns `names`.

    Equal rows are paired first, then rows that differ in one column. Then more and more columns
    are ignored, starting with those in which the pairs so far differ most often.
    """
    values = np.array([[table[name].values for table in (original, release)] for name in names])
    cell_hashes = np.array(
        [hash_indices(bits, seed) for seed, bits in enumerate((values + 0.0).view(np.int64))]
    ).view(np.int64)
    row_hashes = cell_hashes.sum(axis=0)
    unmatched = ~np.isin(row_hashes[0], row_hashes[1]), ~np.isin(row_hashes[1], row_hashes[0])
    without_one = row_hashes - cell_hashes
    match_counts = [np.isin(old[unmatched[0]], new[unmatched[1]]).sum() for old, new in without_one]
    column_order = np.argsort(match_counts)[::-1]
    without_many = accumulate(cell_hashes[column_order], np.subtract, initial=row_hashes)
    return pair_by_hashes(map(tuple, chain([row_hashes], without_one[column_order], without_many)))
