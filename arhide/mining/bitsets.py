"""Covers for dense data: one bit per transaction, so that a pair costs an AND and a popcount."""

import math
from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np

from arhide.mining.incidence import Bits, count_bits, pack_bits, unpack_bits
from arhide.mining.nodes import FrequentPairs
from arhide.model.arrays import (
    Ints,
    concatenate_ranges,
    count_later_in_run,
    find_run_starts,
    split_into_batches,
)

_WORDS_PER_BATCH = 1 << 19
_WORDS_IN_CACHE = 1 << 16
_MIN_WORDS_PER_CALL = 1 << 14  # a node with this much work is counted by a separate numpy call
# Costs, measured in ANDs of one word.
_WORDS_PER_PAIR = 12  # the overhead of counting one pair
_WORDS_PER_PARENT = 20_000  # the overhead of narrowing the children of one parent
_WORDS_TO_UNPACK = 8  # narrowing one word of a child, plus 1 per retained bit
_LOOKAHEAD_LEVELS = 6


def estimate_bitset_cost(later_siblings: Ints, transaction_count: int) -> int:
    """Estimate the nanoseconds needed to count all pairs, at about one per word."""
    return int(later_siblings.sum()) * (transaction_count // 64 + _WORDS_PER_PAIR)


class Bitsets:
    """One row of bits per node. Among siblings, a column refers to the same transaction."""

    def __init__(self, bits: Bits, counts: Ints, later_siblings: Ints) -> None:
        self._bits, self._counts, self._later = bits, counts, later_siblings

    def split_batches(self) -> list[slice]:
        return split_into_batches(
            self._later * (self._bits.shape[1] + _WORDS_PER_PAIR), _WORDS_PER_BATCH
        )

    def count_pairs(self, span: slice, min_count: int) -> FrequentPairs:
        nodes, later = np.arange(span.start, span.stop), self._later[span]
        firsts, seconds = np.repeat(nodes, later), concatenate_ranges(nodes + 1, later)
        if len(firsts) * self._bits.shape[1] > _MIN_WORDS_PER_CALL * len(nodes):
            intersections, counts = (
                None,
                np.concatenate([*chain.from_iterable(map(self._count_node_pairs, nodes))]),
            )
        else:
            intersections = self._intersect_pairs(firsts, seconds)
            counts = count_bits(intersections)
        frequent = np.flatnonzero(counts >= min_count)
        # With the rarest sibling first, the tree is smallest.
        frequent = frequent[np.argsort(firsts[frequent] << 32 | counts[frequent])]

        def build_covers(selected: Ints, levels: int) -> Bitsets:
            selected = frequent[selected]
            parents = firsts[selected]
            bits = (
                self._intersect_pairs(parents, seconds[selected])
                if intersections is None
                else intersections.take(selected, axis=0)
            )
            if self._should_narrow(parents, counts[selected], min_count, levels):
                bits = self._narrow(bits, parents)
            return Bitsets(bits, counts[selected], count_later_in_run(parents))

        return FrequentPairs(firsts[frequent], seconds[frequent], counts[frequent], build_covers)

    def _intersect_pairs(self, firsts: Ints, seconds: Ints) -> Bits:
        intersections = self._bits.take(seconds, axis=0)
        intersections &= self._bits.take(firsts, axis=0)
        return intersections

    def _count_node_pairs(self, node: int) -> Iterator[Ints]:
        """Count the pairs of one node in cache-sized batches, without copying the bits."""
        siblings = self._bits[node + 1 : node + 1 + self._later[node]]
        step = 1 + _WORDS_IN_CACHE // siblings.shape[1]
        for start in range(0, len(siblings), step):
            yield count_bits(siblings[start : start + step] & self._bits[node])

    def _should_narrow(self, parents: Ints, counts: Ints, min_count: int, levels: int) -> bool:
        """Return whether `_narrow` saves more time in the next `levels` than it costs.

        The number of pairs in those levels is estimated as if siblings were independent.
        """
        parent_counts, words = self._counts[parents], self._bits.shape[1]
        saved_words = words - int(parent_counts.max()) // 64
        if 3 * saved_words < words:
            return False
        depth = math.log(min_count / counts.mean()) / math.log(counts.sum() / parent_counts.sum())
        combinations = siblings = np.diff(find_run_starts(parents), append=len(parents)).astype(
            float
        )
        pairs = 0.0
        for level in range(1, 1 + min(1 + round(depth), levels, _LOOKAHEAD_LEVELS)):
            combinations = combinations * (siblings - level) / (level + 1)
            pairs += combinations.sum()
        cost = len(siblings) * _WORDS_PER_PARENT + len(parents) * _WORDS_TO_UNPACK * words
        return bool(pairs * saved_words > cost + parent_counts.sum())

    def _narrow(self, bits: Bits, parents: Ints) -> Bits:
        """Retain, for each child, only the columns of its parent's transactions."""
        width = 64 * bits.shape[1]
        narrowed = np.zeros((len(bits), -(-int(self._counts[parents].max()) // 64)), np.uint64)
        step = 1 + 8 * _WORDS_IN_CACHE // width
        for first, last in pairwise([*find_run_starts(parents).tolist(), len(parents)]):
            columns = np.flatnonzero(
                unpack_bits(self._bits[parents[first], None], width).view(bool)
            )
            for start in range(first, last, step):
                span = slice(start, min(start + step, last))
                words = pack_bits(unpack_bits(bits[span], width).take(columns, axis=1).view(bool))
                narrowed[span, : words.shape[1]] = words
        return narrowed
