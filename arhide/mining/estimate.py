"""Estimating the number of frequent itemsets of each length, much faster than mining them.

The shortest are drawn from random rows, after Karp and Luby (1983). From then on, a weighted sample
of one length gives one of the next: each itemset is extended in every frequent way, and one of k
items is reached from exactly k shorter ones. That is Knuth's estimate of a tree (1975), with the
resampling of sequential Monte Carlo.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from arhide.mining.counting import count_itemsets
from arhide.mining.pairs import find_frequent_items, iter_frequent_pairs
from arhide.mining.sampling import sample_database
from arhide.model.arrays import (
    Floats,
    Ints,
    concatenate_ranges,
    count_later_in_run,
    to_bitmap,
    to_rows,
)
from arhide.model.database import Database
from arhide.model.sampling import sample_rows
from arhide.model.transactions import Transactions

_SUBSET_SAMPLE_CELLS = 100_000
_MAX_CELLS, _MAX_THINNED_FRACTION = 10_000_000, 0.75  # retaining more rows saves no time
_JOIN_SAMPLE_SIZE = 10_000
_DRAWS_PER_ITEMSET = 3  # more than 1, since some of the drawn itemsets are not frequent
_MAX_GATHERED_CELLS, _MAX_VISITED_CELLS = 20_000, 80_000  # per sampled itemset
_MIN_THINNED_COUNT = 30  # at a lower minimum count, sampling noise dominates
_EXAMPLE_COUNT = 20


class Estimate(NamedTuple):
    """The number of frequent itemsets of one length, and some of them, drawn at random."""

    itemset_count: float
    examples: Ints


class _Level(NamedTuple):
    """A weighted sample of the frequent itemsets of one length, as indices into the item list."""

    itemsets: Ints
    counts: Ints
    weights: Floats  # the number of itemsets that each one represents

    def estimate(self, items: Ints, rng: np.random.Generator) -> Estimate:
        itemset_count = float(self.weights.sum())
        return Estimate(
            itemset_count,
            items[rng.choice(self.itemsets, _EXAMPLE_COUNT, p=self.weights / itemset_count)],
        )

    def resample(self, importance: Ints | Floats, size: int, rng: np.random.Generator) -> _Level:
        """Retain about `size` itemsets, with probability proportional to weight x `importance`."""
        probabilities = np.minimum(
            1, size * self.weights * importance / (self.weights @ importance)
        )
        retained = np.flatnonzero(
            np.diff(np.floor(rng.random() + np.cumsum(probabilities)), prepend=0)
        )
        return _Level(
            self.itemsets[retained],
            self.counts[retained],
            self.weights[retained] / probabilities[retained],
        )


class _RowMajorData:
    """The items of each transaction of a database."""

    def __init__(self, database: Database) -> None:
        blocks = [
            (np.empty(0, np.uint8), np.empty(0, np.intp)),
            *database.iter_row_blocks(range(len(database.labels))),
        ]
        self._cells, self.lengths = map(np.concatenate, zip(*blocks, strict=True))
        self._starts = np.cumsum(self.lengths) - self.lengths

    def gather_items(self, rows: Ints) -> Ints:
        return self._cells.take(concatenate_ranges(self._starts[rows], self.lengths[rows]))


def thin_rows(data: Transactions, min_count: int) -> tuple[Transactions, int]:
    """Empty all but a sample of the rows of large data. Also return `min_count` scaled to it."""
    count = max(_MIN_THINNED_COUNT, round(min_count * _MAX_CELLS / data.counts.sum()))
    if count > _MAX_THINNED_FRACTION * min_count:
        return data, min_count
    return data.transform(partial(_thin_partition, fraction=(count - 0.5) / min_count)), count


def _thin_partition(partition: Database, fraction: float) -> Database:
    retained = to_bitmap(sample_rows(partition, fraction))
    return replace(partition, tidlists=[tidlist & retained for tidlist in partition.tidlists])


def iter_itemset_estimates(
    data: Transactions, min_count: int, size: int, rng: np.random.Generator
) -> Iterator[Estimate]:
    """Yield an estimate for each length from 2, using samples of `size` itemsets."""
    if len(items := find_frequent_items(data, min_count)) < 2:
        return
    cells = int(data.counts[items].sum())
    fraction = min(1, _SUBSET_SAMPLE_CELLS / cells)
    rows = _RowMajorData(sample_database(data, items, fraction, seed=int(rng.integers(2**32))))
    row_length = rows.lengths @ rows.lengths / max(1, rows.lengths.sum())
    for length in count(2):  # until the itemsets are rare enough for their rows to be gathered
        subsets, occurrences = _draw_subsets(rows, length, _DRAWS_PER_ITEMSET * size, rng)
        counts = count_itemsets(data, items[subsets])
        frequent = np.flatnonzero(counts >= min_count)
        if not len(frequent):
            return
        weights = occurrences / fraction / counts
        level = _Level(subsets[frequent], counts[frequent], weights[frequent])
        yield level.estimate(items, rng)
        level = level.resample(level.counts, size, rng)
        visited = level.counts.sum() * row_length
        max_fraction = min(
            1, size * _MAX_GATHERED_CELLS / min(visited, cells), size * _MAX_VISITED_CELLS / visited
        )
        if max_fraction * min_count >= min(min_count, _MIN_THINNED_COUNT):
            break
    retained = min(1, max(max_fraction / 2, _MIN_THINNED_COUNT / min_count))
    sample = sample_database(
        data,
        items,
        retained,
        required_itemsets=items[level.itemsets],
        seed=int(rng.integers(2**32)),
    )
    for longer in _iter_extensions(sample, level, min_count * retained, size, rng):
        yield longer.estimate(items, rng)


def estimate_candidate_triples(sample: Database, min_count: int) -> float:
    """Estimate the number of three-item sets whose pairs are all frequent."""
    items = np.arange(len(sample.labels))
    pairs = np.concatenate(
        [items[:0], *(value for value, _ in iter_frequent_pairs(sample, items, min_count))]
    )
    later = count_later_in_run(pairs // len(items))
    if not later.any():
        return 0
    rng = np.random.default_rng(0)
    firsts = rng.choice(len(pairs), _JOIN_SAMPLE_SIZE, p=later / later.sum())
    seconds = firsts + 1 + rng.integers(later[firsts])
    thirds = pairs[firsts] % len(items) * len(items) + pairs[seconds] % len(items)
    return float(later.sum() * np.isin(thirds, pairs).mean())


def _draw_subsets(
    rows: _RowMajorData, length: int, draws: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Sample the rows' subsets of `length` items, and estimate how many rows contain each."""
    subset_counts = np.array(
        [float(math.comb(value, length)) for value in range(rows.lengths.max(initial=0) + 1)]
    )
    subset_counts = subset_counts[rows.lengths]
    if not subset_counts.any():
        return np.empty((0, length), np.intp), np.empty(0)
    drawn = rng.choice(len(subset_counts), draws, p=subset_counts / subset_counts.sum())
    items, lengths = rows.gather_items(drawn), rows.lengths[drawn]
    shuffled = items[np.argsort(np.repeat(np.arange(draws), lengths) + rng.random(len(items)))]
    subsets = shuffled[(np.cumsum(lengths) - lengths)[:, None] + np.arange(length)]
    subsets, repeats = np.unique(np.sort(subsets), axis=0, return_counts=True)
    return subsets, repeats * subset_counts.sum() / draws


def _iter_extensions(
    sample: Database, level: _Level, min_count: float, size: int, rng: np.random.Generator
) -> Iterator[_Level]:
    """Extend the itemsets of `level` by one item at a time, and yield each longer level."""
    rows = _RowMajorData(sample)
    for length in count(level.itemsets.shape[1] + 1):
        added, extension_counts = [], []
        for itemset in level.itemsets.tolist():
            cooccurring = rows.gather_items(to_rows(sample.compute_cover(itemset)))
            counts = np.bincount(cooccurring, minlength=len(sample.labels))
            counts[itemset] = 0
            added.append(np.flatnonzero(counts >= min_count))
            extension_counts.append(counts[added[-1]])
        siblings = np.array(list(map(len, added)))
        if not len(parents := np.repeat(np.arange(len(added)), siblings)):
            return
        itemsets = np.column_stack([level.itemsets[parents], np.concatenate(added)])
        level = _Level(itemsets, np.concatenate(extension_counts), level.weights[parents] / length)
        yield level
        importance = np.sqrt((level.counts - min_count / 2) * siblings[parents])
        level = level.resample(importance, size, rng)
