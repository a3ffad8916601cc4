"""A family of itemsets in arrays, with the links from each to its subsets."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from arhide.model.arrays import Bools, Ints, map_in_threads
from arhide.model.rule import Rule

_MIN_ITEMSETS_FOR_THREADS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Itemsets:
    """Itemsets with their counts, ordered by length and then by item.

    The family is downward closed: it contains every subset of each itemset. Index 0 is the empty
    itemset, whose count is the number of transactions. Each row of `items` is sorted, and filled to
    the matrix width with the code `padding`.
    """

    labels: Sequence[str]
    items: Ints
    counts: Ints

    @classmethod
    def from_levels(cls, labels: Sequence[str], levels: Sequence[tuple[Ints, Ints]]) -> Itemsets:
        """Build a family from the (items, counts) of the itemsets of length 0, 1, 2 and so on."""
        ends = np.cumsum([len(counts) for _, counts in levels])
        shape = ends[-1], max(1, len(levels) - 1)
        items = np.full(shape, len(labels), np.min_scalar_type(len(labels)))
        counts = np.empty(ends[-1], np.int64)

        def sort_level(length: int) -> None:
            level, level_counts = np.sort(levels[length][0], axis=1), levels[length][1]
            order = np.lexsort(level.T[::-1]) if length else np.arange(1)
            span = slice(ends[length] - len(order), ends[length])
            items[span, :length], counts[span] = level.take(order, axis=0), level_counts[order]

        list(
            (map_in_threads if ends[-1] > _MIN_ITEMSETS_FOR_THREADS else map)(
                sort_level, range(len(levels))
            )
        )
        return cls(labels, items, counts)

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, index: Any) -> tuple[int, ...]:
        return tuple(item for item in self.items[index].tolist() if item != self.padding)

    @property
    def padding(self) -> int:
        return len(self.labels)

    @cached_property
    def level_starts(self) -> list[int]:
        """The index of the first itemset of each length, followed by the number of itemsets."""
        longer = [int(np.count_nonzero(column != self.padding)) for column in self.items.T]
        return [0, *(len(self) - count for count in longer if count), len(self)]

    @cached_property
    def lengths(self) -> Ints:
        return np.repeat(
            np.arange(len(self.level_starts) - 1, dtype=np.int8), np.diff(self.level_starts)
        )

    def iter_levels(self, min_length: int = 1) -> Iterator[tuple[int, slice]]:
        """Yield each length from `min_length`, with the slice of the itemsets of that length."""
        for length in range(min_length, len(self.level_starts) - 1):
            yield length, slice(self.level_starts[length], self.level_starts[length + 1])

    def count_by_length(self) -> Iterable[tuple[int, int]]:
        """Yield each length, with the number of itemsets that have it."""
        return enumerate(np.diff(self.level_starts).tolist())

    def contains_all(self, items: Sequence[int]) -> Bools:
        """Return a mask of the itemsets that contain all of `items`."""
        return self.count_overlap(items) == len(items)

    def count_overlap(self, items: Iterable[int]) -> Ints:
        """Count how many of `items` each itemset contains."""
        is_queried = np.zeros(self.padding + 1, np.int8)
        is_queried[list(items)] = 1
        return sum(
            (is_queried.take(column) for column in self.items.T), np.zeros(len(self), np.int8)
        )

    def select(self, mask: Bools) -> Itemsets:
        """Return the itemsets in `mask`, which must also select every subset of each."""
        width = max(1, int(self.lengths[mask].max()))
        return Itemsets(self.labels, self.items[mask, :width], self.counts[mask])

    def find(self, items: Ints) -> Ints:
        """Return the index of each sorted, padded row of `items`, or -1 if it is absent."""
        indices = np.zeros(len(items), np.int64)
        for column in items.T:
            longer = np.flatnonzero(column != self.padding)
            indices[longer] = self._find_extensions(self._keys, indices[longer], column[longer])
        return indices

    def find_tuples(self, itemsets: Sequence[Sequence[int]]) -> Ints:
        """Return the index of each sorted itemset, or -1 if it is absent."""
        return self.find(pad_itemsets(itemsets, self.padding))

    def find_rule_keys(self, rules: Sequence[Rule]) -> Ints:
        """Return the key (see RuleTable.keys) of each rule, or -1 where it is not in the family."""
        itemset_indices = self.find_tuples([rule.items for rule in rules])
        antecedents = self.find_tuples([rule.antecedent for rule in rules])
        return np.where(itemset_indices < 0, -1, itemset_indices << 32 | antecedents)

    def with_counts(self, counts: Ints) -> Itemsets:
        """Return the same itemsets with other counts."""
        family = copy.copy(self)  # retains the cached properties
        object.__setattr__(family, "counts", counts)
        return family

    def merge(self, other: Itemsets) -> Itemsets:
        """Return the itemsets of both families. Those that are new to this one count 0."""
        is_new = self.find(other.items) < 0
        if not is_new.any():
            return self
        chunks_by_length: list[list[tuple[Ints, Ints]]] = [
            [] for _ in max(self.level_starts, other.level_starts, key=len)
        ]
        for length, span in self.iter_levels(0):
            chunks_by_length[length].append((self.items[span, :length], self.counts[span]))
        for length, span in other.iter_levels():
            items = other.items[span, :length][is_new[span]]
            chunks_by_length[length].append((items, np.zeros(len(items), np.int64)))
        levels = [
            tuple(map(np.concatenate, zip(*chunks, strict=True)))
            for chunks in chunks_by_length[:-1]
        ]
        return Itemsets.from_levels(self.labels, [(items, counts) for items, counts in levels])

    def lookup_counts(self, other: Itemsets) -> Ints:
        """Return each itemset's count in another family, or 0 where it is not there."""
        return self.counts if other is self else np.append(other.counts, 0)[other.find(self.items)]

    @cached_property
    def subset_indices(self) -> Ints:
        """Element [p, i] is the index of itemset i without its item at position p.

        It is i itself if the itemset has no item at that position.
        """
        subset_indices = np.tile(np.arange(len(self), dtype=np.int32), (self.items.shape[1], 1))
        for length, span in self.iter_levels():
            prefixes, last = self._keys[span] // self.padding, self.items[span, length - 1]
            subset_indices[length - 1, span] = prefixes
            for position in range(length - 1):
                subsets = subset_indices[position, prefixes].astype(np.int64)
                subset_indices[position, span] = self._find_extensions(self._keys, subsets, last)
        return subset_indices

    @cached_property
    def _keys(self) -> Ints:
        """One ascending integer per itemset, which packs its prefix's index and its last item."""
        keys = np.full(len(self), -1 - self.padding, np.int64)
        for length, span in self.iter_levels():
            items = self.items[span, :length]
            prefixes: Ints = np.zeros(len(items), np.int64)
            for column in items.T[:-1]:
                prefixes = self._find_extensions(keys[: span.start], prefixes, column)
            keys[span] = prefixes * self.padding + items[:, -1]
        return keys

    def _find_extensions(self, keys: Ints, prefixes: Ints, items: Ints) -> Ints:
        """Return the index of each prefix extended by its item, or -1 if that is absent."""
        query_keys = prefixes * self.padding + items
        positions = np.searchsorted(keys, query_keys)
        return np.where(keys.take(positions, mode="clip") == query_keys, positions, -1)


def pad_itemsets(itemsets: Sequence[Sequence[int]], padding: int) -> Ints:
    """Return itemsets as the rows of a matrix."""
    width = max([1, *map(len, itemsets)])
    rows = [[*items, *[padding] * (width - len(items))] for items in itemsets]
    return np.array(rows, np.int64).reshape(len(rows), width)
