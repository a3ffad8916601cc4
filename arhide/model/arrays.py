"""Whole-array helpers that numpy and pyroaring lack."""

import os
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from itertools import chain, islice, pairwise
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from pyroaring import AbstractBitMap, BitMap

type Ints = NDArray[np.integer[Any]]
type Floats = NDArray[np.floating[Any]]
type Bools = NDArray[np.bool_]

_MIN_TASKS_FOR_THREADS = 4
_MAX_THREADS = 4  # beyond this, the interpreter lock is the limit

# False on Dask workers, where the scheduler assigns the cores.
may_use_threads = ContextVar("may_use_threads", default=True)


def to_bitmap(rows: Ints) -> BitMap:
    """Return the bitmap that contains the row indices `rows`."""
    return BitMap(array("I", rows.astype(np.uint32).tobytes()))


def to_rows(*bitmaps: AbstractBitMap) -> Ints:
    """Return the row indices in `bitmaps`, concatenated in argument order."""
    return np.frombuffer(b"".join(map(AbstractBitMap.to_array, bitmaps)), np.uint32)


def find_differing_rows(
    old: Sequence[BitMap], new: Sequence[BitMap], items: Iterable[int]
) -> BitMap:
    """Return the rows in which the tidlists `old` and `new` differ for any of `items`."""
    changes = (old[item] ^ new[item] for item in items if old[item] is not new[item])
    return BitMap.union(BitMap(), *changes)


def find_run_starts(values: NDArray[Any]) -> Ints:
    """Return the index at which each run of equal values starts.

    >>> find_run_starts(np.array([4, 4, 7, 9, 9])).tolist()
    [0, 2, 3]
    """
    return np.flatnonzero(np.concatenate([[len(values) > 0], values[1:] != values[:-1]]))


def concatenate_ranges(starts: Ints, lengths: Ints, step: int = 1) -> Ints:
    """Concatenate the ranges with the provided `starts` and `lengths`.

    With `step=0` this equals `np.repeat`, and is faster for short ranges.

    >>> concatenate_ranges(np.array([5, 0, 20]), np.array([2, 0, 3])).tolist()
    [5, 6, 20, 21, 22]
    """
    non_empty = np.flatnonzero(lengths != 0)
    if not len(non_empty):
        return non_empty
    starts, lengths = (
        column.take(non_empty).astype(np.intp, copy=False) for column in (starts, lengths)
    )
    ends = np.cumsum(lengths)
    steps = np.full(ends[-1], step, np.intp)
    steps[0] = starts[0]
    steps[ends[:-1]] = starts[1:] - starts[:-1] - step * (lengths[:-1] - 1)
    return np.cumsum(steps, out=steps)


def count_later_in_run(values: Ints) -> Ints:
    """Count, for each element, the later elements in its run of equal values.

    >>> count_later_in_run(np.array([4, 4, 4, 7, 9, 9])).tolist()
    [2, 1, 0, 0, 1, 0]
    """
    starts = find_run_starts(values)
    lengths = np.diff(starts, append=len(values))
    return concatenate_ranges(lengths - 1, lengths, -1)


def split_into_batches(costs: Ints, budget: int) -> list[slice]:
    """Split a sequence into slices whose `costs` add up to about `budget`.

    An element that costs `budget` or more gets a slice of its own.

    >>> split_into_batches(np.array([1, 1, 9, 1, 1]), 5)
    [slice(0, 2, None), slice(2, 3, None), slice(3, 5, None)]
    """
    boundaries = find_run_starts(np.cumsum(np.where(costs < budget, costs, 0)) // budget)
    if len(oversized := np.flatnonzero(costs >= budget)):
        boundaries = np.concatenate([boundaries, oversized, oversized + 1])
    return [slice(*span) for span in pairwise(sorted({*boundaries.tolist(), len(costs)}))]


def sort_indices(keys: Ints) -> Ints:
    """Return the stable argsort of non-negative `keys`.

    Packing each key with its index allows a plain sort, which is much faster than `np.argsort`.
    """
    index_bits = len(keys).bit_length()
    bits = index_bits + int(keys.max(initial=0)).bit_length()
    if bits > 63:
        return np.argsort(keys, kind="stable")
    packed_keys: Any = keys.astype(np.int32 if bits < 32 else np.int64)
    packed_keys <<= index_bits
    packed_keys |= np.arange(len(keys), dtype=np.min_scalar_type(-len(keys) - 1))
    packed_keys.sort()
    packed_keys &= (1 << index_bits) - 1
    return packed_keys


def sum_by_index(indices: Ints, values: Floats, size: int) -> Floats:
    """Return an array of length `size` in which each value is added at its index."""
    sums = np.zeros(size)
    np.add.at(sums, indices, values.astype(np.float64, copy=False))  # faster than np.bincount
    return sums


def map_in_threads[Task, Result](
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    min_task_count: int = _MIN_TASKS_FOR_THREADS,
) -> Iterator[Result]:
    """Map `function` over `tasks` in order, using threads if there are `min_task_count` or more.

    Only a few results are computed ahead. This is faster where numpy releases the interpreter lock.
    """
    tasks = iter(tasks)
    first_tasks = list(islice(tasks, min_task_count))
    thread_count = min(os.cpu_count() or 1, _MAX_THREADS) if may_use_threads.get() else 1
    if len(first_tasks) < min_task_count or thread_count == 1:
        yield from map(function, chain(first_tasks, tasks))
        return
    with ThreadPoolExecutor(thread_count) as pool:
        yield from pool.map(function, chain(first_tasks, tasks), buffersize=thread_count + 1)
