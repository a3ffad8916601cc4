"""Detection of attribute data, in which each transaction has one value of each attribute.

The items of one attribute never co-occur. In such data a removal leaves a visible missing value,
so the hiding methods need to know the attributes.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arhide.model.arrays import Ints
from arhide.model.database import Database

MIN_FILL_FRACTION = 0.85  # of the attribute values that are not missing

_SAMPLE_ROW_COUNT = 1000
# Smaller data can look like attribute data by chance, so its labels must name the attributes.
_MIN_TRANSACTION_COUNT = 100
_MIN_DISTINCT_ROWS = 20
_MIN_DISTINCT_PAIRS = 100  # the same limit, for data with two attributes
_MIN_MEAN_ITEM_COUNT = 5  # below this, it is no evidence that two items never co-occur
_DEFERRAL_PASS_COUNT = 3  # passes in which an item that fits several attributes stays unassigned


class AttributeSampler:
    """Samples a stream of transactions so that every item occurs, to detect their attributes."""

    def __init__(self) -> None:
        self._batches: list[tuple[Ints, Ints]] = []
        self._has_uniform_lengths = True

    def add_rows(self, item_ids: Ints, lengths: Ints) -> None:
        """Sample transactions of the given `lengths`, whose `item_ids` are concatenated."""
        if not self._has_uniform_lengths or not len(lengths):
            return
        if lengths.mean() < MIN_FILL_FRACTION * lengths.max():
            self._has_uniform_lengths = False
            return
        row_by_id = np.zeros(item_ids.max() + 1, np.int64)
        row_by_id[item_ids] = np.repeat(np.arange(len(lengths)), lengths)
        is_sampled = np.zeros(len(lengths), bool)
        is_sampled[row_by_id] = True
        if not self._batches:
            is_sampled[:: 1 + len(lengths) // _SAMPLE_ROW_COUNT] = True
        self._batches.append((item_ids[np.repeat(is_sampled, lengths)], lengths[is_sampled]))

    def detect_attributes(self, database: Database, labels_by_id: Sequence[str | None]) -> Database:
        """Return `database`, with its `attributes` set if it is attribute data."""
        if not self._has_uniform_lengths:
            return database
        item_ids, lengths = map(np.concatenate, zip(*self._batches, strict=True))
        return _detect_in_sample(database, labels_by_id, item_ids, lengths)


def detect_attributes(
    database: Database, labels_by_id: Sequence[str | None], item_ids: Ints, rows: Ints
) -> Database:
    """Return `database`, with its `attributes` set if it is attribute data.

    Transaction `rows[k]` contains the item `labels_by_id[item_ids[k]]`. The pairs are in input
    order, because an item's position in its transaction often identifies its attribute.
    """
    transaction_count = database.transaction_count
    is_sampled = np.zeros(transaction_count, bool)
    is_sampled[:: 1 + transaction_count // _SAMPLE_ROW_COUNT] = True
    is_sampled[[tidlist.min() for tidlist in database.tidlists]] = True
    sample = np.flatnonzero(is_sampled[rows])
    lengths = np.unique(rows[sample], return_counts=True)[1]
    if database.counts.sum() < MIN_FILL_FRACTION * lengths.max() * transaction_count:
        return database
    sample = sample[np.argsort(rows[sample], kind="stable")]
    return _detect_in_sample(database, labels_by_id, item_ids[sample], lengths)


def _detect_in_sample(
    database: Database, labels_by_id: Sequence[str | None], item_ids: Ints, lengths: Ints
) -> Database:
    """Detect attributes from sampled transactions, whose `item_ids` are concatenated."""
    width, occurrence_count = int(lengths.max()), database.counts.sum()
    fill_fraction = occurrence_count / (width * database.transaction_count)
    if width < 2 or not MIN_FILL_FRACTION <= fill_fraction <= 1:
        return database
    codes = np.array([database.codes.get(label or "", -1) for label in labels_by_id])
    full_rows = codes[item_ids[np.repeat(lengths == width, lengths)]].reshape(-1, width)
    # An attribute is a position in the row, or in the sorted row, or is grown from a single row.
    seeds = [full_rows]
    if occurrence_count >= _MIN_MEAN_ITEM_COUNT * len(database.labels):
        seeds += [np.sort(full_rows), full_rows[:1]]
    attributes = next(filter(None, (_grow_attributes(database, seed) for seed in seeds)), None)
    if not attributes:
        return database
    distinct_row_count = len({*map(bytes, np.sort(full_rows))})
    is_significant = (
        distinct_row_count >= (_MIN_DISTINCT_PAIRS if width == 2 else _MIN_DISTINCT_ROWS)
        and database.transaction_count >= _MIN_TRANSACTION_COUNT
    )
    if is_significant or _has_attribute_prefixes(database, attributes):
        return replace(database, attributes=attributes)
    return database


def _grow_attributes(database: Database, seed_rows: Ints) -> list[list[int]] | None:
    """Extend the columns of `seed_rows` to a partition of all items into mutually exclusive sets.

    Return None if the greedy assignment finds no such partition.
    """
    attributes = [sorted({*column}) for column in seed_rows.T.tolist()]
    assigned = {item for attribute in attributes for item in attribute}
    if len(assigned) < sum(map(len, attributes)):
        return None
    covers = list(map(database.compute_union, attributes))
    if sum(map(len, covers)) < database.counts[list(assigned)].sum():
        return None
    by_frequency = np.argsort(-database.counts, kind="stable").tolist()
    deferred = [item for item in by_frequency if item not in assigned]
    for pass_index in range(_DEFERRAL_PASS_COUNT + 1):
        items, deferred = deferred, []
        for item in items:
            tidlist = database.tidlists[item]
            disjoint = [index for index, cover in enumerate(covers) if not cover.intersect(tidlist)]
            if not disjoint:
                return None
            if len(disjoint) > 1 and pass_index < _DEFERRAL_PASS_COUNT:
                deferred.append(item)
                continue
            # Codes follow the order of the labels, so this selects the most similar label.
            nearest = min(disjoint, key=lambda index: abs(attributes[index][0] - item))
            attributes[nearest].append(item)
            covers[nearest] |= tidlist
    return list(map(sorted, attributes))


def _has_attribute_prefixes(database: Database, attributes: Sequence[Sequence[int]]) -> bool:
    """Return whether each attribute's labels have their own prefix, as colour=red has."""
    texts = ("\n".join(database.labels[item] for item in attribute) for attribute in attributes)
    prefixes = {
        match[1] for text in texts if (match := re.fullmatch(r"(.+[=_:]).*(\n\1.*)*", text))
    }
    multivalued_count = sum(len(attribute) > 1 for attribute in attributes)
    return len(prefixes) == len(attributes) and 2 * multivalued_count > len(attributes)
