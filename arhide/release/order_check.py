"""The order check: in a given order, are the edited transactions outliers among their neighbours?

A transaction is an outlier in one of two ways:

- A threshold separates it from all its neighbours on some feature. A feature is a small integer
  for each transaction: its length, the rank of its first item, or whether it contains an item.
- Its line does not sort between those of its two neighbours.

The neighbours are taken from the original, so adjacent edits cannot mask each other. Each
partition returns counts, and the decision is made on their sums.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pyroaring import BitMap

from arhide.layouts.dataset import RowKeys
from arhide.model.arrays import Bools, Floats, Ints, to_bitmap, to_rows
from arhide.model.database import Database
from arhide.model.selection import select_rows
from arhide.model.transactions import Transactions
from arhide.release.pairing import count_item_edits, find_changed_rows
from arhide.release.policy import ROW_ORDER, format_column_key
from arhide.release.signals import is_signal

# Neighbours on each side. A wide window finds a removal from a long sorted run in otherwise
# irregular data. Insertions get only the first: natural data has long runs without an item.
_RADII = (1, 2, 4, 8, 16)
# Natural data has bursts of an item. To exclude those, a signal must include this fraction of the
# rows that an edit moved across the threshold, and in a wide window most outliers must be edited.
_MIN_RECALL = 0.1
_MAX_ITEMS = 48  # the most edited items, which get features
_MAX_VALUE = 127  # of a feature; greater lengths are clipped
_LINE_SAMPLE_SIZE = 300  # edited rows of a partition whose lines are compared, and as many others


class _Counts(NamedTuple):
    """The counts for one order. Those of several partitions are added."""

    features: Ints  # a result of `_count_feature_outliers` for each feature and direction
    lines: Floats  # the result of `_count_line_outliers`


def find_order_signals(
    original: Transactions,
    release: Transactions,
    row_keys: Any,
    previous_rows: BitMap | None = None,
) -> list[str]:
    """Return the names of the sort keys that identify the edited transactions of a staged release.

    The keys are the release's own row order and each of its carried columns. `release` has the row
    numbers and item codes of `original`, and `row_keys` is the attribute of the staged dataset.
    `previous_rows` are excluded: they were released before, so the recipient can set them aside.
    """
    previous_rows = previous_rows or BitMap()
    edit_counts = sum(original.map(count_item_edits, release), np.zeros((), int))
    items = np.argsort(-edit_counts, kind="stable")[
        : min(np.count_nonzero(edit_counts), _MAX_ITEMS)
    ]
    if not len(items):
        return []
    count_outliers = partial(_count_partition_outliers, items.tolist(), previous_rows)
    totals = defaultdict[str, _Counts](lambda: _Counts(np.zeros((), int), np.zeros(())))
    for partition_counts in original.map(count_outliers, release, row_keys):
        for key, counts in partition_counts.items():
            totals[key] = _Counts(*map(np.add, totals[key], counts))
    row_count = original.transaction_count - len(previous_rows)
    return [key for key, counts in totals.items() if _has_signal(counts, row_count)]


def _has_signal(counts: _Counts, row_count: int) -> bool:
    """Decide on the summed counts. The random order is one of all rows, across partitions."""
    by_threshold = counts.features.transpose(0, 3, 1, 2).reshape(-1, 2 + len(_RADII), 2)
    has_edited_outliers = by_threshold[:, 2, 0] > 0
    for (above, crossed), below, *outliers_by_radius in by_threshold[has_edited_outliers]:
        for radius, outliers in zip(_RADII, outliers_by_radius, strict=True):
            expected = below * (above / row_count) ** (2 * radius)
            min_edited = max(_MIN_RECALL * crossed, outliers[1] if radius > 1 else 0)
            if outliers[0] >= min_edited and is_signal(*outliers, *expected):
                return True
    return any(is_signal(*line_counts) for line_counts in counts.lines)


def _count_partition_outliers(
    items: Sequence[int],
    previous_rows: BitMap,
    before: Database,
    after: Database,
    row_keys: RowKeys,
) -> dict[str, _Counts]:
    """Count the outliers of one partition in each order. `items` are the edited items."""
    edited = find_changed_rows(before, after)
    edited_rows, is_edited = to_rows(edited), np.zeros(before.transaction_count, bool)
    is_edited[edited_rows] = True
    orders = dict(_iter_orders(row_keys))
    if previous_rows:
        for key, order in orders.items():
            rows = np.arange(before.transaction_count)[order]
            orders[key] = rows[np.isin(rows, to_rows(previous_rows), invert=True)]
    masks = {key: is_edited[order] for key, order in orders.items()}
    feature_counts = defaultdict[str, list[Ints]](list)
    old_features = _iter_features(before, items)
    edited_features = _iter_features(select_rows(after, edited), items)
    for old, edited_values in zip(old_features, edited_features, strict=True):
        new = old.copy()
        new[edited_rows] = edited_values
        for key, order in orders.items():
            values = np.stack([old[order], new[order]])
            feature_counts[key] += [
                _count_feature_outliers(values, masks[key], _RADII),
                _count_feature_outliers(_MAX_VALUE - values, masks[key], _RADII[:1]),
            ]
    return {
        key: _Counts(
            np.array(feature_counts[key]), _count_line_outliers(before, after, masks[key], order)
        )
        for key, order in orders.items()
    }


def _iter_orders(row_keys: RowKeys) -> Iterator[tuple[str, Ints | slice]]:
    """Yield each sort key's name, with an index that sorts the original's rows by it."""
    source_rows = row_keys.source_rows
    if source_rows is not None and (source_rows[1:] > source_rows[:-1]).all():
        source_rows = None
    yield ROW_ORDER, slice(None) if source_rows is None else source_rows
    for name, values in row_keys.carried.items():
        # Ties keep the order of the file.
        order = np.argsort(values.rank("ordinal").fill_null(0).to_numpy(), kind="stable")
        yield format_column_key(name), order if source_rows is None else source_rows[order]


def _iter_features(database: Database, items: Sequence[int]) -> Iterator[Ints]:
    """Yield each feature's value for every row. Removing one of `items` can only lower it."""
    yield database.compute_lengths().clip(max=_MAX_VALUE).astype(np.int8)
    for item in items:
        contains = np.zeros(database.transaction_count, np.int8)
        contains[to_rows(database.tidlists[item])] = 1
        yield contains
    # How many of `items` do not sort before the row's first item, as numbers and as text. This
    # detects partitions that each contain one range of sorted lines.
    codes = range(database.item_count)
    for item_order in (codes, sorted(codes, key=database.labels.__getitem__)):
        first_ranks = np.zeros(database.transaction_count, np.int8)
        stops = np.flatnonzero(np.isin(item_order, items)) + 1
        ranked = BitMap()
        for rank, (start, stop) in enumerate(zip([0, *stops], stops, strict=False)):
            rows = database.compute_union(item_order[start:stop]) - ranked
            first_ranks[to_rows(rows)] = len(items) - rank
            ranked |= rows
        yield first_ranks


def _count_feature_outliers(values: Ints, is_edited: Bools, radii: Sequence[int]) -> Ints:
    """Count, for every threshold at once, the rows at or below it whose neighbours are above it.

    `values` has a feature's values in the original and in the release, in the tested order.
    The result has these pairs of counts, each with one entry for each threshold:

    - the rows above the threshold in the original, and those that an edit moved below it;
    - the edited and the unedited rows that are not above it in the release;
    - for each radius, the same among the rows whose neighbours are all above it.
    """
    (old, new), edited = values, np.flatnonzero(is_edited)
    old_below = _count_below(old)
    counts = np.zeros((2 + len(_RADII), 2, _MAX_VALUE + 1), np.int64)
    counts[0] = len(old) - old_below, _count_between(new[edited], old[edited])
    counts[1] = _count_below(new[edited]), old_below - _count_below(old[edited])
    window_min = old  # entry k is the minimum of the `radius` rows from row k on
    for index, radius in enumerate(radii, 2):
        neighbor_min = np.minimum(window_min[: -radius - 1], window_min[radius + 1 :])
        own, edited_mask = new[radius:-radius], is_edited[radius:-radius]
        outliers = np.flatnonzero(own < neighbor_min)
        groups = outliers[edited_mask[outliers]], outliers[~edited_mask[outliers]]
        counts[index] = [_count_between(own[rows], neighbor_min[rows]) for rows in groups]
        window_min = np.minimum(window_min[:-radius], window_min[radius:])
    return counts


def _count_below(values: Ints) -> Ints:
    """Count, for each threshold, the values at or below it."""
    counts = np.full(_MAX_VALUE + 1, len(values))
    low, high = int(values.min(initial=_MAX_VALUE)), int(values.max(initial=0))
    counts[:low] = 0
    # Features have few distinct values, so these comparisons are far quicker than `np.bincount`.
    counts[low:high] = [np.count_nonzero(values <= threshold) for threshold in range(low, high)]
    return counts


def _count_between(low: Ints, high: Ints) -> Ints:
    """Count, for each threshold, the pairs with low <= threshold < high."""
    return _count_below(low) - _count_below(np.maximum(low, high))


def _count_line_outliers(
    before: Database, after: Database, is_edited: Bools, order: Ints | slice
) -> Floats:
    """Estimate from a sample how many lines do not sort between those of their neighbours.

    `is_edited` is in the tested order. The result has the arguments of `is_signal` for each way to
    sort lines.
    """
    generator = np.random.default_rng(0)
    populations = [np.flatnonzero(mask[1:-1]) + 1 for mask in (is_edited, ~is_edited)]
    samples = [
        generator.choice(population, min(len(population), _LINE_SAMPLE_SIZE), replace=False)
        for population in populations
    ]
    positions = np.concatenate(samples)
    # The neighbours of other sampled rows stand in for neighbours in a random order.
    rows: Ints = np.array([positions, positions - 1, positions + 1])
    rows = rows if isinstance(order, slice) else order[rows]
    baskets = _collect_baskets(after, rows[0]) + _collect_baskets(before, rows[1:].ravel())
    weights = np.zeros((len(positions), 2))  # the edited and unedited rows that a sample stands for
    for column, group in enumerate(np.split(weights, [len(samples[0])])):
        group[:, column] = len(populations[column]) / max(len(group), 1)
    counts = []
    for ranks in _iter_line_ranks(before.labels, baskets):
        line, previous, following = ranks.reshape(rows.shape)
        random_pair = generator.permutation(previous), generator.permutation(following)
        outlier_masks = [
            (low <= high) & ((line < low) | (high < line))
            for low, high in ((previous, following), random_pair)
        ]
        counts.append((outlier_masks @ weights).ravel())
    return np.array(counts)


def _iter_line_ranks(labels: Sequence[str], baskets: list[tuple[int, ...]]) -> Iterator[Ints]:
    """Yield the rank of each basket in each common sort order, ascending and descending."""
    as_text = [tuple(labels[item] for item in basket) for basket in baskets]
    for lines in baskets, as_text, [tuple(sorted(line)) for line in as_text]:
        rank_by_line = {line: rank for rank, line in enumerate(sorted(set(lines)))}
        ranks = np.array([rank_by_line[line] for line in lines], np.int64)
        yield from (ranks, -ranks)


def _collect_baskets(database: Database, rows: Ints) -> list[tuple[int, ...]]:
    """Return the ascending item codes of each of `rows`."""
    selected, baskets = to_bitmap(rows), defaultdict[int, list[int]](list)
    for item in range(database.item_count):
        for row in database.tidlists[item] & selected:
            baskets[row].append(item)
    return [tuple(baskets[row]) for row in rows.tolist()]
