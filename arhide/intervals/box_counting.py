"""Orthogonal range counting: the number of points in each of many axis-aligned boxes."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import iand

import numpy as np

from arhide.intervals.table import Integers

# Half-open ranges [start, stop) in one dimension. Both arrays have one element for each box.
type Span = tuple[Integers, Integers]
# Takes one span for each dimension, and returns the point count of each box.
type BoxCounter = Callable[[Sequence[Span]], Integers]

MAX_PREFIX_SUM_CELLS = 1 << 21  # a larger plane is indexed by a wavelet matrix
_WORDS_PER_BATCH = 1 << 14  # of the bit sets, so that a batch fits in the processor's cache


def build_box_counter(points: Sequence[Integers], sizes: Sequence[int]) -> BoxCounter:
    """Index `points`, where `points[d]` has the coordinates in dimension d, in [0, sizes[d]].

    >>> count = build_box_counter([np.array([0, 1, 1]), np.array([0, 0, 2])], [2, 2])
    >>> count([(np.array([0, 1]), np.array([2, 2])), (np.array([0, 0]), np.array([1, 3]))]).tolist()
    [2, 2]
    """
    if len(points) != 2:
        return _build_bit_set_counter(points, sizes)
    if sizes[0] * sizes[1] <= MAX_PREFIX_SUM_CELLS:
        return _build_prefix_sum_counter(points, sizes)
    return _build_wavelet_counter(points, sizes)


def _build_bit_set_counter(points: Sequence[Integers], sizes: Sequence[int]) -> BoxCounter:
    """Index any number of dimensions, by the bit set of the points below each coordinate."""
    word_indices, bit_indices = np.divmod(np.arange(len(points[0])), 64)
    word_count = len(word_indices) // 64 + 1
    point_bits = np.uint64(1) << bit_indices.astype(np.uint64)
    prefix_sets = [np.zeros((size + 2, word_count), np.uint64) for size in sizes]
    for bit_sets, coordinates in zip(prefix_sets, points, strict=True):
        np.add.at(bit_sets, (coordinates + 1, word_indices), point_bits)
        np.bitwise_or.accumulate(bit_sets, out=bit_sets)
    batch_size = max(_WORDS_PER_BATCH // word_count, 1)

    def count_batch(spans: Sequence[Span], batch: slice) -> Integers:
        span_sets = (
            bit_sets.take(stops[batch], axis=0) ^ bit_sets.take(starts[batch], axis=0)
            for bit_sets, (starts, stops) in zip(prefix_sets, spans, strict=True)
        )
        return np.bitwise_count(reduce(iand, span_sets)).sum(axis=1, dtype=np.int32)

    def count_points(spans: Sequence[Span]) -> Integers:
        offsets = range(0, len(spans[0][0]), batch_size)
        return np.concatenate(
            [count_batch(spans, slice(offset, offset + batch_size)) for offset in offsets]
        )

    return count_points


def _build_prefix_sum_counter(points: Sequence[Integers], sizes: Sequence[int]) -> BoxCounter:
    """Index two dimensions by a summed-area table. A box costs four lookups."""
    stride = sizes[1] + 2
    sums: Integers = np.zeros((sizes[0] + 2, stride), np.int32)
    np.add.at(sums.ravel(), (points[0] + 1) * stride + points[1] + 1, np.int32(1))
    lookup_sums = sums.cumsum(axis=1, out=sums).cumsum(axis=0, out=sums).ravel().take

    def count_points(spans: Sequence[Span]) -> Integers:
        (x_start, x_stop), (y_start, y_stop) = spans
        start_offset, stop_offset = x_start * stride, x_stop * stride
        return (
            lookup_sums(stop_offset + y_stop)
            - lookup_sums(stop_offset + y_start)
            - lookup_sums(start_offset + y_stop)
            + lookup_sums(start_offset + y_start)
        )

    return count_points


def _build_wavelet_counter(points: Sequence[Integers], sizes: Sequence[int]) -> BoxCounter:
    """Index two dimensions by a wavelet matrix. A box costs four lookups for each bit of y.

    The points start in order of x. Each level sorts them stably by one more bit of y, and records
    the next position of each point for a bit of 0 and for a bit of 1.
    """
    x_offsets = np.append(0, np.bincount(points[0], minlength=sizes[0] + 1).cumsum())
    y_values = points[1][np.argsort(points[0], kind="stable")]
    levels = []
    for bit in reversed(range((sizes[1] + 1).bit_length())):
        is_zero = (y_values >> bit) & 1 == 0
        zero_positions = np.append(0, is_zero.cumsum())
        one_positions = zero_positions[-1] + np.arange(len(zero_positions)) - zero_positions
        levels.append((bit, np.concatenate([zero_positions, one_positions])))
        y_values = np.concatenate([y_values[is_zero], y_values[~is_zero]])

    def count_below(start: Integers, stop: Integers, y_limit: Integers) -> Integers:
        """Count the points at the positions [start, stop) whose y is below `y_limit`."""
        counts = np.zeros(len(y_limit), np.int64)
        for bit, next_positions in levels:
            is_one = (y_limit >> bit) & 1
            previous_size, offset = stop - start, is_one * (len(y_values) + 1)
            start, stop = next_positions.take(start + offset), next_positions.take(stop + offset)
            counts += is_one * (previous_size - (stop - start))
        return counts

    def count_points(spans: Sequence[Span]) -> Integers:
        (x_start, x_stop), (y_start, y_stop) = spans
        start, stop = x_offsets.take(x_start), x_offsets.take(x_stop)
        return count_below(start, stop, y_stop) - count_below(start, stop, y_start)

    return count_points
