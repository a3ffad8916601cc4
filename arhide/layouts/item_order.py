"""Detecting that a position column lists the items of every transaction in one order.

In such data, a new row at a random position would be out of order, which identifies it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

import numpy as np

from arhide.model.arrays import Ints

_MIN_AGREEMENT = 0.9  # the fraction of the adjacent items that must be in the order


def detect_item_order(rows: Ints, items: Ints, labels: Sequence[str]) -> Ints | None:
    """Return each item's rank in an order that nearly all transactions follow, if there is one.

    Parameters
    ----------
    rows, items
        The transaction and the item of each pair, sorted by transaction and then by position.
    labels
        The label of each item, in natural order.

    Examples
    --------
    >>> detect_item_order(np.array([0, 0, 1, 1]), np.array([2, 1, 1, 0]), ["a", "b", "c"]).tolist()
    [2, 1, 0]
    """
    is_adjacent = (rows[1:] == rows[:-1]) & (items[1:] != items[:-1])
    earlier, later = items[:-1][is_adjacent], items[1:][is_adjacent]
    candidates = [np.argsort(order) for order in _iter_item_orders(earlier, later, labels)]
    counts = [np.count_nonzero(ranks[earlier] < ranks[later]) for ranks in candidates]
    return candidates[np.argmax(counts)] if max(counts) > _MIN_AGREEMENT * len(earlier) else None


def _iter_item_orders(earlier: Ints, later: Ints, labels: Sequence[str]) -> Iterator[list[int]]:
    """Yield the orders by label, and any order that has each `earlier` item before its `later`."""
    items = range(len(labels))
    for keys in items, labels, [label.casefold() for label in labels]:
        order = sorted(items, key=keys.__getitem__)
        yield from (order, order[::-1])
    # An order by other data, such as the aisle or a product number, leaves no cycle.
    edges = np.unique(earlier.astype(np.int64) << 32 | later)
    if np.isin(later.astype(np.int64) << 32 | earlier, edges).any():
        return
    sorter = TopologicalSorter[int](dict.fromkeys(items, ()))
    for edge in edges.tolist():
        sorter.add(edge & 0xFFFFFFFF, edge >> 32)
    with suppress(CycleError):
        yield list(sorter.static_order())
