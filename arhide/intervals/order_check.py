"""Test whether sorting a release identifies its edited cells.

In a given order, each cell of an edited column is compared with the nearest unedited cells above
and below it. If the column follows that order, the cells outside their range are the edited ones.
"""

from collections.abc import Collection, Mapping

import numpy as np

from arhide.intervals.columns import MIN_ID_DISTINCT_FRACTION
from arhide.intervals.dataset import NumericDataset
from arhide.intervals.rules import Template
from arhide.intervals.table import Floats, Integers, Mask, RankedColumn
from arhide.layouts.ids import make_sort_key
from arhide.release.policy import ROW_ORDER, format_column_key
from arhide.release.signals import is_signal

# In a nearly sorted column, an outlier is at least this far from its neighbors, in quantiles.
_OUTLIER_DISTANCES = (0.1, 0.25)
# Edits are somewhat implausible beside any correlated column. So a column that is no id counts
# only if it determines the order: it must leave at most this fraction of the expected outliers.
_MAX_RESIDUAL_FRACTION = 0.1
_RANDOM_ORDER_COUNT = 4  # the expected outlier counts are the means of this many random orders
_PSEUDO_COUNT = 0.5  # is added to each expected count, so that none is zero


def find_order_signals(
    release: NumericDataset,
    edit_masks: Mapping[str, Mask],
    sensitive_templates: Collection[Template],
    row_labels: Integers | None,
) -> list[str]:
    """Return the sort keys that identify edited cells: ROW_ORDER, or else any columns.

    `edit_masks` marks the edited cells of each edited column, in the order of `release`.
    `row_labels` is the pandas index that the release retains, if there is one.
    """
    tests = [_ColumnTest(release.table[name], mask) for name, mask in edit_masks.items()]
    positions = np.arange(release.table.row_count)
    row_orders = [positions] if row_labels is None else [positions, np.argsort(row_labels)]
    if any(test.has_signal(order, is_id=True) for order in row_orders for test in tests):
        return [ROW_ORDER]
    signals = []
    for name, column in release.table.columns.items():
        sort_key = make_sort_key(release.cells[name]).rank() if column.is_text else column.ranks
        order = np.argsort(sort_key, kind="stable")
        is_id = column.is_id or len(column.labels or ()) >= MIN_ID_DISTINCT_FRACTION * len(order)
        # Edited rows are necessarily the exceptions to a hidden rule, so its columns are exempt.
        exempt = {name}.union(
            *(template.columns for template in sensitive_templates if name in template.columns)
        )
        if any(
            test.has_signal(order, is_id=is_id)
            for test in tests
            if is_id or test.name not in exempt
        ):
            signals.append(format_column_key(name))
    return signals


class _ColumnTest:
    """The outlier statistics of one edited column."""

    def __init__(self, column: RankedColumn, is_edited: Mask) -> None:
        self.name, self.is_edited, counts = column.name, is_edited, column.cumulative_counts
        midranks = (counts[:-1] + counts[1:]) / 2
        self.quantiles: Floats = np.append(midranks / counts[-1], np.nan).take(column.ranks)
        rng = np.random.default_rng(0)
        orders = (rng.permutation(len(is_edited)) for _ in range(_RANDOM_ORDER_COUNT))
        self.expected_counts = np.mean([*map(self._count_outliers, orders)], axis=0) + _PSEUDO_COUNT

    def has_signal(self, order: Integers, *, is_id: bool) -> bool:
        """Return whether the outliers in `order` are edited far more often than expected."""
        counts = np.hstack([self._count_outliers(order), self.expected_counts])
        if not is_id:
            monotone = counts[: -len(_OUTLIER_DISTANCES)]
            counts = monotone[monotone[:, 1] <= _MAX_RESIDUAL_FRACTION * monotone[:, 3]]
        return any(is_signal(*row) for row in counts.tolist())

    def _count_outliers(self, order: Integers) -> Integers:
        """Return a row of (edited, unedited) outlier counts for each definition of an outlier.

        The definitions are: it breaks an ascending run, it breaks a descending run, and it
        exceeds each of _OUTLIER_DISTANCES.
        """
        order = order[~np.isnan(self.quantiles[order])]
        values, is_edited = self.quantiles[order], self.is_edited[order]
        unedited = np.concatenate([[np.nan], values[~is_edited], [np.nan]])
        unedited_count = np.cumsum(~is_edited)  # up to and including each row
        above, below = unedited[unedited_count - ~is_edited], unedited[unedited_count + 1]
        distance = np.maximum(np.fmin(above, below) - values, values - np.fmax(above, below))
        outlier_masks = [
            (distance > 0) & (above <= below),
            (distance > 0) & (above >= below),
            *(distance > min_distance for min_distance in _OUTLIER_DISTANCES),
        ]
        return np.array(
            [[(mask & is_edited).sum(), (mask & ~is_edited).sum()] for mask in outlier_masks]
        )
