"""The `value` option: each item's total of an SQL expression, in the original and in a release."""

from contextlib import suppress

import numpy as np

from arhide.errors import InputError, Option
from arhide.evaluation.totals import ItemValues
from arhide.layouts.dataset import Dataset
from arhide.model.arrays import Floats, Ints
from arhide.model.edits import Edits
lazy from arhide.layouts.frames import evaluate_row_values


class Valuation:
    """The value of each row of the original.

    It is computed before the search, so that an invalid expression is rejected at once.
    """

    def __init__(self, original: Dataset, expression: str) -> None:
        self._original, self._expression = original, expression
        self._rows, self._items, self._values = evaluate_row_values(original, expression)
        self._totals = _sum_by_item(original, self._items, self._values)

    def compare_with(self, release: Dataset, edits: Edits | None) -> ItemValues:
        """Evaluate the expression on `release` or, if it lacks the columns, apply `edits`."""
        before = _to_dict(self._original, self._totals)
        with suppress(InputError):
            _, items, values = evaluate_row_values(release, self._expression)
            after = _to_dict(release, _sum_by_item(release, items, values))
            return ItemValues(self._expression, before, after)
        if edits is None:
            raise InputError(
                t"{release.name} lacks the columns of {Option('value')}, and its transactions "
                t"cannot be matched to the original's.",
                "Omit the option.",
            )
        after = _to_dict(self._original, self._estimate_totals(edits))
        return ItemValues(self._expression, before, after)

    def _estimate_totals(self, edits: Edits) -> Floats:
        """Subtract the removed rows. An insertion adds the mean of the item's removed rows."""
        original, is_removal = self._original, ~edits.is_insertion
        item_count = len(self._totals)
        is_removed = np.isin(
            self._rows.astype(np.int64) * item_count + self._items,
            edits.rows[is_removal].astype(np.int64) * item_count + edits.items[is_removal],
        )
        removed_value = _sum_by_item(original, self._items[is_removed], self._values[is_removed])
        removed_count = _sum_by_item(original, edits.items[is_removal])
        inserted_count = _sum_by_item(original, edits.items[~is_removal])
        mean_value = np.where(
            removed_count > 0,
            removed_value / np.maximum(removed_count, 1),
            self._totals / np.maximum(original.database.counts, 1),
        )
        return self._totals - removed_value + inserted_count * mean_value


def _sum_by_item(dataset: Dataset, items: Ints, values: Floats | None = None) -> Floats:
    """Sum `values`, or count occurrences, for each item of `dataset`. Other codes are ignored."""
    item_count = len(dataset.database.labels)
    return np.bincount(items, values, item_count)[:item_count].astype(np.float64)


def _to_dict(dataset: Dataset, totals: Floats) -> dict[str, float]:
    return dict(zip(dataset.database.labels, totals.tolist(), strict=True))
