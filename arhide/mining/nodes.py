"""The nodes of Eclat's search tree, and the frequent itemsets that they represent.

A perfect extension of an itemset is an item in all of its transactions. With or without it the
counts are the same, so a node represents its own items with any of its perfect extensions.
"""

import threading
from collections import defaultdict
from collections.abc import Callable
from itertools import chain, combinations
from math import comb
from typing import NamedTuple, Protocol

import numpy as np

from arhide.mining.limits import Limits, count_by_length
from arhide.model.arrays import Ints, count_later_in_run


class Nodes(NamedTuple):
    """Nodes of one depth, with siblings adjacent."""

    items: Ints
    counts: Ints
    extensions: Ints  # the perfect extensions, in the first columns of each row
    extension_counts: Ints

    def take(self, selection: Ints | slice) -> Nodes:
        if isinstance(selection, slice):
            return Nodes(*(column[selection] for column in self))
        return Nodes(*(column.take(selection, axis=0) for column in self))

    def with_extensions(self, node_indices: Ints, items: Ints) -> Nodes:
        """Add `items[i]` as a perfect extension of node `node_indices[i]`. The indices ascend."""
        if not len(node_indices):
            return self
        sizes = self.extension_counts + np.bincount(node_indices, minlength=len(self.counts))
        extensions = np.zeros((len(sizes), sizes.max()), self.extensions.dtype)
        inherited = self.extensions[:, : extensions.shape[1]]
        extensions[:, : inherited.shape[1]] = inherited
        extensions[node_indices, sizes[node_indices] - 1 - count_later_in_run(node_indices)] = items
        return self._replace(extensions=extensions, extension_counts=sizes)

    def make_children(self, parents: Ints, items: Ints, counts: Ints) -> Nodes:
        nodes = self.take(parents)
        return nodes._replace(items=np.column_stack([nodes.items, items]), counts=counts)


class FrequentPairs(NamedTuple):
    """The frequent pairs of a node and a later sibling, in order."""

    firsts: Ints
    seconds: Ints
    counts: Ints
    # Takes the indices of the pairs that become nodes, and the number of levels that may follow.
    build_covers: Callable[[Ints, int], Covers]


class Covers(Protocol):
    """The transactions that contain each node of a batch."""

    def split_batches(self) -> list[slice]:
        """Split the nodes into slices whose pairs can be counted within the processor's cache."""

    def count_pairs(self, span: slice, min_count: int) -> FrequentPairs:
        """Count the pairs that start with a node of the span."""


class TooManyError(Exception):
    """The result exceeds the limits, and has at least `itemsets` itemsets."""

    def __init__(self, itemsets: int) -> None:
        self.itemsets = itemsets


class NodeCollector:
    """Collects nodes, and checks the size of the result before building it. It is thread-safe."""

    def __init__(self, max_length: int, limits: Limits) -> None:
        self._max_length, self._limits = max_length, limits
        # By depth and number of extensions: the items with the extensions, and the counts.
        self._nodes: dict[tuple[int, int], list[tuple[Ints, Ints]]] = defaultdict(list)
        self._sizes_by_shape: dict[tuple[int, int], tuple[int, int]] = {}
        self._itemsets = self._rules = 0
        self._lock = threading.Lock()

    def add(self, nodes: Nodes) -> None:
        depth, sizes = nodes.items.shape[1], nodes.extension_counts
        distinct = np.flatnonzero(np.bincount(sizes)).tolist()
        for size in distinct:
            group = nodes.take(np.flatnonzero(sizes == size)) if len(distinct) > 1 else nodes
            items = np.concatenate([group.items, group.extensions[:, :size]], axis=1)
            with self._lock:
                self._check_limits(depth, size, len(items))
                self._nodes[depth, size].append((items, group.counts.astype(np.int32)))

    def pop_levels(self) -> list[tuple[Ints, Ints]]:
        """Empty the collector, and return the (items, counts) of the itemsets of each length."""
        levels: dict[int, list[tuple[Ints, Ints]]] = defaultdict(list)
        while self._nodes:
            (depth, size), group = self._nodes.popitem()
            items, counts = _concatenate_levels(group)
            for length, combination_count in count_by_length(depth, size, self._max_length):
                columns = np.empty((combination_count, length), np.intp)
                columns[:, :depth] = np.arange(depth)
                columns[:, depth:] = depth + _list_combinations(size, length - depth)
                itemsets = items.take(columns, axis=1).reshape(
                    len(counts) * combination_count, length
                )
                levels[length].append((itemsets, np.repeat(counts, combination_count)))
        return [_concatenate_levels(levels.pop(length)) for length in sorted(levels)]

    def _check_limits(self, depth: int, extensions: int, nodes: int) -> None:
        limits, shape = self._limits, (depth, extensions)
        if shape not in self._sizes_by_shape:
            # Every subset is frequent too, so one long itemset can be past the limits by itself.
            subsets = limits.compute_size(count_by_length(0, depth + extensions, self._max_length))
            if limits.is_exceeded_by(*subsets):
                self._itemsets, self._rules = subsets  # which stops the other threads as well
                raise TooManyError(self._itemsets)
            self._sizes_by_shape[shape] = limits.compute_size(
                count_by_length(*shape, self._max_length)
            )
        self._itemsets += self._sizes_by_shape[shape][0] * nodes
        self._rules += self._sizes_by_shape[shape][1] * nodes
        if limits.is_exceeded_by(self._itemsets, self._rules):
            raise TooManyError(self._itemsets)


def _concatenate_levels(levels: list[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
    items, counts = zip(*levels, strict=True)
    return np.concatenate(items), np.concatenate(counts)


def _list_combinations(element_count: int, size: int) -> Ints:
    flat = np.fromiter(chain.from_iterable(combinations(range(element_count), size)), np.int32)
    return flat.reshape(comb(element_count, size), size)
