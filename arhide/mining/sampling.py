"""Exact frequent itemsets of many rows, in few passes over their partitions. After Toivonen (1996).

A sample predicts which itemsets are frequent. One pass counts them, with their negative border:
the smallest itemsets that are not predicted. If one of those is frequent, another pass counts what
it leads to. So the sample decides only how many passes there are, and never the result.
"""

import math
from array import array
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pyroaring import BitMap

from arhide.mining.counting import count_itemsets
from arhide.mining.incidence import find_indices
from arhide.mining.limits import Limits
from arhide.mining.nodes import TooManyError
from arhide.mining.pairs import iter_frequent_pairs
from arhide.model import arrays
from arhide.model.arrays import Ints, find_run_starts, sort_indices, to_bitmap, to_rows
from arhide.model.database import Database
from arhide.model.itemsets import Itemsets
from arhide.model.sampling import sample_rows
from arhide.model.transactions import Transactions

SAMPLE_COUNT = 150  # the expected count in the sample of an itemset at the minimum support
MAX_SAMPLE_CELLS = 8_000_000

_CANDIDATES_PER_BATCH = 1 << 20
_UNKNOWN = -1

type Level = tuple[Ints, Ints]  # the itemsets of one length, as indices into `items`, and counts


class TooManyCandidatesError(Exception):
    def __init__(self, length: int) -> None:
        self.length = length


def choose_sample_fraction(data: Transactions, items: Ints, min_count: int) -> float:
    """Return the fraction of the rows to sample. It is 1 if the data is small."""
    max_fraction = MAX_SAMPLE_CELLS / max(1, int(data.counts[items].sum()))
    return min(1, SAMPLE_COUNT / min_count, max_fraction)


def sample_database(
    data: Transactions,
    items: Ints,
    fraction: float,
    required_itemsets: Ints | None = None,
    seed: int = 0,
) -> Database:
    """Return a random `fraction` of the rows, with each item coded by its index in `items`.

    With `required_itemsets`, only rows that contain one of them are sampled.
    """
    rows, item_indices, size = [], [], 0
    function = partial(
        _sample_partition,
        items=items,
        fraction=fraction,
        required_itemsets=required_itemsets,
        seed=seed,
    )
    for drawn, cells, counts in data.map(function):
        rows.append(cells + np.uint32(size))
        item_indices.append(np.repeat(np.arange(len(items), dtype=np.int32), counts))
        size += drawn
    cell_items = np.concatenate(item_indices)
    members = array("I", np.concatenate(rows).take(sort_indices(cell_items)).tobytes())
    ends = np.cumsum(np.bincount(cell_items, minlength=len(items))).tolist()
    tidlists = [BitMap(members[start:end], optimize=False) for start, end in pairwise([0, *ends])]
    return Database([data.labels[item] for item in items.tolist()], tidlists, size)


def _sample_partition(
    partition: Database, items: Ints, fraction: float, required_itemsets: Ints | None, seed: int
) -> tuple[int, Ints, Ints]:
    """Return the sample size, the items' concatenated rows, and each item's row count."""
    candidates = None
    if required_itemsets is not None:
        covers = map(partition.compute_cover, required_itemsets.tolist())
        candidates = to_rows(BitMap.union(*covers))
    drawn = sample_rows(partition, fraction, seed, candidates)
    sampled_rows = to_bitmap(drawn)
    sampled_tidlists = [partition.tidlists[item] & sampled_rows for item in items.tolist()]
    cells = find_indices(drawn, to_rows(*sampled_tidlists)).astype(np.uint32)
    return (
        len(drawn),
        cells,
        np.fromiter(map(len, sampled_tidlists), np.int32, len(sampled_tidlists)),
    )


def scale_min_count(min_count: int, fraction: float, deviations: float) -> int:
    """Return `min_count` scaled to a sample, and shifted by that many standard `deviations`."""
    mean = min_count * fraction
    return max(1, math.ceil(mean / 2), round(mean + deviations * math.sqrt(mean * (1 - fraction))))


class Verifier:
    """Finds the exact frequent itemsets over `items`. Results code each item by its index there."""

    def __init__(
        self, data: Transactions, items: Ints, min_count: int, max_length: int, limits: Limits
    ) -> None:
        self._data, self._items, self._min_count = data, items, min_count
        self._max_length, self._limits = max_length, limits
        self._labels = [data.labels[item] for item in items.tolist()]
        self._code = np.min_scalar_type(len(items))
        self._base_levels: list[Level] = [
            (np.empty((1, 0), self._code), np.array([data.transaction_count])),
            (np.arange(len(items), dtype=self._code)[:, None], data.counts[items]),
        ]
        self._pairs = self._count_possible_pairs()

    def count_partners(self) -> list[int]:
        """Return an upper bound on the later items that form a frequent pair with each item."""
        return np.bincount(self._pairs[0][:, 0], minlength=len(self._items)).tolist()

    def mine_itemsets(self, predicted: Itemsets | None, max_candidates: int) -> Itemsets:
        """Count candidates, starting from `predicted`, until no uncounted one can be frequent."""
        counted = Itemsets.from_levels(self._labels, [*self._base_levels, self._pairs])
        while True:
            levels = self._generate_candidates(counted, predicted, max_candidates)
            counted = Itemsets.from_levels(self._labels, levels)
            unknown = np.flatnonzero(counted.counts == _UNKNOWN)
            codes = np.append(self._items, len(self._data.labels)).astype(np.uint32)
            counted.counts[unknown] = count_itemsets(self._data, codes[counted.items[unknown]])
            frequent = counted.select(counted.counts >= self._min_count)
            load = self._limits.compute_size(frequent.count_by_length())
            if self._limits.is_exceeded_by(*load):
                raise TooManyError(load[0])
            if not len(unknown):
                return frequent

    def _generate_candidates(
        self, counted: Itemsets, predicted: Itemsets | None, max_candidates: int
    ) -> list[Level]:
        """Return the itemsets whose subsets are all frequent or predicted, with known counts."""
        levels, likely = [*self._base_levels], [*self._base_levels]
        itemsets, total = self._pairs[0], 0
        while len(itemsets):
            counts = np.append(counted.counts, _UNKNOWN)[counted.find(itemsets)]
            levels.append((itemsets, counts))
            if itemsets.shape[1] == self._max_length:
                break
            promising = counts >= self._min_count
            if predicted is not None:
                promising |= (counts == _UNKNOWN) & (predicted.find(itemsets) >= 0)
            likely.append((itemsets[promising], counts[promising]))
            longer = [np.empty((0, len(levels)), self._code)]
            for batch in _iter_joined_candidates(
                Itemsets.from_levels(self._labels, likely), itemsets[promising]
            ):
                longer.append(batch)
                if (total := total + len(batch)) > max_candidates:
                    raise TooManyCandidatesError(len(levels))
            itemsets = np.concatenate(longer)
        return levels

    def _count_possible_pairs(self) -> Level:
        """Return the pairs that may be frequent, in one pass, after Cao and Wang's TPUT (2004).

        A partition reports only the pairs above a cut-off, which bounds the counts of its other
        pairs. A pair that some partition did not report gets the count `_UNKNOWN`.
        """
        support = self._min_count / self._data.transaction_count
        sums, bound = _PairSums(np.empty(0, np.int64), np.empty((0, 2), np.int64)), 0
        pending: list[_PairSums] = []
        function = partial(_count_partition_pairs, items=self._items, support=support)
        for pairs, counts, unreported in self._data.map(function):
            pending.append(_PairSums(pairs, np.column_stack([counts, 0 * counts + unreported])))
            bound += unreported
            if sum(len(pair_sums.pairs) for pair_sums in pending) > len(sums.pairs):
                sums, pending = _merge_pair_sums([sums, *pending]), []
        pairs, totals = _merge_pair_sums([sums, *pending])
        lower_bounds, slack = totals[:, 0], bound - totals[:, 1]
        possible = lower_bounds + slack >= self._min_count
        itemsets = np.column_stack(np.divmod(pairs[possible], len(self._items)))
        return itemsets.astype(self._code), np.where(slack, _UNKNOWN, lower_bounds)[possible]


class _PairSums(NamedTuple):
    pairs: Ints
    totals: Ints  # sums over the partitions that report the pair: its counts, and their cut-offs


def _merge_pair_sums(sums: Iterable[_PairSums]) -> _PairSums:
    pairs, totals = map(np.concatenate, zip(*sums, strict=True))
    order = sort_indices(pairs)
    starts = find_run_starts(pairs[order])
    return _PairSums(pairs[order[starts]], np.add.reduceat(totals[order], starts))


def _count_partition_pairs(
    partition: Database, items: Ints, support: float
) -> tuple[Ints, Ints, int]:
    """Return the pairs above half the minimum support, their counts, and that cut-off."""
    half = int(support * partition.transaction_count / 2)
    empty = np.empty(0, np.int32)
    pairs, counts = zip(
        (empty, empty), *iter_frequent_pairs(partition, items, half + 1), strict=True
    )
    return np.concatenate(pairs), np.concatenate(counts, dtype=np.int32), half


def _iter_joined_candidates(family: Itemsets, itemsets: Ints) -> Iterator[Ints]:
    """Yield, in order, the itemsets with one item more whose subsets are all in the family."""
    new_prefix = np.append(False, (itemsets[1:, :-1] != itemsets[:-1, :-1]).any(axis=1))
    later = arrays.count_later_in_run(np.cumsum(new_prefix)[: len(itemsets)])
    for span in arrays.split_into_batches(later, _CANDIDATES_PER_BATCH):
        firsts = np.arange(span.start, span.stop)
        added = itemsets[arrays.concatenate_ranges(firsts + 1, later[span]), -1]
        joined = np.column_stack([np.repeat(itemsets[span], later[span], axis=0), added])
        for position in range(itemsets.shape[1] - 1):
            joined = joined[family.find(np.delete(joined, position, axis=1)) >= 0]
        yield joined
