"""How a release changes each item's total, and the ranking of the top sellers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from arhide.model.arrays import Bools, Floats, Ints

TOP_SELLER_COUNT = 10

_SUM_TOLERANCE = 1e-9  # sums of the same prices in another order differ by less than this


class ItemChange(NamedTuple):
    """An item's total, or its rank, in the original and in the release."""

    item: str
    before: float
    after: float

    @property
    def difference(self) -> float:
        return self.after - self.before

    @property
    def relative_difference(self) -> float | None:
        """The difference as a fraction of `before`; None if that is 0."""
        return self.difference / abs(self.before) if self.before else None


@dataclass(frozen=True, eq=False, repr=False)
class Totals:
    """One total for each item of `labels`, in the original and in the release.

    By `kind`, a total is the count of the item's transactions, their fraction of all rows, or the
    sum of an expression over them. `measure` names it for the reader.

    >>> totals = Totals(["jam", "tea", "rye"], np.array([9, 8, 2]), np.array([6, 8, 1]))
    >>> [(change.item, change.difference) for change in totals.changes]
    [('jam', -3), ('rye', -1)]
    >>> totals.find_largest_relative_change().item
    'rye'
    >>> totals.find_rank_changes()
    [ItemChange(item='jam', before=1, after=2), ItemChange(item='tea', before=2, after=1)]
    """

    labels: Sequence[str]
    before: Ints | Floats
    after: Ints | Floats
    kind: Literal["count", "fraction", "sum"] = "count"
    measure: str = "transactions"

    @cached_property
    def changes(self) -> list[ItemChange]:
        """The items whose totals differ, with the largest absolute difference first."""
        items = np.flatnonzero(self._is_changed)
        items = items[np.argsort(-abs(self.after - self.before)[items], kind="stable")]
        return self._list_changes(items, self.before, self.after)

    @property
    def overall_change(self) -> ItemChange:
        """The sum over all items, under an empty label."""
        return ItemChange("", float(self.before.sum()), float(self.after.sum()))

    def find_largest_relative_change(self) -> ItemChange | None:
        """Return the item that changed by the largest fraction of its total, if any changed."""
        return max(
            self.changes, key=lambda change: abs(change.relative_difference or 0), default=None
        )

    def find_rank_changes(self) -> list[ItemChange]:
        """Return the ranks that changed, of items that are top sellers before or after.

        Fractions describe attribute values, which are not ranked.
        """
        if self.kind == "fraction":
            return []
        old_order = np.argsort(-self.before, kind="stable")
        after = np.where(self._is_changed, self.after, self.before)
        new_order = old_order[np.argsort(-after[old_order], kind="stable")]
        old_ranks, new_ranks = np.argsort(old_order) + 1, np.argsort(new_order) + 1
        is_top_seller = np.minimum(old_ranks, new_ranks) <= TOP_SELLER_COUNT
        is_listed = is_top_seller & (old_ranks != new_ranks)
        return self._list_changes(old_order[is_listed[old_order]], old_ranks, new_ranks)

    @property
    def _is_changed(self) -> Bools:
        if self.kind == "sum":
            return ~np.isclose(self.after, self.before, rtol=_SUM_TOLERANCE, atol=_SUM_TOLERANCE)
        return self.after != self.before

    def _list_changes(
        self, items: Ints, before: Ints | Floats, after: Ints | Floats
    ) -> list[ItemChange]:
        labels = [self.labels[item] for item in items.tolist()]
        return list(map(ItemChange, labels, before[items].tolist(), after[items].tolist()))


class ItemValues(NamedTuple):
    """Each item's sum of an expression over its rows, such as `quantity * price`."""

    expression: str
    before: Mapping[str, float]
    after: Mapping[str, float]

    def to_totals(self) -> Totals:
        labels = sorted({*self.before, *self.after})
        before, after = (
            np.array([sums.get(label) or 0 for label in labels], np.float64)
            for sums in (self.before, self.after)
        )
        return Totals(labels, before, after, "sum", self.expression)
