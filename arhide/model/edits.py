"""The difference between a database and its release."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from arhide.model.arrays import Bools, Ints, find_run_starts, sort_indices, to_rows
from arhide.model.database import Database
from arhide.model.transactions import Transactions


@dataclass(frozen=True, eq=False)
class Edits:
    """One entry for each item removed from or inserted into a row, in the order of the rows."""

    rows: Ints
    items: Ints
    is_insertion: Bools
    strata: Ints | None = None  # of each entry's row, if the edited data had `strata`

    @classmethod
    def from_difference(cls, before: Transactions, after: Transactions) -> Edits:
        """Return the edits that turn `before` into `after`. Both must use the same item codes."""
        columns = zip(*before.map(_find_differences, after), strict=True)
        return cls(*map(np.concatenate, columns))

    def select_range(self, start: int, row_count: int) -> Edits:
        """Return the edits of `row_count` rows from `start`, with the rows renumbered from 0."""
        span = slice(
            *np.searchsorted(self.rows, np.array([start, start + row_count], self.rows.dtype))
        )
        strata = None if self.strata is None else self.strata[span]
        return Edits(self.rows[span] - start, self.items[span], self.is_insertion[span], strata)

    @property
    def inserted(self) -> int:
        return int(self.is_insertion.sum())

    @property
    def removed(self) -> int:
        return len(self.rows) - self.inserted

    @property
    def transactions_changed(self) -> int:
        return len(find_run_starts(self.rows))

    def iter_rows(
        self, start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[int, list[int], list[int]]]:
        """Yield each edited row in the range, with the items removed and those inserted."""
        first = int(np.searchsorted(self.rows, start))
        span = slice(first, None if stop is None else int(np.searchsorted(self.rows, stop)))
        order = np.lexsort((self.is_insertion[span], self.rows[span]))
        rows, items = self.rows[span], self.items[span][order].tolist()
        starts = find_run_starts(rows)
        removal_counts = np.add.reduceat(~self.is_insertion[span], starts, dtype=np.int64).tolist()
        bounds = pairwise([*starts.tolist(), len(items)])
        for row, (low, high), removal_count in zip(
            rows[starts].tolist(), bounds, removal_counts, strict=True
        ):
            yield row, items[low : low + removal_count], items[low + removal_count : high]


def _find_differences(before: Database, after: Database) -> list[Any]:
    """Return the fields of one partition's `Edits`."""
    changed, old, new = before.find_differing_items(after), before.tidlists, after.tidlists
    differences = [
        difference
        for item in changed
        for difference in (old[item] - new[item], new[item] - old[item])
    ]
    rows = to_rows(*differences).astype(np.int32)
    order = sort_indices(rows)
    difference_indices = np.repeat(
        np.arange(len(differences)), [len(difference) for difference in differences]
    )[order]
    items = np.array(changed, np.int32)
    rows = rows[order]
    columns = [before.first_row + rows, items[difference_indices // 2], difference_indices % 2 == 1]
    return columns if before.strata is None else [*columns, before.strata[rows]]
