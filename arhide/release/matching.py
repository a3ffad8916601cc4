"""Matching the transactions of a release to the original's: by id, position or content."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from pyroaring import AbstractBitMap, FrozenBitMap

from arhide.errors import InputError
from arhide.layouts.dataset import Dataset, FileDataset
from arhide.model.arrays import Ints, to_rows
from arhide.model.database import Database
from arhide.model.selection import concatenate_databases, renumber_rows, select_rows
from arhide.model.transactions import Transactions
from arhide.release.pairing import (
    count_item_edits,
    find_changed_rows,
    has_only_removals,
    hash_invariants,
    pair_by_content,
)

# Positions agree if they imply at most this many times the edits of a pairing by content.
_MAX_POSITIONAL_EXCESS = 2
# That pairing misses moves and replacements that cancel each other. With those, positions also
# agree if this fraction of the item occurrences is of items that are in exactly the same rows.
_MIN_UNEDITED_FRACTION = 0.25
# A pairing that leaves the protected items unedited may need this many times the edits of one
# that ignores them. Beyond that, those items were evidently edited.
_MAX_PROTECTED_EXCESS = 1.25


class Matching(NamedTuple):
    """An original and its release with the same row numbers.

    For partitioned data, both have only the rows that differ.
    """

    before: Database
    after: Database
    is_by_content: bool  # if so, the edits between the two need not be those that were made


class EditLimits(NamedTuple):
    """Requirements on the edits. If a plausible pairing meets them, it is preferred.

    A requirement therefore does not fail merely because some rows have exchanged positions.
    """

    protected_items: Sequence[int] = ()
    previous_rows: AbstractBitMap = FrozenBitMap()  # rows of the original that must be unedited
    is_removal_only: bool = False

    def count_violations(self, before: Database, after: Database) -> int:
        """Count the kinds of requirement that the edits between two databases violate."""
        return (
            int(np.not_equal(*hash_invariants(before, after, self.protected_items)).any())
            + find_changed_rows(before, after).intersect(self.previous_rows)
            + (self.is_removal_only and not has_only_removals(before, after))
        )


def match_release(
    original: Dataset,
    release: Dataset,
    before: Transactions,
    after: Transactions,
    limits: EditLimits,
) -> Matching | None:
    """Match the transactions of `release` to those of `original`, or return None if impossible.

    `before` and `after` are their transactions, with the same item codes and no groups.
    """
    if not (isinstance(original, FileDataset) and isinstance(release, FileDataset)):
        return _match_partitions(before, after, limits)
    assert isinstance(before, Database) and isinstance(after, Database)
    rows, row_count = find_rows_by_id(original, release), before.transaction_count
    is_same_size = after.transaction_count == row_count
    # Ids that run from 1 may have been renumbered, so they are no more reliable than positions.
    if is_same_size and (rows is None or has_serial_ids(release)):
        return match_rows(before, after, limits)[0]
    if rows is None:  # another tool may write a transaction that it has emptied as a blank line
        old, new = original.line_numbers, release.line_numbers
        if old is None or new is None or not np.isin(new, old).all():
            return None
        after = move_rows(after, np.searchsorted(old, new), row_count)
        return match_rows(before, after, limits)[0]
    if 2 * (foreign_count := np.count_nonzero(rows < 0)) > len(rows):
        raise InputError(
            f"{release.name} is not a release of the original: {foreign_count:,} of its "
            f"{len(rows):,} transaction ids are not in the original.",
            "Check the two files.",
        )
    return None if foreign_count else Matching(before, move_rows(after, rows, row_count), False)


def match_rows(
    before: Database,
    after: Database,
    limits: EditLimits,
) -> tuple[Matching, Ints]:
    """Match databases of the same size: by position if positions agree, or else by content.

    The second result is the row of `before` for each row of `after`.
    """
    positions = np.arange(after.transaction_count)
    by_position = Matching(before, after, is_by_content=False), positions
    positional_edits = count_item_edits(before, after).sum()
    rows = find_changed_rows(before, after)
    if rows.intersect(
        limits.previous_rows
    ):  # a new row may be in the position of an equal row of the previous release
        rows |= limits.previous_rows.flip(0, before.transaction_count)
    elif positional_edits == abs(before.counts - after.counts).sum():  # no pairing needs fewer
        return by_position
    pairs, content_edits = _pair_rows(
        select_rows(before, rows), select_rows(after, rows), limits.protected_items
    )
    source_rows = positions.copy()
    source_rows[to_rows(rows)] = to_rows(rows)[pairs]
    paired = move_rows(after, source_rows, before.transaction_count)
    is_reordered = positional_edits > _MAX_POSITIONAL_EXCESS * content_edits and (
        has_only_removals(before, paired)
        or _compute_unedited_fraction(before, after) < _MIN_UNEDITED_FRACTION
    )
    if is_reordered or (
        content_edits <= positional_edits
        and limits.count_violations(before, paired) < limits.count_violations(before, after)
    ):
        return Matching(before, paired, is_by_content=True), source_rows
    return by_position


def find_rows_by_id(original: FileDataset, release: FileDataset) -> Ints | None:
    """Return the original's row with each id of `release`, or -1. Return None without ids."""
    if original.ids is None or release.ids is None:
        return None
    rows = np.arange(len(original.ids))
    if original.ids.equals(release.ids):
        return rows
    return release.ids.replace_strict(original.ids, rows, default=-1).to_numpy()


def has_serial_ids(release: FileDataset) -> bool:
    """Return whether the ids are 1, 2, 3 and so on, as those of a shuffled release are."""
    if release.ids is None:
        return False
    numbers = release.ids.str.to_integer(strict=False).fill_null(0).to_numpy()
    return np.array_equal(numbers, np.arange(1, len(numbers) + 1))


def move_rows(database: Database, rows: Ints, row_count: int) -> Database:
    """Return a database of `row_count` rows that has these transactions at `rows`."""
    if np.array_equal(rows, np.arange(row_count)):
        return database
    return replace(renumber_rows(database, rows), transaction_count=row_count)


def _match_partitions(
    before: Transactions, after: Transactions, limits: EditLimits
) -> Matching | None:
    """Match each partition by itself, and then the rows that remain, across partitions."""
    if not before.is_aligned_with(after):
        return None
    old, new, flags = zip(*before.map(partial(_select_changes, limits), after), strict=True)
    old_rows, new_rows = concatenate_databases(old), concatenate_databases(new)
    if not any(flags):
        return match_rows(old_rows, new_rows, limits)[0]
    # These positions are only the estimates made within each partition.
    pairs, _ = _pair_rows(old_rows, new_rows, limits.protected_items)
    return Matching(old_rows, renumber_rows(new_rows, pairs), is_by_content=True)


def _select_changes(limits: EditLimits, before: Database, after: Database) -> Matching:
    (before, after, is_by_content), _ = match_rows(before, after, limits)
    rows = find_changed_rows(before, after)
    old, new = (select_rows(database, rows) for database in (before, after))
    return Matching(old, new, is_by_content)


def _pair_rows(before: Database, after: Database, protected: Sequence[int]) -> tuple[Ints, int]:
    """Return a pairing by content, and the number of edits that it implies."""
    pairs = pair_by_content(before, after, protected)
    edit_count = int(count_item_edits(before, renumber_rows(after, pairs)).sum())
    if protected:
        free_pairs, free_edit_count = _pair_rows(before, after, ())
        if edit_count > _MAX_PROTECTED_EXCESS * free_edit_count:
            return free_pairs, free_edit_count
    return pairs, edit_count


def _compute_unedited_fraction(before: Database, after: Database) -> float:
    # An item in nearly every row keeps its rows in any order, so it has little weight.
    weights = before.counts * (1 - before.counts / (before.transaction_count + 1))
    return float(np.average(count_item_edits(before, after) == 0, weights=weights))
