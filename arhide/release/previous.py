"""Locating the transactions of a previous release in the current data."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pyroaring import BitMap

from arhide.errors import InputError, Option, UnsupportedError, format_list
from arhide.evaluation.formatting import format_count
from arhide.hiding.requirements import PreviousRelease
from arhide.layouts.dataset import Dataset, FileDataset
from arhide.model.arrays import Ints, to_bitmap
from arhide.model.database import Database
from arhide.model.selection import renumber_rows, select_rows
from arhide.model.transactions import Transactions
from arhide.release.matching import (
    EditLimits,
    Matching,
    find_rows_by_id,
    has_serial_ids,
    match_rows,
    move_rows,
)
from arhide.release.pairing import count_item_edits, has_only_removals, pair_by_content
from arhide.release.policy import Order

# Paired rows are unrelated if the differences that the item totals do not explain reach this
# fraction of those between random pairs, and this count, ...
_RANDOM_FRACTION, _MIN_UNEXPLAINED_COUNT = 0.75, 8
# ... and less than this fraction of the items is unaffected, as even a small release has.
_MIN_UNEDITED_FRACTION = 0.1
# Pairing by content makes any data look related, so this fraction must also have exact totals.
_MIN_EXACT_TOTAL_FRACTION = 0.5
_TAIL_LENGTH = 100  # rows; an added or dropped row shifts only those after it
_MIN_SHIFTED_BASKETS = 5  # so many distinct baskets do not coincide at random
_MIN_SORTED_RUN = 20  # rows


class PreviousMatching(NamedTuple):
    """A previous release, matched to the current data."""

    dataset: FileDataset
    source_rows: Ints  # the original's row for each of its rows
    is_by_content: bool  # whether its rows are in another order than the original's
    constraint: PreviousRelease

    def adapt_order(self, order: Order) -> Order:
        """Return the row order in which the next release can continue this one's ids."""
        if self.dataset.has_ids and self.is_by_content:
            return "shuffled"
        if self.dataset.has_ids and order == "shuffled" and not has_serial_ids(self.dataset):
            raise UnsupportedError(
                t"{Option('order', 'shuffled')} would renumber the transactions of "
                t"{self.dataset.name}.",
                t"Omit it, or start a new series of releases without {Option('previous')}.",
            )
        return order


def match_previous(original: Dataset, data: Transactions, previous: Dataset) -> PreviousMatching:
    """Find the transactions of `previous` in `original`, whose transactions are `data`.

    They are found by id. A release without ids, or with ids that run from 1, is matched to the
    leading transactions, in any order. If that fails and the data has ids, all are searched.

    Raises
    ------
    InputError
        If `previous` was evidently made from other data.
    """

    def make_error(cause: str) -> InputError:
        return InputError(
            t"{previous.name} is not a release of {original.name}: {cause}.",
            "Provide all the data, old and new, and the last release that was made from it.",
        )

    if not (isinstance(original, FileDataset) and isinstance(previous, FileDataset)):
        raise UnsupportedError(t"{Option('previous')} requires the data and the release as files.")
    assert isinstance(data, Database)
    if foreign := [label for label in previous.database.labels if label not in data.codes]:
        raise make_error(f"it has other items: {format_list(foreign, 3)}")
    released = previous.database.with_labels(data.labels)
    rows, is_by_content = find_rows_by_id(original, previous), False
    if rows is None or has_serial_ids(previous):
        if released.transaction_count > data.transaction_count:
            raise make_error("it has more transactions")
        leading = select_rows(data, BitMap(range(released.transaction_count)))
        matching, rows = match_rows(leading, released, EditLimits())
        is_by_content = matching.is_by_content
        if not _is_plausible_release(matching):
            # New ids need not sort after the old ones, so any transactions may have been released.
            rows = _search_all_rows(data, released) if original.has_ids else None
            is_by_content = True
            if rows is None:
                raise make_error("its transactions do not match the leading ones of the data")
        elif (shift := _find_shift(data, released)) and not _is_sorted(released):
            offset = f"{format_count(abs(shift), 'row')} {'later' if shift > 0 else 'earlier'}"
            raise make_error(f"its last transactions come {offset} in the data")
    elif len(foreign_rows := np.flatnonzero(rows < 0)):
        raise make_error(f"it has another transaction: {previous.get_locations(foreign_rows)[0]}")
    elif _is_unrelated(data, released, rows):
        raise make_error("its transactions do not match those with the same ids")
    return PreviousMatching(previous, rows, is_by_content, _build_constraint(data, released, rows))


def _build_constraint(data: Database, released: Database, rows: Ints) -> PreviousRelease:
    """Return `data` with the transactions of `released` in place of `rows`."""
    previous_rows = to_bitmap(rows)
    pairs = zip(
        data.tidlists, move_rows(released, rows, data.transaction_count).tidlists, strict=True
    )
    tidlists = {
        item: (current - previous_rows) | released_rows
        for item, (current, released_rows) in enumerate(pairs)
        if current & previous_rows != released_rows
    }
    return PreviousRelease(previous_rows, data.with_tidlists(tidlists))


def _is_unrelated(data: Database, released: Database, rows: Ints) -> bool:
    """Return whether `released` and the `rows` of `data`, or their tails, agree only by chance."""
    released, previous_rows = move_rows(released, rows, data.transaction_count), to_bitmap(rows)
    for compared in previous_rows, previous_rows[-_TAIL_LENGTH:]:
        before, after = select_rows(data, compared), select_rows(released, compared)
        unexplained = (count_item_edits(before, after) - abs(before.counts - after.counts)) // 2
        max_shared = np.minimum(before.counts, after.counts)
        expected_at_random = max_shared - before.counts * after.counts / len(compared)
        if (
            unexplained.sum()
            >= max(_MIN_UNEXPLAINED_COUNT, _RANDOM_FRACTION * expected_at_random.sum())
            and expected_at_random[unexplained == 0].sum()
            < _MIN_UNEDITED_FRACTION * expected_at_random.sum()
        ):
            return True
    return False


def _is_plausible_release(matching: Matching) -> bool:
    """Return whether the matched rows differ as an original and its release do."""
    before, after, is_by_content = matching
    if not is_by_content:
        return not _is_unrelated(before, after, np.arange(after.transaction_count))
    exact_fraction = np.average(before.counts == after.counts, weights=before.counts)
    return has_only_removals(before, after) or bool(exact_fraction >= _MIN_EXACT_TOTAL_FRACTION)


def _search_all_rows(data: Database, released: Database) -> Ints | None:
    """Return rows of `data` that give `released` by removals alone or by moves alone, if any."""
    padded = replace(released, transaction_count=data.transaction_count)
    rows = pair_by_content(data, padded)[: released.transaction_count]
    has_same_totals = np.array_equal(select_rows(data, to_bitmap(rows)).counts, released.counts)
    is_release = has_same_totals or has_only_removals(data, renumber_rows(released, rows))
    return rows if is_release else None


def _find_shift(data: Database, released: Database) -> int:
    """Return how many rows later `data` has the last baskets of `released`.

    That is 0 unless rows were added to or dropped from the part of `data` that was released.
    """
    previous_count = released.transaction_count
    tail_start = max(0, previous_count - _TAIL_LENGTH)
    start = max(0, tail_start - _TAIL_LENGTH)
    stop = min(data.transaction_count, previous_count + _TAIL_LENGTH)
    before = select_rows(data, BitMap(range(start, stop))).hash_rows()
    after = select_rows(released, BitMap(range(tail_start, previous_count))).hash_rows()[::-1]
    # Each distinct basket counts once, from the last backwards: equal rows match at any shift.
    distinct = np.sort(np.unique(after, return_index=True)[1])
    shifts = np.arange(-_TAIL_LENGTH, _TAIL_LENGTH + 1)
    indices = previous_count - 1 - start - distinct + shifts[:, None]
    matches = before.take(indices, mode="clip") == after[distinct]
    match_counts = (matches & (indices >= 0) & (indices < len(before))).cumsum(axis=1)
    gains = (match_counts - match_counts[shifts == 0]).max(axis=1)
    return int(shifts[gains.argmax()]) if gains.max() >= _MIN_SHIFTED_BASKETS else 0


def _is_sorted(released: Database) -> bool:
    """Return whether a release is sorted by an attribute, by length or by line.

    Version 0.2 sorted such releases again after editing, which shifted their rows.
    """
    row_count = released.transaction_count
    if any(
        _MIN_SORTED_RUN <= len(rows) < row_count and len(rows) == rows.max() - rows.min() + 1
        for rows in released.tidlists
    ):
        return True
    stride = 1 + row_count // (10 * _TAIL_LENGTH)
    lines = select_rows(released, BitMap(range(0, row_count, stride))).to_baskets()
    lengths = list(map(len, lines))
    codes = [[released.codes[label] for label in line] for line in lines]
    all_keys: list[list[Any]] = [lengths, codes, lines, list(map(sorted, lines))]
    return any(keys[0] != keys[-1] and sorted(keys) in (keys, keys[::-1]) for keys in all_keys)
